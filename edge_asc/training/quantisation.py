"""A fitted network as an int8 graph."""

import numpy as np

from edge_asc.graph.description import Graph, Quantisation, Tensor
from edge_asc.training.network import INPUT_LIMIT, Network, blocks

_TANH_LIMIT = 4.0  # beyond this an int8 tanh is flat


def add_standardisation(graph: Graph, network: Network) -> Tensor:
    """The front end's last step: features at a common scale, so that one int8 range suits all."""
    return graph.multiply(graph.subtract(graph.output, network.mean), network.scale)


def add_classifier(graph: Graph, x: Tensor, network: Network, widths: dict[str, int]) -> Tensor:
    """Standardised features to probabilities. The softmax is float: int8 would lose small ones."""
    graph.scope = "classifier"
    settings = network.settings
    x = graph.quantise(x, Quantisation(INPUT_LIMIT / 127))
    for index, (layer, (low, high)) in enumerate(zip(network.layers, network.ranges, strict=True)):
        last = index == len(network.layers) - 1
        tanh = settings.activation == "tanh" and not last
        if tanh:
            to = _spanning(max(low, -_TANH_LIMIT), min(high, _TANH_LIMIT))
        else:  # a range that starts at zero is a ReLU
            to = _spanning(low if last and not settings.unfamiliar else 0, high)
        if index == 0 and settings.split:
            parts = [
                _dense(graph, graph.slice(x, 1, r.start, r.stop), layer[r, c], layer[-1, c], to)
                for r, c in blocks(settings, widths)
            ]
            x = graph.concat(parts, axis=1)
        else:
            x = _dense(graph, x, layer[:-1], layer[-1], to)
        x = graph.tanh(x) if tanh else x
    return graph.softmax(graph.dequantise(x))


def _spanning(low: float, high: float) -> Quantisation:
    low, high = min(float(low), 0), max(float(high), 1e-3)
    scale = (high - low) / 255
    return Quantisation(scale, -128 - round(low / scale))


def _dense(
    graph: Graph, x: Tensor, weights: np.ndarray, bias: np.ndarray, to: Quantisation
) -> Tensor:
    assert x.quantisation
    # On x86 without VNNI, ONNX Runtime sums neighbouring products in 16 bits. That cannot
    # saturate while no two neighbouring weights add up to more than 128.
    neighbours = np.abs(weights[1:] + weights[:-1]).max(initial=0)
    scale = float(max(np.abs(weights).max(), neighbours)) / 127
    bias_scale = scale * x.quantisation.scale
    return graph.dense(
        x,
        graph.constant(np.round(weights.T / scale).astype(np.int8), Quantisation(scale)),
        graph.constant(np.round(bias / bias_scale).astype(np.int32), Quantisation(bias_scale)),
        to,
    )
