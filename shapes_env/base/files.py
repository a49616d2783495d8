"""Writing a file so that a reader finds either the old one or the whole new one, and so that no work is lost."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

# Windows cannot replace a file while a reader or a virus scanner has it open.
_WINDOWS_FILE_IN_USE = (5, 32)
_SECONDS_BETWEEN_TRIES = (0.01, 0.03, 0.1, 0.3, 0.5, 1.0)


def write_atomically(path: Path, *parts: bytes | memoryview) -> None:
    """Replace `path` with the joined parts. If that fails, as on a full disk, the old file stays whole.

    Only one process at a time may write a path. The next write clears what a killed one left behind.
    """
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            for piece in parts:
                file.write(piece)
            file.flush()
            os.fsync(file.fileno())
        _replace(partial, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def _replace(source: Path, target: Path) -> None:
    for seconds in _SECONDS_BETWEEN_TRIES:
        try:
            source.replace(target)
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _WINDOWS_FILE_IN_USE:
                raise
            time.sleep(seconds)
        else:
            return
    source.replace(target)


def numbered(path: Path) -> Iterator[Path]:
    """`game.json`, `game-2.json`, `game-3.json` and so on."""
    yield path
    for copy in count(2):
        yield path.with_stem(f"{path.stem}-{copy}")


def write_new(path: Path, content: bytes) -> Path:
    """Write to `path` or, if that is taken, to the first free numbered name beside it. Return where it went."""
    for free in numbered(path):
        with suppress(FileExistsError):
            free.touch(exist_ok=False)  # claims the name against other processes
            break
    try:
        write_atomically(free, content)
    except BaseException:
        free.unlink(missing_ok=True)
        raise
    return free
