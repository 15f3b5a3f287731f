"""What every layout is read into."""

import unicodedata
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Clip:
    path: Path
    label: str
    recording: str  # clips that share it are never split between training and test
    device: str | None = None


@dataclass(frozen=True)
class Fold:
    number: int  # from 1
    train: list[Clip]
    test: list[Clip]


@dataclass
class Listing:
    """What a layout says, before it is checked."""

    clips: list[Clip]
    folds: list[Fold] = field(default_factory=list)
    groups: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """`name` without what Windows, macOS or a typist changes: case, accents' form, spacing."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def some(names: list[str], limit: int = 3) -> str:
    """The first few names, for a message."""
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
