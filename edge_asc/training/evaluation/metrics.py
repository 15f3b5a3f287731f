"""From predictions to figures. docs/evaluation.md defines each; shares run from 0 to 1."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edge_asc.training.evaluation.predictions import Evaluation

CALIBRATION_BINS = 15
LEAST_PROBABILITY = 1e-15  # keeps the log loss of a vote share of zero finite


class Scored(NamedTuple):
    targets: np.ndarray  # (clips,)
    probabilities: np.ndarray  # (clips, labels)

    @classmethod
    def of(cls, evaluation: Evaluation, precision: str | None = None) -> "Scored":
        """At the given precision; by default, the one that `classify` runs."""
        predictions = evaluation.predictions
        precision = precision or next(iter(predictions[0].heard.probabilities))
        return cls(
            np.array([each.target for each in predictions]),
            np.array([each.heard.probabilities[precision] for each in predictions]),
        )

    @property
    def guesses(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)

    @property
    def right(self) -> np.ndarray:
        return self.guesses == self.targets

    @property
    def losses(self) -> np.ndarray:
        given = self.probabilities[np.arange(len(self.targets)), self.targets]
        return np.abs(np.log(np.maximum(given, LEAST_PROBABILITY)))

    def where(self, chosen: np.ndarray) -> "Scored":
        return Scored(self.targets[chosen], self.probabilities[chosen])


def summarise(evaluation: Evaluation) -> dict[str, Any]:
    """All the figures, as `evaluate --json` prints them."""
    scored, predictions, labels = Scored.of(evaluation), evaluation.predictions, evaluation.labels
    precisions = list(predictions[0].heard.probabilities)
    by_class = {
        f"per_class{'' if name == 'accuracy' else f'_{name}'}": {
            labels[target]: value for target, value in values.items()
        }
        for name, values in _by_class(scored).items()
    }
    per_fold = _by_key(scored, [each.fold for each in predictions])
    return {
        "system": evaluation.system,
        "dataset": evaluation.dataset,
        "method": evaluation.method,
        "parameters": evaluation.parameters,
        "precision": precisions[0],
        **overall(scored),
        "group_accuracy": _group_accuracy(scored, evaluation),
        "uncertain": float(np.mean([each.heard.uncertain for each in predictions])),
        **{each: overall(Scored.of(evaluation, each)) for each in precisions},
        "fold_mean": _over_folds(per_fold, np.mean),
        "fold_deviation": _over_folds(per_fold, lambda values: np.std(values, ddof=1)),
        "labels": labels,
        "confusion": confusion(scored).tolist(),
        **by_class,
        "per_fold": per_fold,
        "per_device": _by_key(scored, [each.clip.device for each in predictions]),
        "calibration": calibration(scored),
        "trained_on": evaluation.trained_on,
        "unreadable": [
            {"file": str(clip.path), "error": cause}
            for clip, cause in evaluation.unreadable.items()
        ],
        "warnings": evaluation.warnings,
    }


def overall(scored: Scored) -> dict[str, float]:
    """Averages over classes take in only those that have clips."""
    macro = {name: float(np.mean([*each.values()])) for name, each in _by_class(scored).items()}
    gaps = [b["clips"] * abs(b["accuracy"] - b["confidence"]) for b in calibration(scored)]
    return {
        "clips": len(scored.targets),
        "accuracy": float(scored.right.mean()),
        "macro_accuracy": macro["accuracy"],
        "log_loss": float(scored.losses.mean()),
        "macro_log_loss": macro["log_loss"],
        "mean_average_precision": macro["average_precision"],
        "macro_precision": macro["precision"],
        "calibration_error": sum(gaps) / len(scored.targets),
    }


def confusion(scored: Scored) -> np.ndarray:
    """Counts; a row for each true label and a column for each guess."""
    size = scored.probabilities.shape[1]
    return np.bincount(scored.targets * size + scored.guesses, minlength=size**2).reshape(size, -1)


def calibration(scored: Scored) -> list[dict[str, float]]:
    """Accuracy against the top probability, in those of the equal-width bins that hold clips."""
    confidence, right = scored.probabilities.max(axis=1), scored.right
    bins = np.clip(np.ceil(confidence * CALIBRATION_BINS), 1, CALIBRATION_BINS)
    return [
        {
            "clips": int(inside.sum()),
            "confidence": float(confidence[inside].mean()),
            "accuracy": float(right[inside].mean()),
        }
        for inside in (bins == each for each in np.unique(bins))
    ]


def average_precision(wanted: np.ndarray, scores: np.ndarray) -> float:
    """The mean, over the wanted clips, of the precision among all that score at least as high."""
    found = np.sort(scores[wanted])
    wanted_above = len(found) - np.searchsorted(found, found)
    all_above = len(scores) - np.searchsorted(np.sort(scores), found)
    return float(np.mean(wanted_above / all_above))


def _by_class(scored: Scored) -> dict[str, dict[int, float]]:
    counts, losses = confusion(scored), scored.losses
    members = {target: scored.targets == target for target in np.unique(scored.targets).tolist()}
    return {
        "accuracy": {t: float(counts[t, t] / counts[t].sum()) for t in members},
        "precision": {t: float(counts[t, t] / max(counts[:, t].sum(), 1)) for t in members},
        "average_precision": {
            t: average_precision(own, scored.probabilities[:, t]) for t, own in members.items()
        },
        "log_loss": {t: float(losses[own].mean()) for t, own in members.items()},
    }


def _by_key(scored: Scored, keys: Sequence[Any]) -> dict[str, dict[str, float]]:
    column = np.array(keys, object)
    return {str(key): overall(scored.where(column == key)) for key in sorted(set(keys) - {None})}


def _over_folds(folds: dict[str, dict[str, float]], reduce: Any) -> dict[str, float] | None:
    if len(folds) < 2:
        return None
    names = next(iter(folds.values()))
    return {name: float(reduce([fold[name] for fold in folds.values()])) for name in names}


def _group_accuracy(scored: Scored, evaluation: Evaluation) -> float | None:
    """As in the runtime, a clip's group is the one whose scenes hold the most probability."""
    if not evaluation.groups:
        return None
    names = [evaluation.groups.get(label, "") for label in evaluation.labels]
    _, groups = np.unique(names, return_inverse=True)
    merged = scored.probabilities @ np.eye(groups.max() + 1)[groups]
    return float(Scored(groups[scored.targets], merged).right.mean())
