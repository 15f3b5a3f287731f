"""A graph as a .tflite file, through the schema that LiteRT ships. No TensorFlow is needed."""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_asc.graph.description import Graph, Node, Tensor

OPERATORS = {
    "add": "ADD",
    "concat": "CONCATENATION",
    "convolve": "CONV_2D",
    "dense": "FULLY_CONNECTED",
    "dequantise": "DEQUANTIZE",
    "log": "LOG",
    "logistic": "LOGISTIC",
    "matmul": "BATCH_MATMUL",
    "mean": "MEAN",
    "multiply": "MUL",
    "pad": "PAD",
    "quantise": "QUANTIZE",
    "reshape": "RESHAPE",
    "rsqrt": "RSQRT",
    "slice": "SLICE",
    "smooth": "DEPTHWISE_CONV_2D",
    "softmax": "SOFTMAX",
    "sqrt": "SQRT",
    "square": "SQUARE",
    "subtract": "SUB",
    "tanh": "TANH",
    "transpose": "TRANSPOSE",
}


def to_tflite(graph: Graph, output_name: str) -> bytes:
    writer = _Writer()
    subgraph = _table("SubGraph", name="main", inputs=[writer.index(graph.input)])
    subgraph.operators = [writer.operator(node) for node in graph.nodes]
    subgraph.outputs = [writer.index(graph.output)]
    subgraph.tensors = writer.tensors
    writer.tensors[subgraph.outputs[0]].name = output_name
    codes = [
        _table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127))
        for code in writer.codes
    ]
    model = _table(
        "Model",
        version=3,
        description="edge-asc",
        operatorCodes=codes,
        subgraphs=[subgraph],
        buffers=writer.buffers,
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _table(kind: str, **fields: Any) -> Any:
    table = getattr(schema, f"{kind}T")()
    for key, value in fields.items():
        getattr(table, key)  # a misspelt field must not pass unseen
        setattr(table, key, value)
    return table


class _Writer:
    def __init__(self) -> None:
        self.tensors: list[Any] = []
        self.buffers = [_table("Buffer")]  # buffer 0 stands for "no data"
        self.codes: list[int] = []
        self._indices: dict[Tensor, int] = {}
        self._buffer_of: dict[bytes, int] = {}

    def index(self, tensor: Tensor) -> int:
        if tensor not in self._indices:
            self._indices[tensor] = len(self.tensors)
            self.tensors.append(self._describe(tensor))
        return self._indices[tensor]

    def operator(self, node: Node) -> Any:
        code = getattr(schema.BuiltinOperator, OPERATORS[node.op])
        if code not in self.codes:
            self.codes.append(code)
        arguments = [
            Tensor(f"{node.output.name}_argument{i}", value.shape, value)
            for i, value in enumerate(_arguments(node))
        ]
        operator = _table(
            "Operator",
            opcodeIndex=self.codes.index(code),
            inputs=[self.index(tensor) for tensor in (*node.inputs, *arguments)],
            outputs=[self.index(node.output)],
        )
        if options := _options(node):
            kind = f"{options[0]}Options"
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            operator.builtinOptions = _table(kind, **options[1])
        return operator

    def _describe(self, tensor: Tensor) -> Any:
        dtype = "int8" if tensor.quantisation else "float32"
        described = _table("Tensor", name=tensor.name, shape=list(tensor.shape))
        if tensor.value is not None:
            dtype, content = tensor.value.dtype.name, tensor.value.tobytes()
            if content not in self._buffer_of:
                self._buffer_of[content] = len(self.buffers)
                self.buffers.append(_table("Buffer", data=np.frombuffer(content, np.uint8)))
            described.buffer = self._buffer_of[content]
        described.type = getattr(schema.TensorType, dtype.upper())
        if tensor.quantisation:
            scale, zero = tensor.quantisation
            described.quantization = _table(
                "QuantizationParameters", scale=[scale], zeroPoint=[zero]
            )
        return described


def _arguments(node: Node) -> list[np.ndarray]:
    """Settings that TFLite takes as further constant inputs."""
    shape, options = node.output.shape, node.options
    values: list[Any] = []
    match node.op:
        case "convolve" | "smooth":
            return [np.zeros(shape[-1], np.float32)]  # older engines insist on a bias
        case "reshape":
            values = [shape]
        case "transpose":
            values = [[0, 1, 3, 2]]
        case "slice":
            values = [options["begins"], shape]
        case "pad":
            values = [[[0, 0], [0, 0], [options["before"], options["after"]], [0, 0]]]
        case "mean":
            values = [[options["axis"]]]
    return [np.array(value, np.int32) for value in values]


def _options(node: Node) -> tuple[str, dict[str, Any]] | None:
    sliding = {
        "padding": schema.Padding.VALID,
        "strideH": 1,
        "strideW": node.options.get("stride", 1),
    }
    kinds: dict[str, tuple[str, dict[str, Any]]] = {
        "add": ("Add", {}),
        "concat": ("Concatenation", {"axis": node.options.get("axis")}),
        "convolve": ("Conv2D", sliding),
        "dense": ("FullyConnected", {}),
        "matmul": ("BatchMatMul", {}),
        "mean": ("Reducer", {"keepDims": True}),
        "multiply": ("Mul", {}),
        "smooth": ("DepthwiseConv2D", {**sliding, "depthMultiplier": 1}),
        "softmax": ("Softmax", {"beta": 1.0}),
        "subtract": ("Sub", {}),
    }
    return kinds.get(node.op)
