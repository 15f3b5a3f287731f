"""A recipe's front end, as a graph to export or as a function to call."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from edge_asc.bundle.manifest import Framing
from edge_asc.frontend import binaural, ems, texture
from edge_asc.graph import serialise
from edge_asc.graph.description import Graph
from edge_asc.recipe import Ass, Bands, Binaural, Ems, Recipe, Texture
from edge_asc.runtime.engines import Engine, installed_runtimes, open_engine
from edge_asc.runtime.framing import Framer, as_block

BUILDERS: dict[type, Callable[..., Any]] = {
    Ems: ems.build,
    Binaural: binaural.build,
    Texture: texture.build,
}


class Frontend(NamedTuple):
    graph: Graph  # (1, frame_samples, channels) to (1, features)
    widths: dict[str, int]  # how many features of each kind, in order


def build_frontend(framing: Framing, settings: Bands | Ass) -> Frontend:
    graph = Graph("frame", (1, framing.frame_samples, framing.channels))
    parts = BUILDERS[type(settings)](graph, framing.sample_rate, settings)
    graph.concat([graph.reshape(part, 1, part.size) for part in parts.values()], axis=1)
    return Frontend(graph, {kind: part.size for kind, part in parts.items()})


@cache
def open_frontend(framing: Framing, settings: Bands | Ass) -> Engine:
    """A frame's samples to its features. For a graph, this is what the device runs."""
    if isinstance(settings, Ass):
        return partial(_summary_statistics, rate=framing.sample_rate)
    return run_graph(build_frontend(framing, settings).graph)


def run_graph(graph: Graph) -> Engine:
    runtime = installed_runtimes()[0]
    return open_engine(serialise(graph, runtime, "output"), runtime)


def extract(audio: np.ndarray, rate: int, recipe: Recipe) -> np.ndarray:
    """(frames, dimensions), with a row for every frame, silent or not."""
    block = as_block(audio)
    frontend = open_frontend(recipe.framing, recipe.frontend)
    frames = Framer(recipe.framing, rate, block.shape[1]).clip([block])
    return np.array([frontend(frame.samples) for frame in frames])


def _summary_statistics(samples: np.ndarray, rate: int) -> np.ndarray:
    from edge_asc.frontend.ass import statistics  # needs SciPy, which a device lacks

    return statistics(samples.ravel(), rate).astype(np.float32)
