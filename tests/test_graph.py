"""Each operator means the same in both formats, and the same as in NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_asc.graph import serialise
from edge_asc.graph.description import COLUMNS, ROWS, Graph, Quantisation
from edge_asc.runtime.engines import RUNTIMES, open_engine

X = np.random.default_rng(0).uniform(0.5, 2, (12, 5)).astype(np.float32)
WINDOW = np.array([0.2, 0.5, 0.3])

CASES = {
    "logistic": (lambda g, x: g.apply("logistic", x), 1 / (1 + np.exp(-X))),
    "sqrt": (lambda g, x: g.apply("sqrt", x), np.sqrt(X)),
    "rsqrt": (lambda g, x: g.apply("rsqrt", x), X**-0.5),
    "square": (lambda g, x: g.apply("square", x), X**2),
    "log": (lambda g, x: g.apply("log", x), np.log(X)),
    "add": (lambda g, x: g.add(x, X[0]), X + X[0]),
    "subtract": (lambda g, x: g.subtract(x, g.mean(x, ROWS)), X - X.mean(axis=0)),
    "multiply": (lambda g, x: g.multiply(x, g.mean(x, COLUMNS)), X * X.mean(axis=1)[:, None]),
    "transpose": (lambda g, x: g.transpose(g.matrix(x, 6)), X.reshape(-1, 6).T),
    "slice": (lambda g, x: g.slice(g.slice(x, ROWS, 2, 7), COLUMNS, 1, 3), X[2:7, 1:3]),
    "pad": (lambda g, x: g.pad(x, 2, 1), np.pad(X, [(2, 1), (0, 0)])),
    "concat": (lambda g, x: g.concat([x, g.add(x, 1)], COLUMNS), np.hstack([X, X + 1])),
    "project": (lambda g, x: g.project(x, X[:5, :3]), X @ X[:5, :3]),
    "matmul": (lambda g, x: g.matmul(g.transpose(x), x), X.T @ X),
    "smooth": (
        lambda g, x: g.smooth(x, WINDOW, 2),
        [WINDOW @ X[i : i + 3] for i in range(0, 10, 2)],
    ),
}


def run(graph, runtime, values):
    return open_engine(serialise(graph, runtime, "y"), runtime)(values)


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("op", CASES)
def test_operator(op, runtime):
    build, expected = CASES[op]
    graph = Graph("x", (1, 1, *X.shape))
    assert build(graph, graph.input).shape == (1, 1, *np.shape(expected))
    np.testing.assert_allclose(run(graph, runtime, X), np.ravel(expected), atol=1e-5)


@pytest.mark.parametrize("runtime", RUNTIMES)
@given(taps=st.integers(1, 12), stride=st.integers(1, 5), outputs=st.integers(1, 20))
def test_any_convolution(runtime, taps, stride, outputs):
    kernels = np.random.default_rng(1).standard_normal((outputs, taps, 5))
    graph = Graph("x", (1, 1, *X.shape))
    graph.convolve(graph.input, kernels, stride)
    expected = [np.tensordot(kernels, X[i : i + taps]) for i in range(0, 13 - taps, stride)]
    np.testing.assert_allclose(run(graph, runtime, X), np.ravel(expected), atol=1e-4)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_int8_dense_layer_saturates_as_a_relu(runtime):
    graph = Graph("x", (1, 2))
    weights = graph.constant(np.array([[10, 20], [-10, 0], [100, 20]], np.int8), Quantisation(0.1))
    bias = graph.constant(np.array([50, 0, 0], np.int32), Quantisation(0.01))
    x = graph.quantise(graph.input, Quantisation(0.1))
    graph.dequantise(graph.dense(x, weights, bias, Quantisation(0.05, -128)))
    result = run(graph, runtime, np.array([1, 2], np.float32))
    np.testing.assert_allclose(result, [5.5, 0, 255 * 0.05], atol=1e-5)
