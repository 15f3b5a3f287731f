"""Random batches of training examples.

An example is a bag of frames from one clip. Augmentation is added here, as a shift of the
features: what a made-up microphone did to some other frame of the same class. The features are
logarithms, so such a shift carries over well, and a few stored copies give endless pairings.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edge_asc.recipe import Augmentation, Mlp
from edge_asc.training.mlp.network import INPUT_LIMIT

_FRAMES_A_BATCH = 256
_STEPS_AN_EPOCH = (30, 300)  # one pass over the frames, within these bounds


class Examples(NamedTuple):
    """The frames of all clips, one clip after another."""

    values: (
        np.ndarray
    )  # (frames, variants, dimensions), standardised; variants as `Augmenter` gives
    lengths: np.ndarray  # frames in each clip
    classes: np.ndarray  # of each clip; -1 leaves it out


class Batches:
    """Each class is as likely as any other."""

    def __init__(
        self,
        examples: Examples,
        labels: int,
        settings: Mlp,
        augmentation: Augmentation,
        rng: np.random.Generator,
    ) -> None:
        self._examples, self._augmentation, self._rng = examples, augmentation, rng
        self._bag = settings.bag
        self._clips = np.arange(len(examples.classes)).repeat(examples.lengths)  # of each frame
        self._starts = examples.lengths.cumsum() - examples.lengths
        frames = np.flatnonzero(examples.classes[self._clips] >= 0)
        classes = examples.classes[self._clips[frames]]
        self._by_class = frames[np.argsort(classes, kind="stable")]
        self._counts = np.bincount(classes, minlength=labels)
        self._offsets = self._counts.cumsum() - self._counts
        self._steps = np.clip(len(frames) // _FRAMES_A_BATCH, *_STEPS_AN_EPOCH)

        smoothing = settings.label_smoothing
        self._targets = np.eye(labels, dtype=np.float32) * (1 - smoothing) + smoothing / labels

    def epoch(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each batch is (bags, frames, dimensions) features and (bags, classes) targets."""
        rng, (values, lengths, _) = self._rng, self._examples
        count = max(_FRAMES_A_BATCH // self._bag, 1)
        for classes in rng.choice(np.flatnonzero(self._counts), (self._steps, count)):
            clips = self._clips[self._draw(classes), None]
            frames = self._starts[clips] + rng.integers(lengths[clips], size=(count, self._bag))
            bags = values[frames, 0]
            if copies := self._augmentation.copies:
                bags += self._shifts(classes, 1 + rng.integers(copies, size=count))
            if strength := self._augmentation.fine_structure:
                sizes = strength * rng.standard_normal((count, 1, 1), np.float32)
                bags += sizes * self._shifts(classes, -1)
            yield np.clip(bags, -INPUT_LIMIT, INPUT_LIMIT, out=bags), self._targets[classes]

    def _draw(self, classes: np.ndarray) -> np.ndarray:
        """A random frame of each of `classes`."""
        return self._by_class[self._offsets[classes] + self._rng.integers(self._counts[classes])]

    def _shifts(self, classes: np.ndarray, variants: np.ndarray | int) -> np.ndarray:
        values, frames = self._examples.values, self._draw(classes)
        return (values[frames, variants] - values[frames, 0])[:, None]
