"""The features of many clips: in parallel, and cached by content and recipe."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from edge_asc.bundle.manifest import Thresholds
from edge_asc.errors import EdgeAscError
from edge_asc.files import staged
from edge_asc.frontend.extractor import open_frontend
from edge_asc.parallel import ordered_map
from edge_asc.recipe import Ass, Recipe
from edge_asc.runtime.audiofile import open_audio
from edge_asc.runtime.framing import Framer
from edge_asc.training.augmentation import Microphones, read_responses
from edge_asc.training.datasets import Clip
from edge_asc.training.signals import unfamiliar

# A change to any of these may change the features, so their text is part of the cache's key.
_SOURCES = ("runtime/framing.py", "runtime/resampling.py", "training/features.py")
_GRAPH_SOURCES = (
    *(f"frontend/{name}.py" for name in ("gammatone", "ems", "binaural", "texture")),
    "training/augmentation.py",
)


class ClipFeatures(NamedTuple):
    fingerprint: int  # of the file's content, to tell later what a model was trained on
    values: np.ndarray  # (frames, variants, dimensions); silent frames are left out

    @property
    def heard(self) -> np.ndarray:
        """(frames, dimensions) as `classify` gets them. The other variants are for training."""
        return self.values[:, 0]


@dataclass(frozen=True)
class Features:
    clips: dict[Clip, ClipFeatures]
    unreadable: dict[Clip, str]  # with the cause; a wholly silent clip is one too


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "edge-asc"


def fingerprint(path: Path) -> int:
    with path.open("rb") as file:
        return int.from_bytes(hashlib.file_digest(file, "sha256").digest()[:8])


def extract_clips(
    clips: Sequence[Clip],
    recipe: Recipe,
    *,
    responses: Path | None = None,
    jobs: int | None = None,
    cached: bool = True,
) -> Features:
    """Each clip's features, with the recipe's augmented copies as further variants."""
    curves = read_responses(responses) if responses else np.empty(0)
    cache = cache_folder() / "features" / _key(recipe, curves) if cached else None
    outcomes = ordered_map(partial(_clip, recipe, curves, cache), [c.path for c in clips], jobs)
    progress = tqdm(outcomes, "features", len(clips), leave=False, unit="clip", disable=None)
    features = Features({}, {})
    for clip, outcome in zip(clips, progress, strict=True):
        if isinstance(outcome, str):
            features.unreadable[clip] = outcome
        else:
            features.clips[clip] = outcome
    return features


def unfamiliar_features(recipe: Recipe, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, dimensions) of generated signals that are no scene."""
    framing = recipe.framing
    frontend = open_frontend(framing, recipe.frontend)
    signals = (unfamiliar(rng, framing.frame_samples, framing.sample_rate) for _ in range(count))
    return np.array([frontend(signal.repeat(framing.channels)) for signal in signals])


def _key(recipe: Recipe, responses: np.ndarray) -> str:
    key = hashlib.sha256(repr((recipe.framing, recipe.frontend)).encode())
    if recipe.augmentation.copies:
        key.update(repr(recipe.augmentation).encode() + responses.tobytes())
    sources = ("frontend/ass.py",) if isinstance(recipe.frontend, Ass) else _GRAPH_SOURCES
    for source in (*_SOURCES, *sources):
        key.update((Path(__file__).parents[1] / source).read_bytes())
    return key.hexdigest()[:16]


def _clip(
    recipe: Recipe, responses: np.ndarray, cache: Path | None, path: Path
) -> ClipFeatures | str:
    try:
        mark = fingerprint(path)
    except OSError as error:
        return error.strerror or str(error)
    entry = cache / f"{mark:016x}.npy" if cache else None
    if entry and (values := _recall(entry)) is not None:
        return ClipFeatures(mark, values)
    try:
        values = np.array(list(_variants(recipe, responses, path, np.random.default_rng(mark))))
    except EdgeAscError as error:
        return str(error)
    if not len(values):
        return "it is silent"
    if entry:
        with staged(entry, replace=True) as scratch:
            np.save(scratch, values)
    return ClipFeatures(mark, values)


def _recall(entry: Path) -> np.ndarray | None:
    try:
        return np.load(entry)
    except (FileNotFoundError, ValueError, EOFError):  # not there yet, or cut short by a power cut
        return None


def _variants(
    recipe: Recipe, responses: np.ndarray, path: Path, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """For each frame that is not silent, its (variants, dimensions)."""
    framing = recipe.framing
    frontend = open_frontend(framing, recipe.frontend)
    microphones = Microphones(framing, recipe.augmentation, responses)
    with open_audio(path) as audio:
        # Song et al. take both channels of a stereo file as examples.
        both = isinstance(recipe.frontend, Ass) and audio.channels == 2
        framer = Framer(
            replace(framing, channels=2) if both else framing, audio.rate, audio.channels
        )
        for frame in framer.clip(audio.blocks):
            if frame.level_dbfs < Thresholds().silent_dbfs:
                continue
            if both:
                variants = sorted(frame.samples.T, key=lambda side: -float(side @ side))
            else:
                variants = [frame.samples, *microphones.copies(frame.samples, rng)]
            yield np.array([frontend(samples) for samples in variants])
