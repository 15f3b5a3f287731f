"""From the probabilities of several frames to one answer."""

from dataclasses import dataclass, field

import numpy as np

from edge_asc.bundle.manifest import Manifest, Smoothing

MAX_WITNESSES = 60  # frames: after a minute, more of the same sound gives no more certainty


@dataclass(frozen=True, slots=True)
class Result:
    """What was heard. Without a scene (`silent`, `no_input`) there are no probabilities."""

    state: str  # ok, uncertain, silent or no_input
    level_dbfs: float
    start: float = 0.0  # seconds into the stream at which the newest frame began
    scene: str | None = None
    group: str | None = None
    confidence: float = 0.0
    probabilities: dict[str, float] = field(default_factory=dict)


def evidence(probabilities: np.ndarray, smoothing: Smoothing) -> np.ndarray:
    """What frames add to the sum; (..., labels). A voting model's frames are already votes."""
    return probabilities if smoothing.rule == "vote" else np.log(probabilities + 1e-12)


def pool(total: np.ndarray, count: int | np.ndarray, smoothing: Smoothing) -> np.ndarray:
    """Calibrated probabilities from the `total` evidence of `count` frames; (..., labels)."""
    if smoothing.rule == "vote":
        return total / count
    weight = np.minimum(count, MAX_WITNESSES) ** smoothing.growth / smoothing.temperature
    scores = total * (weight / count)
    return np.exp(scores - np.logaddexp.reduce(scores, axis=-1, keepdims=True))


def decide(manifest: Manifest, pooled: np.ndarray, level_dbfs: float, start: float = 0) -> Result:
    """Name the scene, and the group whose scenes hold the most probability together."""
    values = pooled.tolist()
    second, best = sorted(values)[-2:]
    probabilities = dict(zip(manifest.labels, values, strict=True))
    groups: dict[str | None, float] = {}
    for label, probability in probabilities.items():
        group = manifest.groups.get(label)
        groups[group] = groups.get(group, 0) + probability
    return Result(
        state="ok" if best - second >= manifest.thresholds.margin else "uncertain",
        level_dbfs=level_dbfs,
        start=start,
        scene=manifest.labels[values.index(best)],
        group=max(groups, key=groups.__getitem__),
        confidence=best,
        probabilities=probabilities,
    )
