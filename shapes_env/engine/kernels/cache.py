"""The kernel cache, in place of numba's own.

numba's notices edits to a kernel's own file only, raises on a damaged file or a failed write, and has no public way
to change either. So this file, and no other, uses numba's private parts. Where they differ, kernels run uncached.
"""

import hashlib
import inspect
import os
import pickle
import secrets
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numba
import platformdirs

from shapes_env.base.caches import Cache, mark_used
from shapes_env.base.sources import source_digest

_CHECKSUM_BYTES = 32
_PACKAGE = Path(__file__).parents[2]


def _folders() -> tuple[Path, ...]:
    config: Any = numba.config
    if config.CACHE_DIR:
        return (Path(config.CACHE_DIR).absolute() / "shapes-env",)
    return _PACKAGE / "__pycache__", platformdirs.user_cache_path("shapes-env") / "kernels"


def _folders_of_any_release() -> set[Path]:
    """Release 0.1 kept each kernel beside its source."""
    folders = set(_folders())
    return folders | set(_PACKAGE.rglob("__pycache__")) if _PACKAGE / "__pycache__" in folders else folders


_STEM = r"\w{1,16}-[0-9a-f]{16}"
KERNELS = Cache(
    _folders_of_any_release, rf"{_STEM}\.kernel", rf"{_STEM}\.[0-9a-f]{{8}}", "SHAPES_KERNEL_CACHE_GB", default_gb=0.2
)


@dataclass(frozen=True)
class CacheFiles:
    folders: tuple[Path, ...]
    """In order of preference."""
    label: str
    """What the files' names start with, for whoever lists the folder."""

    def read(self, key: str) -> bytes | None:
        """The entry, or None if it is missing or damaged."""
        for path in self._paths(key):
            with suppress(OSError):
                stored = path.read_bytes()
                checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
                if checksum == _checksum(key, content):
                    mark_used(path)
                    return content
        return None

    def write(self, key: str, content: bytes) -> None:
        """Store the entry in the first folder that takes it, if any does."""
        for path in self._paths(key):
            # Unlike in `write_atomically`, several processes may write at once, so each has its own partial file.
            partial = path.with_suffix(f".{secrets.token_hex(4)}")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(_checksum(key, content) + content)
                partial.replace(path)
                return
            except OSError:
                continue
            finally:
                with suppress(OSError):
                    partial.unlink()

    def _paths(self, key: str) -> list[Path]:
        """The names are short, since Windows limits a path to 260 characters."""
        name = f"{self.label[:16]}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.kernel"
        return [folder / name for folder in self.folders]


def _checksum(key: str, content: bytes) -> bytes:
    """It covers the key too, so a whole file under the wrong name counts as damaged."""
    return hashlib.sha256(key.encode() + content).digest()


_LIBRARIES = ("numba", "llvmlite", "numpy")
_SETTINGS_THAT_CHANGE_NO_CODE = ("NUMBA_CACHE_DIR", "NUMBA_NUM_THREADS")


def enable_cache(dispatcher: Any) -> None:
    """Keep on disk what `dispatcher`, the result of `numba.njit`, compiles."""
    function = dispatcher.py_func
    # A closure depends on values that are in no source file.
    if function.__closure__ or not _has_known_cache(dispatcher):
        return
    dispatcher._cache = _KernelCache(function)


def _has_known_cache(dispatcher: Any) -> bool:
    try:
        methods = (dispatcher._cache.load_overload, dispatcher._cache.save_overload)
    except AttributeError:
        return False
    return [list(inspect.signature(method).parameters) for method in methods] == [
        ["sig", "target_context"],
        ["sig", "cres"],
    ]


def _key(function: Any) -> str:
    """All that the machine code depends on, but for the argument types and the processor."""
    name = (function.__module__, function.__qualname__, function.__code__.co_firstlineno)
    python = (sys.implementation.cache_tag, getattr(sys, "abiflags", ""), sys.flags.optimize)
    versions = [sys.modules[library].__version__ for library in _LIBRARIES]
    settings = [
        (variable, os.environ[variable])
        for variable in sorted(os.environ)
        if variable.startswith("NUMBA_") and variable not in _SETTINGS_THAT_CHANGE_NO_CODE
    ]
    return repr((name, source_digest(function.__module__), python, versions, settings))


def _describe(argument: Any) -> str:
    """A type in words. numba's own leave out a named tuple's fields, which the caller's module may define."""
    types: Any = numba.types
    if isinstance(argument, types.BaseNamedTuple):
        return f"{argument}{argument.instance_class.__module__}{argument.fields}{_describe(tuple(argument))}"
    if isinstance(argument, (tuple, types.BaseTuple)):
        return str([_describe(member) for member in argument])
    return str(argument)


class _KernelCache:
    """What a dispatcher expects of its `_cache`. Any failure is a miss, after which the dispatcher compiles."""

    def __init__(self, function: Any) -> None:
        self._function = function
        self._files = CacheFiles(_folders(), function.__name__)
        self._flushed = False
        self.cache_path = str(self._files.folders[0])

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        KERNELS.bound()  # a mistyped one is refused, and does not pass for a miss
        with suppress(Exception):
            from numba.core.compiler import CompileResult
            from numba.core.runtime.nrt import rtsys

            # Machine code needs only numba's runtime. Its own cache loads the whole compiler, and SciPy's BLAS with it.
            rtsys.initialize(target_context)
            content = self._files.read(self._entry_key(sig, target_context))
            if content is not None and not self._flushed:
                result_class: Any = CompileResult
                return result_class._rebuild(target_context, *pickle.loads(content))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        with suppress(Exception):
            from numba.core import serialize

            # Such code holds addresses that are valid in this process only.
            if not (cres.library.has_dynamic_globals or cres.lifted):
                pickler: Any = serialize
                content = pickler.dumps(cres._reduce())
                KERNELS.make_room(_CHECKSUM_BYTES + len(content))
                self._files.write(self._entry_key(sig, cres.target_context), content)

    def flush(self) -> None:
        """Called by the dispatcher's `recompile`."""
        self._flushed = True

    def _entry_key(self, sig: Any, target_context: Any) -> str:
        processor = target_context.codegen().magic_tuple()
        return repr((_key(self._function), _describe(sig), processor))
