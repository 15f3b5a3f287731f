"""Audio files, read a block at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from edge_asc.errors import EdgeAscError

SUFFIXES = frozenset({".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aif", ".aiff"})


class Audio(NamedTuple):
    blocks: Iterator[np.ndarray]  # each (samples, channels)
    rate: int
    channels: int


def audio_files(folder: Path) -> list[Path]:
    """The audio files in and below `folder`, in order. Hidden files and folders are passed over."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    )


@contextmanager
def open_audio(path: Path) -> Iterator[Audio]:
    """Open a file. Errors give the cause alone: the caller names the file."""
    try:
        with soundfile.SoundFile(path) as file:
            blocks = file.blocks(2**16, dtype="float32", always_2d=True)
            yield Audio(blocks, file.samplerate, file.channels)
    except soundfile.LibsndfileError as error:
        raise EdgeAscError(f"cannot be read as audio ({error.error_string})") from error
