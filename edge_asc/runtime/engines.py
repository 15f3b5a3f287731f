"""The engines that run a graph, each on one thread, behind one calling convention."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from edge_asc.bundle.reading import Bundle
from edge_asc.errors import EdgeAscError

# One float32 input of any shape that has the right size; one flat float32 output.
Engine = Callable[[np.ndarray], np.ndarray]

# Each runtime is named for its file extension. The lighter one comes first.
PACKAGES = {"tflite": ("ai_edge_litert", "tflite_runtime"), "onnx": ("onnxruntime",)}
RUNTIMES = tuple(PACKAGES)


def _package(runtime: str) -> str | None:
    return next((name for name in PACKAGES[runtime] if find_spec(name)), None)


def installed_runtimes() -> list[str]:
    return [runtime for runtime in RUNTIMES if _package(runtime)]


def choose_runtime(bundle: Bundle, runtime: str | None = None) -> str:
    """`runtime`, or else the lightest installed one that the bundle has a model for."""
    if runtime is not None and runtime not in RUNTIMES:
        raise EdgeAscError(f"unknown runtime '{runtime}': choose {' or '.join(RUNTIMES)}")
    offered = [name for name in RUNTIMES if f"model.{name}" in bundle]
    if not offered:
        raise EdgeAscError(
            f"{bundle.path} is a training folder; make a bundle of it with `edge-asc export`"
        )
    return runtime or next((name for name in offered if _package(name)), offered[0])


def open_model(bundle: Bundle, runtime: str | None = None) -> tuple[Engine, str]:
    """The bundle's model and its runtime. One trial run shows that it fits the manifest."""
    runtime = choose_runtime(bundle, runtime)
    content, framing = bundle.read(f"model.{runtime}"), bundle.manifest.framing
    try:
        engine = open_engine(content, runtime)
        outputs = len(engine(np.zeros(framing.frame_samples * framing.channels, np.float32)))
    except (EdgeAscError, ImportError):
        raise
    except Exception as error:  # ONNX Runtime's errors share no narrower class
        raise EdgeAscError(
            f"{bundle.path} is damaged: {runtime} cannot run its model ({error})"
        ) from error
    if outputs != len(bundle.manifest.labels):
        raise EdgeAscError(f"{bundle.path} is damaged: its labels do not match its model")
    return engine, runtime


def open_engine(content: bytes, runtime: str) -> Engine:
    """Load the bytes of an .onnx or .tflite file."""
    return _onnx(content) if runtime == "onnx" else _tflite(content)


def _onnx(content: bytes) -> Engine:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    name, shape = session.get_inputs()[0].name, session.get_inputs()[0].shape
    return lambda values: session.run(None, {name: values.reshape(shape)})[0].ravel()


def _tflite(content: bytes) -> Engine:
    package = _package("tflite")
    if package is None:
        raise EdgeAscError("the tflite runtime is not installed: pip install ai-edge-litert")
    with muted_stderr():
        interpreter = import_module(f"{package}.interpreter").Interpreter(
            model_content=content, num_threads=1
        )
        interpreter.allocate_tensors()
    (source,), (sink,) = interpreter.get_input_details(), interpreter.get_output_details()
    shape = tuple(source["shape"])

    def run(values: np.ndarray) -> np.ndarray:
        interpreter.set_tensor(source["index"], values.reshape(shape))
        interpreter.invoke()
        return interpreter.get_tensor(sink["index"]).ravel()

    return run


@contextmanager
def muted_stderr() -> Iterator[None]:
    """LiteRT announces its delegate from C++, and has no setting to stop that."""
    saved, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(null, 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(null)
