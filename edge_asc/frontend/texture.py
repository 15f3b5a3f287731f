"""The front end of `edge`: band levels and their slow movement."""

import numpy as np

from edge_asc.frontend import ems, gammatone
from edge_asc.graph.description import COLUMNS, ROWS, Graph, Tensor
from edge_asc.recipe import Texture


def build(graph: Graph, rate: int, settings: Texture) -> dict[str, Tensor]:
    centres = gammatone.erb_centres(settings.low_hz, settings.high_hz, settings.bands)
    groups = gammatone.filter_bank(graph, ems.centred(graph, graph.input, rate), rate, centres, 1)
    squares = graph.concat([gammatone.to_envelope_rate(graph, *g, 1) for g in groups], COLUMNS)
    squares = graph.slice(squares, ROWS, 4, squares.rows - 2)
    power = gammatone.add_parts(graph, graph.smooth(squares, np.full(4, 0.25), 2))
    logs = ems.log(graph, power, 1e-18)
    level = graph.mean(logs, ROWS)
    moving = graph.transpose(graph.subtract(logs, level))
    bins = np.arange(1, 20)
    squares = graph.apply("square", graph.project(moving, ems.dft_matrix(moving.columns, bins)))
    member = np.digitize(bins, [2, 4, 7, 12])[:, None] == np.arange(5)
    modulation = ems.log(graph, graph.project(squares, member.repeat(2, axis=0)), 1e-5)
    return {
        "level": graph.subtract(level, graph.mean(level, COLUMNS)),
        "dct": ems.dct_2d(graph, modulation, 10, 5),
    }
