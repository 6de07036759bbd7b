"""Plans and traced layouts on disk, by the digest of all that they depend on."""

import contextlib
import hashlib
import json
import os
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

from restitch.command import PROGRAM

_VERSION = 1
_MOST_BYTES = 4 << 30


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Cache:
    """An entry is a zip file. One that is damaged or cannot be written only costs time."""

    def __init__(self, where: bool | str | os.PathLike[str]) -> None:
        self.folder: Path | None = None
        if where is True:
            home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
            self.folder = Path(os.environ.get("RESTITCH_CACHE") or Path(home, "restitch"))
        elif where:
            self.folder = Path(where)

    @staticmethod
    def key(kind: str, *parts: object) -> str:
        built = PROGRAM.stat()
        text = json.dumps([_VERSION, built.st_size, built.st_mtime_ns, parts], default=str)
        return f"{kind}-{digest(text.encode())[:32]}.restitch"

    def read(self, key: str) -> dict[str, bytes] | None:
        if self.folder is None:
            return None
        try:
            with zipfile.ZipFile(self.folder / key) as entry:
                members = {name: entry.read(name) for name in entry.namelist()}
        except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile):
            return None
        with contextlib.suppress(OSError):
            os.utime(self.folder / key)
        return members

    def write(self, key: str, members: Mapping[str, bytes]) -> None:
        """Also drops the entries that were used longest ago, down to 4 GiB."""
        if self.folder is None:
            return
        with contextlib.suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.folder) as drafts:
                with zipfile.ZipFile(Path(drafts, key), "w") as entry:
                    for name, data in members.items():
                        entry.writestr(name, data)
                Path(drafts, key).replace(self.folder / key)
            kept = 0
            entries = [(file.stat(), file) for file in self.folder.glob("*-*.restitch")]
            for status, file in sorted(entries, key=lambda entry: -entry[0].st_mtime):
                kept += status.st_size
                if kept > _MOST_BYTES and file.name != key:
                    file.unlink()
