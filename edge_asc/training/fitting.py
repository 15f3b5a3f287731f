"""Fitting the MLP, with early stopping on held-out recordings.

Each part of the training clips is held out from a model of its own. Together these models show
when to stop, and give an unbiased prediction for every clip to calibrate on. The model that is
kept then trains on all the clips for that many epochs.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from edge_asc.frontend.extractor import build_frontend
from edge_asc.recipe import Mlp, Recipe
from edge_asc.training import network
from edge_asc.training.calibration import HeldOut
from edge_asc.training.datasets import Clip
from edge_asc.training.descent import BATCH, Examples, descend, random_layers
from edge_asc.training.features import Features, unfamiliar_features
from edge_asc.training.network import Layers, Network

_PATIENCE = 6  # epochs
_MIN_STEPS = 30  # in an epoch
_UNFAMILIAR_FRAMES = 2000
_RANGE_EXAMPLES = 20_000


class Fit(NamedTuple):
    network: Network
    epochs: int
    held_out: HeldOut | None  # None if no recording could be spared


def fit(
    parts: list[list[Clip]],
    features: Features,
    labels: list[str],
    recipe: Recipe,
    seed: int,
    start: Network | None = None,
) -> Fit:
    """Train on the clips of `parts`, from random weights or from those of `start`."""
    rng = np.random.default_rng(seed)
    problem = _Problem(
        [clip for part in parts for clip in part], features, labels, recipe, rng, start
    )
    epochs, held_out = _search_epochs(problem, parts, recipe)
    final = islice(problem.descend(without=[]), epochs)
    *_, layers = tqdm(final, "final model", epochs, leave=False, unit="epoch", disable=None)
    return Fit(problem.finish(layers), epochs, held_out)


class _Problem:
    """The standardised examples of all clips, from which any part can be held out."""

    def __init__(
        self,
        clips: list[Clip],
        features: Features,
        labels: list[str],
        recipe: Recipe,
        rng: np.random.Generator,
        start: Network | None,
    ) -> None:
        assert isinstance(recipe.classifier, Mlp)
        self.settings, self.clips, self._features, self._rng = (
            recipe.classifier,
            clips,
            features,
            rng,
        )
        self._classes = {label: index for index, label in enumerate(labels)}
        values = [features.clips[clip].values for clip in clips]
        self._sizes = np.array([each.shape[0] * each.shape[1] for each in values])
        self._steps = max(sum(map(len, values)) // BATCH, _MIN_STEPS)
        rows = [each.reshape(-1, each.shape[2]) for each in values]
        if self.settings.unfamiliar:
            rows.append(unfamiliar_features(recipe, _UNFAMILIAR_FRAMES, rng))
        self._inputs = np.concatenate(rows)
        if start is None:
            widths = build_frontend(recipe.framing, recipe.frontend).widths
            self._masks = network.connections(self.settings, widths, len(labels))
            sample = self._sample(self._inputs[: self._sizes.sum()])
            scale = 1 / np.maximum(sample.std(axis=0), 1e-6)
            layers = random_layers(self._masks, rng)
            start = Network(self.settings, sample.mean(axis=0), scale, layers, np.empty(0))
        else:
            self._masks = [(layer != 0).astype(np.float32) for layer in start.layers]
        self._start = start
        for chunk in np.array_split(self._inputs, 64):  # in place: this is the largest array
            chunk[:] = start.standardise(chunk)

    def descend(self, without: list[Clip]) -> Iterator[Layers]:
        """Every class is drawn equally often, and within a class every frame."""
        left_out = set(without)
        classes = self.classes(self.clips).repeat(self._sizes)
        used = np.array([clip not in left_out for clip in self.clips]).repeat(self._sizes)
        weights = used / np.maximum(np.bincount(classes, used), 1)[classes]
        if extra := len(self._inputs) - len(classes):
            share = self.settings.unfamiliar
            weights = np.append(
                weights * (1 - share) / weights.sum(), np.full(extra, share / extra)
            )
            classes = np.append(classes, np.full(extra, len(self._classes)))
        examples = Examples(self._inputs, classes, weights)
        layers, rng = self._start.layers, self._rng
        return descend(layers, self._masks, self.settings, examples, self._steps, rng)

    def classes(self, clips: list[Clip]) -> np.ndarray:
        return np.array([self._classes[clip.label] for clip in clips])

    def heard(self, clips: list[Clip]) -> list[np.ndarray]:
        return [self._start.standardise(self._features.clips[clip].heard) for clip in clips]

    def finish(self, layers: Layers) -> Network:
        outputs = network.outputs(layers, self.settings, self._sample(self._inputs))
        ranges = np.array([np.quantile(each, [1e-5, 1 - 1e-5]) for each in outputs], np.float32)
        return Network(self.settings, self._start.mean, self._start.scale, layers, ranges)

    def _sample(self, rows: np.ndarray) -> np.ndarray:
        return rows[self._rng.permutation(len(rows))[:_RANGE_EXAMPLES]]


def _search_epochs(
    problem: _Problem, parts: list[list[Clip]], recipe: Recipe
) -> tuple[int, HeldOut | None]:
    """The epoch with the least held-out log loss, and the predictions made at it."""
    settings = problem.settings
    descents, inputs, lengths, judged = [], [], [], []
    for part in parts:
        taught = {clip.label for other in parts if other is not part for clip in other}
        fair = [clip for clip in part if clip.label in taught]
        if fair and len(taught) > 1:
            heard = problem.heard(fair)
            descents.append(problem.descend(without=part))
            inputs.append(np.concatenate(heard))
            lengths += map(len, heard)
            judged += fair
    if not judged:
        return settings.epochs, None

    best: tuple[float, int, HeldOut | None] = (np.inf, settings.epochs, None)
    epochs = range(1, settings.epochs + 1)
    for epoch in tqdm(epochs, "held-out models", leave=False, unit="epoch", disable=None):
        predictions = [
            network.probabilities(next(descent), settings, frames)
            for descent, frames in zip(descents, inputs, strict=True)
        ]
        held_out = HeldOut(np.concatenate(predictions), np.array(lengths), problem.classes(judged))
        if (loss := held_out.least_log_loss(recipe.window)) < best[0]:
            best = loss, epoch, held_out
        if epoch - best[1] >= _PATIENCE:
            break
    return best[1:]
