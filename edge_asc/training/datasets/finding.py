"""From a file name in a table to the file, even if the table was written on another system."""

import os
import re
from pathlib import Path

from edge_asc.training.datasets.clips import plain

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")


class Finder:
    """Looks in `bases` in turn. Each folder is listed once, so a long table costs few calls."""

    def __init__(self, *bases: Path) -> None:
        self._bases = bases
        self._entries: dict[Path, dict[str, str]] = {}
        self._folders: dict[str, list[tuple[Path, dict[str, str]]]] = {}

    def entry(self, folder: Path, name: str) -> Path | None:
        """The file or folder called `name`, in whatever letter case."""
        found = _look_up(self._list(folder), name)
        return folder / found if found else None

    def find(self, written: str) -> Path:
        """The file meant. If there is none, the place where it was expected."""
        return Path(*self.locate(written))

    def locate(self, written: str) -> tuple[Path, str]:
        """As `find`, but the folder and the name apart: joining paths is slow."""
        head, slash, name = written.replace("\\", "/").rpartition("/")
        head += slash
        if head not in self._folders:
            self._folders[head] = [(folder, self._list(folder)) for folder in self._places(head)]
        for folder, entries in self._folders[head]:
            if found := _look_up(entries, name):
                return folder, found
        return self._folders[head][0][0], name

    def _places(self, head: str) -> list[Path]:
        parts = [part for part in head.split("/") if part]
        if not _ABSOLUTE.match(head):
            return [self._descend(base, parts) for base in self._bases]
        # Another machine's absolute path: try ever shorter ends of it beside the table.
        ends = [parts[start:] for start in range(1, len(parts) + 1)]
        return [Path(head), *(self._descend(base, end) for end in ends for base in self._bases)]

    def _descend(self, folder: Path, parts: list[str]) -> Path:
        for part in parts:
            folder = self.entry(folder, part) or folder / part
        return folder

    def _list(self, folder: Path) -> dict[str, str]:
        if folder not in self._entries:
            try:
                names = os.listdir(folder)  # noqa: PTH208  (names alone are quicker than paths)
            except OSError:  # whatever opens the file will say what is wrong
                names = []
            self._entries[folder] = {plain(name): name for name in names} | {n: n for n in names}
        return self._entries[folder]


def _look_up(entries: dict[str, str], name: str) -> str | None:
    return (entries.get(name) or entries.get(plain(name))) if entries else None
