"""The envelope modulation spectrum of Paniagua et al. (2020): recipes `ems-1a` and `ems-1b`.

The paper rectifies each gammatone band and low-passes it. That equals 2/pi times the magnitude of
the complex gammatone's output, which is far cheaper. tests/oracle_ems.py has the literal form.
"""

import numpy as np

from edge_asc.frontend import gammatone
from edge_asc.frontend.gammatone import ENVELOPE_RATE
from edge_asc.graph.description import COLUMNS, ROWS, Graph, Tensor
from edge_asc.recipe import Ems

FLOOR = 1e-14  # of a frame's power: far below real audio
MODULATION_LIMIT_HZ = 30
_BLOCK_RATE = 600  # about what the top group wants, which saves it a reshape
_SMOOTHING_ORDER = 3


def centred(graph: Graph, samples: Tensor, rate: int) -> Tensor:
    """One channel as a matrix of short blocks, with its mean removed."""
    blocks = graph.matrix(samples, gammatone.stride(rate, _BLOCK_RATE))
    return graph.subtract(blocks, overall_mean(graph, blocks))


def overall_mean(graph: Graph, x: Tensor) -> Tensor:
    return graph.mean(graph.mean(x, ROWS), COLUMNS)


def power(graph: Graph, signal: Tensor) -> Tensor:
    """The mean square, kept above zero so that digital silence gives finite features."""
    return graph.add(overall_mean(graph, graph.apply("square", signal)), 1e-20)


def log(graph: Graph, x: Tensor, floor: float = FLOOR) -> Tensor:
    return graph.apply("log", graph.add(x, floor))


def dct_matrix(length: int, kept: int) -> np.ndarray:
    """The orthonormal DCT-II's first `kept` coefficients, as (length, kept)."""
    matrix = np.cos(np.pi * (np.arange(length)[:, None] + 0.5) * np.arange(kept) / length)
    return matrix / np.linalg.norm(matrix, axis=0)


def dft_matrix(length: int, bins: np.ndarray) -> np.ndarray:
    """The DFT over `length`, as (length, 2 x bins), real and imaginary parts side by side."""
    angles = 2 * np.pi * np.arange(length)[:, None] * bins / length
    return np.stack([np.cos(angles), -np.sin(angles)], axis=-1).reshape(length, -1) / length


def dct_2d(graph: Graph, x: Tensor, rows: int, columns: int) -> Tensor:
    """The first block of the 2-D DCT. Two small matrices: a single one would add 100 KB."""
    x = graph.transpose(graph.project(x, dct_matrix(x.columns, columns)))
    return graph.transpose(graph.project(x, dct_matrix(x.columns, rows)))


def spectrum(
    graph: Graph, signal: Tensor, scale: Tensor, rate: int, settings: Ems
) -> tuple[Tensor, Tensor]:
    """The log LTAS, (bands, 1), and log modulation bands, (bands, n), of `signal` times `scale`."""
    centres = gammatone.erb_centres(settings.low_hz, settings.high_hz, settings.bands)
    envelopes, factors = [], []
    for squares, group_rate in gammatone.filter_bank(graph, signal, rate, centres, _sampling):
        magnitude = graph.apply("sqrt", gammatone.add_parts(graph, squares))
        envelopes.append(gammatone.to_envelope_rate(graph, magnitude, group_rate, _SMOOTHING_ORDER))
        factors += [group_rate // ENVELOPE_RATE] * magnitude.columns
    envelope = graph.transpose(graph.multiply(graph.concat(envelopes, COLUMNS), scale))

    length = envelope.columns
    bins = np.arange(MODULATION_LIMIT_HZ * length // ENVELOPE_RATE + 1)
    hz = bins * ENVELOPE_RATE / length
    squares = graph.apply("square", graph.project(envelope, dft_matrix(length, bins) * 2 / np.pi))
    # Column 0 is the LTAS; column k sums the bins in ((k - 1) x width, k x width].
    member = np.ceil(hz / settings.modulation_band_hz - 1e-9)[:, None] == np.arange(
        MODULATION_LIMIT_HZ // settings.modulation_band_hz + 1
    )
    sums = graph.project(squares, member.repeat(2, axis=0))
    centre_hz = hz @ member / member.sum(axis=0)
    logs = log(graph, graph.multiply(sums, _droop(centre_hz, np.array(factors)[:, None]) ** -2))
    return graph.slice(logs, COLUMNS, 0, 1), graph.slice(logs, COLUMNS, 1, logs.columns)


def features(
    graph: Graph, signal: Tensor, scale: Tensor, rate: int, settings: Ems
) -> dict[str, Tensor]:
    ltas, modulation = spectrum(graph, signal, scale, rate, settings)
    return {"ltas": ltas, "dct": dct_2d(graph, modulation, settings.dct, settings.dct)}


def build(graph: Graph, rate: int, settings: Ems) -> dict[str, Tensor]:
    signal = centred(graph, graph.input, rate)
    return features(graph, signal, graph.apply("rsqrt", power(graph, signal)), rate, settings)


def _sampling(bandwidth_hz: float) -> float:
    """Slower than this, aliases of the envelope show in the modulation bands."""
    return 1.4 * bandwidth_hz + 4 * MODULATION_LIMIT_HZ


def _droop(hz: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """The gain at `hz` of the box-cars that decimate by `factor`."""
    return (np.sinc(hz / ENVELOPE_RATE) / np.sinc(hz / ENVELOPE_RATE / factor)) ** _SMOOTHING_ORDER
