"""Files that can be made again, kept within a bound. Those that were used longest ago go first."""

import math
import os
import re
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from shapes_env.base.errors import InputError

if sys.platform != "win32":  # Windows by itself deletes no file that is open
    import fcntl

_SECONDS_UNTIL_ABANDONED = 3600


class CachedFile(NamedTuple):
    last_used: float
    """In seconds since the epoch."""
    size: int
    path: Path


@dataclass(frozen=True)
class Cache:
    folders: Callable[[], Iterable[Path]]
    names: str
    """A pattern for the entries that any release writes. No other file is counted or touched."""
    partial_names: str
    """Likewise for those that are being written, which count once their writer must have died."""
    variable: str
    """The environment variable that holds the bound, in GB."""
    default_gb: float

    def bound(self) -> float:
        """In bytes."""
        text = os.environ.get(self.variable) or self.default_gb
        with suppress(ValueError):
            if 0 <= float(text) < math.inf:
                return float(text) * 1e9
        raise InputError(f"{self.variable} must be a number of GB, such as {self.default_gb:g}, not {text!r}.")

    def files(self) -> list[CachedFile]:
        """From the one that was used longest ago."""
        found = []
        for folder in self.folders():
            with suppress(OSError):
                found += [file for path in folder.iterdir() if (file := self._if_ours(path))]
        return sorted(found)

    def make_room(self, size: float) -> None:
        """Delete files until `size` more bytes are within the bound, or only files that are in use are left."""
        files = self.files()
        excess = sum(file.size for file in files) + size - self.bound()
        for file in files:
            if excess > 0 and _delete_unless_held(file.path):
                excess -= file.size

    def clear(self) -> list[CachedFile]:
        """Delete the files that are not in use, and return them."""
        return [file for file in self.files() if _delete_unless_held(file.path)]

    def _if_ours(self, path: Path) -> CachedFile | None:
        is_partial = re.fullmatch(self.partial_names, path.name)
        with suppress(OSError):  # another process may delete it meanwhile
            if (is_partial or re.fullmatch(self.names, path.name)) and path.is_file() and not path.is_symlink():
                status = path.stat()
                if not is_partial or time.time() - status.st_mtime > _SECONDS_UNTIL_ABANDONED:
                    return CachedFile(status.st_mtime, status.st_size, path)
        return None


def mark_used(path: Path) -> None:
    """The time of modification records it. That of access is often not kept, and backups change it."""
    with suppress(OSError):
        os.utime(path)


def hold(file: BinaryIO) -> None:
    """Keep a file from being deleted while it is open or mapped. On a network's disk that would crash its reader."""
    if sys.platform != "win32":
        with suppress(OSError):  # a file system without locks, where nothing is deleted either
            fcntl.flock(file, fcntl.LOCK_SH)


def _delete_unless_held(path: Path) -> bool:
    """Whether it is gone."""
    try:
        if sys.platform == "win32":
            path.unlink()
        else:
            with path.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return True
