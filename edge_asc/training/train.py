"""From clips and their features to a trained model."""

from dataclasses import replace

import numpy as np

from edge_asc.bundle.manifest import Manifest, Smoothing
from edge_asc.bundle.reading import SVM
from edge_asc.errors import EdgeAscError
from edge_asc.recipe import LdaSvm, Recipe
from edge_asc.training.datasets import Clip, Dataset, split_recordings, warn
from edge_asc.training.features import Features
from edge_asc.training.mlp.calibration import calibrate
from edge_asc.training.mlp.fitting import fit
from edge_asc.training.mlp.network import WEIGHTS, Network, pack
from edge_asc.training.trained import TRAINED_ON, Trained

_PARTS = 3
_MAX_OFFICIAL_PARTS = 5


def train(
    dataset: Dataset,
    clips: list[Clip],
    features: Features,
    recipe: Recipe,
    *,
    name: str,
    seed: int = 0,
    start: Network | None = None,
    hold_out: bool = True,
) -> Trained:
    """Train on those of `clips` that could be read. `start` gives weights to go on from.

    Without `hold_out` it is quicker, but runs all of the recipe's epochs and is not calibrated.
    """
    clips = [clip for clip in clips if clip in features.clips]
    if lacking := set(dataset.labels) - {clip.label for clip in clips}:
        raise EdgeAscError(f"there is no usable clip of '{min(lacking)}' to train on; add one")
    manifest = Manifest(
        name=name,
        labels=dataset.labels,
        framing=recipe.framing,
        recipe=recipe.to_dict(),
        groups=dataset.groups,
        smoothing=Smoothing(seconds=recipe.audio.smoothing_seconds, growth=0),
        licence=dataset.licence,
    )
    marks = np.array(sorted({features.clips[clip].fingerprint for clip in clips}), np.uint64)
    files = {TRAINED_ON: pack(fingerprints=marks)}

    if isinstance(recipe.classifier, LdaSvm):
        from edge_asc.training.lda_svm import fit_reference

        svm = fit_reference(
            _parts(dataset, clips, seed), features, dataset.labels, recipe.classifier
        )
        rate = max(recipe.audio.min_input_rate, svm.min_input_rate)
        manifest = replace(
            manifest,
            framing=replace(manifest.framing, min_input_rate=rate),
            smoothing=replace(manifest.smoothing, rule="vote"),
        )
        return Trained(manifest, files | {SVM: svm.to_bytes()})

    parts = _parts(dataset, clips, seed) if hold_out else [clips]
    network, epochs, held_out = fit(parts, features, dataset.labels, recipe, seed, start)
    if held_out is not None:
        smoothing, thresholds = calibrate(held_out, manifest.smoothing, recipe.window)
        measured = {
            "method": "float models, on recordings held out during training",
            "clips": len(held_out.classes),
            "accuracy": round(held_out.stretches().accuracy(), 4),
            "stream_accuracy": round(held_out.stretches(recipe.window).accuracy(), 4),
            "not_tested": [
                label for i, label in enumerate(dataset.labels) if i not in held_out.classes
            ],
            "epochs": epochs,
        }
        manifest = replace(
            manifest, smoothing=smoothing, thresholds=thresholds, accuracy={"held_out": measured}
        )
    return Trained(manifest, files | {WEIGHTS: network.to_bytes()})


def report_unreadable(features: Features) -> None:
    """List the clips that are left out, or stop if that is all of them."""
    if not features.clips:
        clip, cause = next(iter(features.unreadable.items()))
        count = len(features.unreadable)
        raise EdgeAscError(f"none of the {count:,} clips can be used; {clip.path}: {cause}")
    for clip, cause in features.unreadable.items():
        warn(f"left out {clip.path}: {cause}")


def summary(trained: Trained) -> str:
    """One line on what was learnt, and how well."""
    manifest = trained.manifest
    line = f"{len(manifest.labels)} classes from {len(trained.fingerprints):,} clips"
    if SVM in trained.files:
        return line
    if not (measured := manifest.accuracy.get("held_out")):
        return f"{line}; too few recordings to tell its accuracy: add a second one of each class"
    line += (
        f"; {measured['accuracy']:.1%} right on {measured['clips']:,} held-out clips, "
        f"{measured['stream_accuracy']:.1%} on {manifest.smoothing.seconds:g} s of them at a time"
    )
    if untested := measured["not_tested"]:
        line += f"; too few recordings to tell for {', '.join(untested)}"
    return line


def _parts(dataset: Dataset, clips: list[Clip], seed: int) -> list[list[Clip]]:
    """Parts to hold out in turn. Official folds know which recordings share a place."""
    wanted = set(clips)
    official = [[c for c in fold.test if c in wanted] for fold in dataset.official_folds]
    official = [part for part in official if part]
    whole = sum(map(len, official)) == len(wanted) == len(set().union(*official))
    if whole and _PARTS <= len(official) <= _MAX_OFFICIAL_PARTS:
        return official
    return split_recordings(clips, _PARTS, seed)
