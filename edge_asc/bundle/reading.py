"""Finding a bundle by name or path, and reading its files, each checked against the manifest."""

import os
import sys
from pathlib import Path

from edge_asc.bundle.manifest import Manifest
from edge_asc.errors import EdgeAscError

# Python's own SHA-256, taken as `random` takes it: hashlib loads OpenSSL, a listener's 3.4 MiB.
if sys.version_info >= (3, 12):
    from _sha2 import sha256
else:
    from _sha256 import sha256

DEFAULT_MODEL = "scenes15"
MANIFEST = "manifest.json"
SVM = "svm.npz"  # what an `ass-lda` training folder has in place of a network
MAX_FILE_BYTES = 256 * 2**20

# A wheel holds the shipped models inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parents[1]
SHIPPED = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"


def shipped_models() -> list[str]:
    return sorted(manifest.parent.name for manifest in SHIPPED.glob(f"*/{MANIFEST}"))


def digest(content: bytes) -> str:
    return sha256(content).hexdigest()


class Bundle:
    """A shipped model's name, a folder or a zip. A training folder is read the same way."""

    def __init__(self, model: str | os.PathLike[str] = DEFAULT_MODEL) -> None:
        self.path = SHIPPED / model if model in shipped_models() else Path(model)
        if not self.path.exists():
            raise EdgeAscError(
                f"no model '{model}': give a bundle folder, its zip, "
                f"or one of {', '.join(shipped_models())}"
            )
        self.manifest = Manifest.from_json(self._read(MANIFEST), str(self.path))

    def __contains__(self, name: str) -> bool:
        return name in self.manifest.files

    def verify(self) -> None:
        for name in self.manifest.files:
            self.read(name)

    def read(self, name: str) -> bytes:
        if name not in self:
            raise EdgeAscError(f"{self.path} holds no {name}")
        content = self._read(name)
        if digest(content) != self.manifest.files[name]:
            raise EdgeAscError(f"{self.path} is damaged: {name} does not match its SHA-256")
        return content

    def _read(self, name: str) -> bytes:
        if Path(name).name != name:
            raise EdgeAscError(f"{self.path} is damaged: '{name}' is not a plain file name")
        if not self.path.is_dir():
            return self._unzip(name)
        if not (self.path / name).is_file():
            raise EdgeAscError(f"{self.path} is not a whole bundle: it has no {name}")
        self._check_size(name, (self.path / name).stat().st_size)
        return (self.path / name).read_bytes()

    def _unzip(self, name: str) -> bytes:
        """The files may lie at the top of the zip or inside one folder."""
        import zipfile
        import zlib

        try:
            with zipfile.ZipFile(self.path) as archive:
                found = [info for info in archive.infolist() if Path(info.filename).name == name]
                if len(found) != 1:
                    raise EdgeAscError(
                        f"{self.path} is not one whole bundle: it holds {name} {len(found)} times"
                    )
                self._check_size(name, found[0].file_size)
                return archive.read(found[0])
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
            raise EdgeAscError(f"{self.path} is damaged, or not a bundle ({error})") from error

    def _check_size(self, name: str, size: int) -> None:
        if size > MAX_FILE_BYTES:
            raise EdgeAscError(f"{self.path}: {name} is over {MAX_FILE_BYTES >> 20} MiB")
