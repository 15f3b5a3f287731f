"""Feature extraction from files, decoding included, against the papers' literal forms."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import soundfile

from benchmarks.tables import table
from edge_asc.recipe import load_recipe
from edge_asc.training.datasets import Clip, load_dataset
from edge_asc.training.features import extract_clips
from tests import oracle_ass, oracle_ems
from tests.generated import write_places

_SECONDS = 10


def extraction(scratch: Path) -> Iterator[str]:
    clips = load_dataset(write_places(scratch / "clips", "ab", 10, _SECONDS, 48000)).clips
    rows = []
    for name, literal in (("ems-1a", _literal_ems), ("ass-lda", _literal_ass)):
        ours = partial(extract_clips, recipe=load_recipe(name), jobs=1, cached=False)
        fast, slow = _cost(ours, clips), _cost(literal, clips[:3])
        rows.append([name, fast, slow, f"{slow / fast:.1f}x"])
    yield table(
        "Feature extraction from 48 kHz WAV files: ms of CPU per second of audio",
        ["Recipe", "Ours", "Literal form", "Ratio"],
        rows,
    )


def _cost(extract: Callable[[list[Clip]], object], clips: list[Clip]) -> float:
    extract(clips[:1])  # filters are designed once
    began = time.process_time()
    extract(clips)
    return 1000 * (time.process_time() - began) / (len(clips) * _SECONDS)


def _literal_ems(clips: list[Clip]) -> None:
    for clip in clips:
        audio, rate = soundfile.read(clip.path)
        for frame in oracle_ems.frames(audio, rate):
            oracle_ems.features(frame, rate)


def _literal_ass(clips: list[Clip]) -> None:
    for clip in clips:
        audio, rate = soundfile.read(clip.path)
        for start in range(0, len(audio) - 2 * rate + 1, rate):
            oracle_ass.statistics(audio[start : start + 2 * rate], rate)
