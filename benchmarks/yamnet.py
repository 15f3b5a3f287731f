"""YAMNet as a peer in accuracy: a logistic regression on each clip's mean log scores."""

from functools import cache, partial
from pathlib import Path

import click
import numpy as np
import soundfile
import soxr
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.peers import tflite
from edge_asc.parallel import ordered_map
from edge_asc.training.datasets import load_dataset

_FRAME = 15600
_network = cache(tflite)


def scores(model: Path, clip: Path) -> np.ndarray:
    audio = soxr.resample(*soundfile.read(clip, dtype="float32"), 16000)
    frames = audio[: len(audio) // _FRAME * _FRAME].reshape(-1, _FRAME)
    return np.log(np.mean([*map(_network(model), frames)], axis=0) + 1e-3)


@click.command()
@click.argument("data", type=Path)
@click.argument("model", type=Path)
def main(data: Path, model: Path) -> None:
    """Cross-validate on DATA, a set of mono clips. MODEL is yamnet.tflite."""
    dataset = load_dataset(data)
    found = ordered_map(partial(scores, model), [clip.path for clip in dataset.clips])
    features = dict(zip(dataset.clips, found, strict=True))
    right: list[bool] = []
    for fold in dataset.folds:
        classifier = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=1000))
        classifier.fit([features[c] for c in fold.train], [c.label for c in fold.train])
        guesses = classifier.predict([features[clip] for clip in fold.test])
        right += [guess == clip.label for guess, clip in zip(guesses, fold.test, strict=True)]
    click.echo(f"{dataset.name}: {np.mean(right):.1%} of {len(right):,} clips")


if __name__ == "__main__":
    main()
