"""Splits that keep each recording on one side, and the faults of those that do not."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from edge_asc.training.datasets.clips import Clip, Fold, some


def split_recordings(clips: Sequence[Clip], parts: int, seed: int) -> list[list[Clip]]:
    """Deal whole recordings into parts with about the same number of clips of each class.

    A class with fewer recordings than parts is missing from some. A class's only recording goes
    to the last part, so holding out the first always leaves every class to train on.
    """
    contents: dict[str, Counter[str]] = defaultdict(Counter)
    for clip in clips:
        contents[clip.recording][clip.label] += 1
    recordings = Counter(label for content in contents.values() for label in content)
    held: list[Counter[str]] = [Counter() for _ in range(parts)]
    names, places = sorted(contents), {}
    for index in np.random.default_rng(seed).permutation(len(names)):
        content = contents[names[index]]
        loads = [(sum(part[label] for label in content), part.total()) for part in held]
        alone = any(recordings[label] == 1 for label in content)
        places[names[index]] = place = parts - 1 if alone else loads.index(min(loads))
        held[place] += content
    split: list[list[Clip]] = [[] for _ in range(parts)]
    for clip in clips:
        split[places[clip.recording]].append(clip)
    return split


def folds_from_parts(parts: list[list[Clip]], numbers: Sequence[int] = ()) -> list[Fold]:
    """Each part in turn is the test side."""
    return [
        Fold(number, [clip for other in parts if other is not part for clip in other], part)
        for number, part in zip(numbers or range(1, len(parts) + 1), parts, strict=True)
    ]


def fold_warnings(folds: list[Fold]) -> list[str]:
    """What would make the scores on these folds misleading."""
    warnings = []
    for fold in folds:
        trained = {clip.recording for clip in fold.train}
        if leaked := [clip.recording for clip in fold.test if clip.recording in trained]:
            warnings.append(
                f"fold {fold.number} leaks: {len(leaked):,} of its {len(fold.test):,} test clips "
                f"share a recording or location with its training clips "
                f"({some(sorted(set(leaked)))}), so its scores are too high"
            )
        if unseen := {clip.label for clip in fold.test} - {clip.label for clip in fold.train}:
            warnings.append(
                f"fold {fold.number} tests {some(sorted(unseen))} without training on it; "
                "add recordings of that to the training side"
            )
    return warnings
