"""Random batches of training examples.

An example is a bag of frames from one clip. Augmentation is added here, as shifts of the features:
what a made-up microphone did to another frame of the clip, what other fine structure did to a
frame of the class, and what sets any one clip apart from its class. The features are logarithms,
so such shifts carry over well, and a few stored copies give endless pairings. Each is the same for
all frames of a bag, as is the plain noise added last: a longer listen does not average them away.
"""

from collections.abc import Iterator
from functools import cached_property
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
        rng, augmentation = self._rng, self._augmentation
        count = max(_FRAMES_A_BATCH // self._bag, 1)
        for classes in rng.choice(np.flatnonzero(self._counts), (self._steps, count)):
            clips = self._clips[self._draw(classes)]
            bags = self._examples.values[self._frames_of(clips, self._bag), 0]
            if copies := augmentation.copies:
                frames = self._frames_of(clips, 1)[:, 0]
                bags += self._shifts(frames, 1 + rng.integers(copies, size=count))
            if strength := augmentation.fine_structure:
                bags += self._scattered(self._shifts(self._draw(classes), -1), strength)
            if strength := augmentation.places:
                bags += self._scattered(rng.choice(self._peculiarities, count), strength)
            if strength := augmentation.jitter:
                bags += strength * rng.standard_normal((count, 1, bags.shape[2]), np.float32)
            yield np.clip(bags, -INPUT_LIMIT, INPUT_LIMIT, out=bags), self._targets[classes]

    @cached_property
    def _peculiarities(self) -> np.ndarray:
        """Each clip's mean less that of its class: the ways in which places of a kind differ."""
        values, lengths, classes = self._examples
        means = np.add.reduceat(values[:, 0], self._starts) / lengths[:, None]
        members = (means[classes == each] for each in np.flatnonzero(self._counts))
        return np.concatenate([each - each.mean(axis=0) for each in members])[:, None]

    def _draw(self, classes: np.ndarray) -> np.ndarray:
        """A random frame of each of `classes`."""
        return self._by_class[self._offsets[classes] + self._rng.integers(self._counts[classes])]

    def _frames_of(self, clips: np.ndarray, each: int) -> np.ndarray:
        """(clips, each) random frames."""
        within = self._rng.integers(self._examples.lengths[clips, None], size=(len(clips), each))
        return self._starts[clips, None] + within

    def _shifts(self, frames: np.ndarray, variants: np.ndarray | int) -> np.ndarray:
        values = self._examples.values
        return (values[frames, variants] - values[frames, 0])[:, None]

    def _scattered(self, shifts: np.ndarray, strength: float) -> np.ndarray:
        """Each at a random size, either way."""
        return shifts * (strength * self._rng.standard_normal((len(shifts), 1, 1), np.float32))
