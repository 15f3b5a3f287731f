"""How well `adapt` learns places that its base model never heard.

The base is trained without fold 1's test clips. Each trial takes five long recordings from those,
adapts on the first two minutes of each, and streams the rest.
"""

import shutil
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import click
import numpy as np
import soundfile

import edge_asc
from benchmarks.commands import EDGE_ASC, measure
from benchmarks.tables import table
from edge_asc.cli import options
from edge_asc.runtime.model import Model
from edge_asc.training.datasets import Clip, load_dataset

_PLACES, _TAKES = 5, 4  # TUT 2016's clips are 30 s


@click.command()
@click.argument("data", type=Path)
@options.responses
@click.option("--trials", default=8)
def main(data: Path, responses: Path | None, trials: int) -> None:
    """DATA is TUT 2016."""
    recordings: dict[str, list[Clip]] = defaultdict(list)
    for clip in sorted(
        load_dataset(data).fold(1).test, key=lambda c: int(c.path.stem.split("_")[1])
    ):
        recordings[clip.recording].append(clip)
    names = sorted(name for name, clips in recordings.items() if len(clips) > _TAKES + 1)
    rows: list[list[Any]] = []
    with tempfile.TemporaryDirectory() as scratch:
        base = Path(scratch, "base")
        augmented = ["--responses", responses] if responses else []
        measure(EDGE_ASC, "train", data, "--fold", 1, "--out", base, *augmented)
        for trial in range(trials):
            places = np.random.default_rng(trial).choice(names, _PLACES, replace=False).tolist()
            takes, out = Path(scratch, f"takes{trial}"), Path(scratch, f"adapted{trial}")
            for name in places:
                (takes / name).mkdir(parents=True)
                for index, clip in enumerate(recordings[name][:_TAKES]):
                    shutil.copy(clip.path, takes / name / f"take{index}.wav")
            cost = measure(EDGE_ASC, "adapt", takes, "--model", base, "--out", out)
            model = edge_asc.load(out)
            later = [_right(model, c) for name in places for c in recordings[name][_TAKES:]]
            scenes = ", ".join(sorted(recordings[name][0].label for name in places))
            rows.append([scenes, *100 * np.mean(later, axis=0), cost.wall, cost.mib])
    mean = ["mean", *np.mean([row[1:] for row in rows], axis=0)]
    header = ["Places", "Clips right, %", "Hops right, %", "Wall s", "Peak MiB"]
    click.echo(table("Later audio from five new places", header, [*rows, mean]))


def _right(model: Model, clip: Clip) -> tuple[bool, float]:
    audio, rate = soundfile.read(clip.path)
    hops = [result.scene == clip.recording for result in model.stream(rate).push(audio)]
    return model.classify(audio, rate).scene == clip.recording, float(np.mean(hops))


if __name__ == "__main__":
    main()
