"""Computed arrays on disk: made once, checked when opened, and memory-mapped so that processes share them."""

import json
import math
import mmap
import os
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import platformdirs
import xxhash
from filelock import FileLock

from shapes_env.base.arrays import Array
from shapes_env.base.caches import Cache, hold, mark_used
from shapes_env.base.files import write_atomically
from shapes_env.base.sources import source_digest
from shapes_env.base.version import __version__
from shapes_env.rule_options import STANDARD, Rules
from shapes_env.solver.core.grid import Caps

FORMAT_VERSION = 2

# A file is a checksum of all that follows it, a JSON header padded to a page, then the arrays, widest type first.
_CHECKSUM_BYTES = 16
_HEADER_END = 4096


def _folder() -> Path:
    folder = os.environ.get("SHAPES_CACHE_DIR") or platformdirs.user_cache_path("shapes-env")
    return Path(folder).expanduser().absolute()


# Format 1 spelled out the rules and the caps, where later ones have their hash.
_NAMES = r"[a-z-]+-v\d+-goal\d+-([0-9a-f]{16}|\w+-(spent|kept)-caps[\d.]+)\.bin"
SOLUTIONS = Cache(lambda: [_folder()], _NAMES, rf"\.{_NAMES}\.partial", "SHAPES_CACHE_GB", default_gb=4)


class Entry(NamedTuple):
    arrays: dict[str, Array]
    details: dict[str, Any]
    """What JSON can hold."""


@dataclass(frozen=True)
class Key:
    """What an entry depends on, besides the code."""

    kind: str
    rules: Rules
    caps: Caps

    @property
    def text(self) -> str:
        """All rule options, but for the two things that are known to change no result."""
        rules = replace(self.rules, doubles=tuple(sorted(self.rules.doubles)))
        if rules.num_players == 2:
            rules = replace(rules, gift=STANDARD.gift)
        return json.dumps([self.kind, rules.as_dict(), asdict(self.caps)])

    @property
    def path(self) -> Path:
        name = f"{self.kind}-v{FORMAT_VERSION}-goal{self.rules.goal}-{xxhash.xxh3_64_hexdigest(self.text.encode())}.bin"
        return _folder() / name


_opened: dict[Path, Entry] = {}
_locks: dict[Path, Lock] = {}


def cached(key: Key, compute: Callable[[], Entry]) -> Entry:
    """The entry, which this process keeps open until it next stores one."""
    path = key.path
    with _locks.setdefault(path, Lock()):
        _opened[path] = entry = _opened.get(path) or open_or_compute(key, compute)
    mark_used(path)
    return entry


def is_cached(key: Key) -> bool:
    """Whether the entry seems to be there. Only opening it checks its content."""
    if key.path in _opened:
        return True
    try:
        with key.path.open("rb") as file:
            return _is_current(json.loads(file.read(_HEADER_END)[_CHECKSUM_BYTES:]), key)
    except (OSError, ValueError):
        return False


def open_or_compute(key: Key, compute: Callable[[], Entry]) -> Entry:
    """The entry from its file. Where that is missing, damaged or stale, one process computes and stores it."""
    if (entry := _open(key)) is not None:
        return entry
    SOLUTIONS.bound()  # a mistyped one is refused before the work
    with ExitStack() as stack:
        try:
            key.path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(f"{key.path}.lock"))
        except (OSError, NotImplementedError) as error:  # the second: a file system without locks
            _warn(key.path, error)
            return compute()
        if (entry := _open(key)) is not None:
            return entry
        entry = compute()
        try:
            _write(key, entry)
        except OSError as error:
            _warn(key.path, error)
        return _open(key) or entry


@cache
def _code() -> str:
    """Changes with any code that computes an entry. Where the sources cannot be read, the version stands for them."""
    try:
        return source_digest(__name__)
    except OSError:
        return __version__


def _is_current(header: object, key: Key) -> bool:
    return isinstance(header, dict) and (header.get("key"), header.get("code")) == (key.text, _code())


def _warn(path: Path, error: Exception) -> None:
    warnings.warn(
        f"Cannot write to {path.parent} ({getattr(error, 'strerror', error)}), so the solution stays in memory. "
        "Set SHAPES_CACHE_DIR to a writable folder.",
        stacklevel=2,
    )


def _write(key: Key, entry: Entry) -> None:
    arrays = dict(sorted(entry.arrays.items(), key=lambda item: -item[1].itemsize))
    layout = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
    header = json.dumps({"key": key.text, "code": _code(), "arrays": layout, "details": entry.details}).encode()
    parts: list[bytes | memoryview] = [header.ljust(_HEADER_END - _CHECKSUM_BYTES)]
    parts += [array.data for array in arrays.values()]
    checksum = xxhash.xxh3_128()
    for piece in parts:
        checksum.update(piece)
    _opened.clear()  # or a process that goes through many rules would hold all their files
    SOLUTIONS.make_room(_HEADER_END + sum(array.nbytes for array in arrays.values()))
    write_atomically(key.path, checksum.digest(), *parts)


def _open(key: Key) -> Entry | None:
    try:
        with key.path.open("rb") as file:
            hold(file)
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):  # ValueError: the file is empty
        return None
    content = memoryview(mapped)
    if content[:_CHECKSUM_BYTES] != xxhash.xxh3_128_digest(content[_CHECKSUM_BYTES:]):
        return None
    if hasattr(mmap, "MADV_DONTNEED"):  # most of it is never read again, and need not count as this process's memory
        mapped.madvise(mmap.MADV_DONTNEED)
    header = json.loads(bytes(content[_CHECKSUM_BYTES:_HEADER_END]))
    if not _is_current(header, key):
        return None
    arrays, offset = {}, _HEADER_END
    for name, (dtype, shape) in header["arrays"].items():
        arrays[name] = np.frombuffer(content, dtype, math.prod(shape), offset).reshape(shape)
        offset += arrays[name].nbytes
    return Entry(arrays, header["details"])
