"""What an evaluation finds, before it is reduced to figures."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from edge_asc.bundle.manifest import Manifest
from edge_asc.bundle.reading import SVM
from edge_asc.recipe import Ass, Recipe
from edge_asc.runtime.smoothing import Result, decide, evidence, pool
from edge_asc.training.datasets import Clip, warn
from edge_asc.training.trained import Trained


class Heard(NamedTuple):
    """What a model made of one clip."""

    probabilities: dict[str, np.ndarray]  # by precision; the one that `classify` runs comes first
    uncertain: bool
    features: np.ndarray  # the mean over its frames


class Prediction(NamedTuple):
    clip: Clip
    target: int  # the index of its true label
    fold: int | None
    heard: Heard


@dataclass
class Evaluation:
    system: str  # the model's or the recipe's name
    dataset: str
    method: str
    labels: list[str]
    groups: dict[str, str]
    warnings: list[str]
    parameters: int = 0  # of the largest fold's model
    trained_on: int = 0  # scored clips whose very audio was among the training clips
    predictions: list[Prediction] = field(default_factory=list)
    unreadable: dict[Clip, str] = field(default_factory=dict)

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        warn(message)


def conclude(manifest: Manifest, frames: np.ndarray) -> Result:
    """A clip's answer from its (frames, labels) probabilities, by the runtime's own rule."""
    total = evidence(frames, manifest.smoothing).sum(axis=0, dtype=np.float64)
    return decide(manifest, pool(total, len(frames), manifest.smoothing), level_dbfs=0)


def gather(results: dict[str, Result], features: np.ndarray, recipe: Recipe) -> Heard:
    """From a clip's result at each precision, and its (frames, dimensions) features."""
    if isinstance(recipe.frontend, Ass):
        from edge_asc.training.lda_svm import logarithms

        features = logarithms(features)
    return Heard(
        {name: np.array([*result.probabilities.values()]) for name, result in results.items()},
        uncertain=next(iter(results.values())).state == "uncertain",
        features=features.mean(axis=0).astype(np.float32),
    )


def count_parameters(trained: Trained) -> int:
    """Of the classifier."""
    if SVM in trained.files:
        from edge_asc.training.lda_svm import Svm

        return Svm.from_bytes(trained.files[SVM]).parameters
    return trained.network.parameters
