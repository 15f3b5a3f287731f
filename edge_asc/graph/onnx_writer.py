"""A graph as an .onnx file. Quantised operators take the QDQ form."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from edge_asc.graph.description import Graph, Node, Tensor

OPSET, IR_VERSION = 17, 8  # newer ones are refused by ONNX Runtime releases still in use

PLAIN = {
    "add": "Add",
    "log": "Log",
    "logistic": "Sigmoid",
    "matmul": "MatMul",
    "multiply": "Mul",
    "softmax": "Softmax",
    "sqrt": "Sqrt",
    "subtract": "Sub",
    "tanh": "Tanh",
}


def to_onnx(graph: Graph, output_name: str) -> bytes:
    writer = _Writer(graph.input)
    for node in graph.nodes:
        writer.write(node)
    writer.nodes[-1].output[0] = output_name
    described = helper.make_graph(
        writer.nodes,
        "edge-asc",
        [helper.make_tensor_value_info(graph.input.name, TensorProto.FLOAT, graph.input.shape)],
        [helper.make_tensor_value_info(output_name, TensorProto.FLOAT, graph.output.shape)],
        writer.constants,
    )
    model = helper.make_model(
        described,
        producer_name="edge-asc",
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
    )
    return model.SerializeToString()


class _Writer:
    def __init__(self, source: Tensor) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._names = {source: source.name}
        self._stem = ""

    def write(self, node: Node) -> None:
        self._stem = node.output.name
        result = self._compute(node)
        if node.output.quantisation:
            result = self._emit("QuantizeLinear", result, *self._quantisation(node.output))
        self._names[node.output] = result

    def _compute(self, node: Node) -> str:
        """The operator, in float."""
        x, options = self._read(node.inputs[0]), node.options
        if node.op in ("convolve", "smooth"):
            return self._slide(node, x)
        inputs = [x, *map(self._read, node.inputs[1:])]
        match node.op:
            case "quantise" | "dequantise":
                return x
            case "square":
                return self._emit("Mul", x, x)
            case "rsqrt":
                return self._emit("Reciprocal", self._emit("Sqrt", x))
            case "reshape":
                return self._emit("Reshape", x, self._integers(node.output.shape))
            case "transpose":
                return self._emit("Transpose", x, perm=[0, 1, 3, 2])
            case "slice":
                ends = np.add(options["begins"], node.output.shape)
                return self._emit(
                    "Slice", x, self._integers(options["begins"]), self._integers(ends)
                )
            case "pad":
                pads = [0, 0, options["before"], 0, 0, 0, options["after"], 0]
                return self._emit("Pad", x, self._integers(pads))
            case "concat":
                return self._emit("Concat", *inputs, axis=options["axis"])
            case "mean":
                return self._emit("ReduceMean", x, axes=[options["axis"]])
            case "dense":
                return self._emit("Gemm", *inputs, transB=1)
        return self._emit(PLAIN[node.op], *inputs)

    def _slide(self, node: Node, x: str) -> str:
        weights, stride = node.inputs[1].value, node.options["stride"]
        assert weights is not None
        if node.op == "smooth":  # to ONNX, a matrix is an image with one channel
            window = self._constant(weights[..., :1])
            return self._emit("Conv", x, window, strides=[stride, 1])
        if weights.shape[2] == stride == 1:
            return self._emit("MatMul", x, self._constant(weights[:, 0, 0].T))
        channels_first = [0, 3, 1, 2]
        x = self._emit("Transpose", x, perm=channels_first)
        kernels = self._constant(weights.transpose(channels_first))
        x = self._emit("Conv", x, kernels, strides=[1, stride])
        return self._emit("Transpose", x, perm=[0, 2, 3, 1])

    def _read(self, tensor: Tensor) -> str:
        """The name of `tensor` as float."""
        name = self._names[tensor] if tensor.value is None else self._constant(tensor.value)
        if tensor.quantisation:
            return self._emit("DequantizeLinear", name, *self._quantisation(tensor))
        return name

    def _quantisation(self, tensor: Tensor) -> tuple[str, str]:
        assert tensor.quantisation
        scale, zero = tensor.quantisation
        dtype = np.int8 if tensor.value is None else tensor.value.dtype
        return self._constant(np.array(scale, np.float32)), self._constant(np.array(zero, dtype))

    def _integers(self, values: Any) -> str:
        return self._constant(np.array(values, np.int64))

    def _constant(self, value: np.ndarray) -> str:
        name = f"{self._stem}_constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value, name))
        return name

    def _emit(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self._stem}_{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name
