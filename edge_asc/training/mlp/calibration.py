"""Honest confidence: smoothing and the `uncertain` threshold, set on held-out recordings."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from edge_asc.bundle.manifest import Smoothing, Thresholds
from edge_asc.runtime.smoothing import evidence, pool

_TEMPERATURES = np.geomspace(0.2, 5, 51).tolist()
_GROWTHS = np.linspace(0, 0.6, 21).tolist()
_UNCERTAIN_SHARE = 0.1
_MARGIN_RANGE = (0.05, 0.2)
_MAX_STRETCHES = 4000


class Stretches(NamedTuple):
    """Runs of held-out frames, each reduced to what smoothing needs."""

    totals: np.ndarray  # (stretches, labels): summed evidence
    counts: np.ndarray  # (stretches, 1): frames
    classes: np.ndarray

    def pooled(self, smoothing: Smoothing) -> np.ndarray:
        return pool(self.totals, self.counts, smoothing)

    def accuracy(self) -> float:
        return float(np.mean(self.totals.argmax(axis=1) == self.classes))

    def log_loss(self, smoothing: Smoothing) -> float:
        return -self._expected(np.log(self.pooled(smoothing) + 1e-12))

    def squared_error(self, smoothing: Smoothing) -> float:
        """Brier's score, less its constant."""
        pooled = self.pooled(smoothing)
        return float(np.vdot(pooled, pooled) / len(pooled) - 2 * self._expected(pooled))

    def _expected(self, values: np.ndarray) -> float:
        """The mean value of the right label.

        With Laplace's allowance for errors not yet seen: few examples never prove certainty.
        """
        doubt = 1 / (len(values) + 2)
        right = values[np.arange(len(values)), self.classes]
        return float((1 - doubt) * right.mean() + doubt * values.mean())


class HeldOut(NamedTuple):
    """The probabilities that models gave to clips of recordings that they were not trained on."""

    probabilities: np.ndarray  # (frames, labels), clip after clip
    lengths: np.ndarray  # frames in each clip
    classes: np.ndarray  # of each clip

    def stretches(self, frames: int | None = None) -> Stretches:
        """Each clip cut into runs of at most so many frames; by default, whole clips."""
        clip = np.arange(len(self.lengths)).repeat(self.lengths)
        position = np.arange(len(clip)) - (self.lengths.cumsum() - self.lengths)[clip]
        starts = np.flatnonzero(position % (frames or len(clip)) == 0)
        totals = np.add.reduceat(evidence(self.probabilities, Smoothing()), starts)
        counts = np.diff(starts, append=len(clip))[:, None]
        return Stretches(totals, counts, self.classes[clip[starts]])

    def least_log_loss(self, frames: int) -> float:
        """Over runs of `frames`, at the best of a few temperatures."""
        stretches = self.stretches(frames)
        candidates = (Smoothing(temperature=t, growth=0) for t in _TEMPERATURES)
        return min(map(stretches.log_loss, candidates))


def calibrate(held_out: HeldOut, smoothing: Smoothing, window: int) -> tuple[Smoothing, Thresholds]:
    """The settings with the least squared error on single frames, a stream's `window`, and clips.

    Log loss would let a few recordings that are plainly misjudged make every answer timid.
    The margin makes the closest tenth of the held-out clips `uncertain`, within bounds.
    """
    clips = held_out.stretches()
    spans = [_thinned(span) for span in (held_out.stretches(1), held_out.stretches(window), clips)]
    candidates = (
        replace(smoothing, temperature=round(temperature, 3), growth=round(growth, 3))
        for temperature, growth in product(_TEMPERATURES, _GROWTHS)
    )
    best = min(candidates, key=lambda each: sum(span.squared_error(each) for span in spans))
    second, first = np.sort(clips.pooled(best))[:, -2:].T
    margin = np.clip(np.quantile(first - second, _UNCERTAIN_SHARE), *_MARGIN_RANGE)
    return best, Thresholds(margin=round(float(margin), 3))


def _thinned(stretches: Stretches) -> Stretches:
    step = -(-len(stretches.classes) // _MAX_STRETCHES)
    return Stretches(*(values[::step] for values in stretches))
