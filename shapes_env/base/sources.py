"""A digest of a package's code, for the keys of what is cached on disk."""

import sys
import time
from pathlib import Path

import xxhash

_LOADED_AT = time.time()


def source_digest(module: str) -> str:
    """32 hex digits that change with any source file in the top-level package of `module`, which is imported.

    A copy of the package elsewhere has the same digest. Raises OSError if there is no source to read.
    """
    package = sys.modules[module.partition(".")[0]]
    folders = [Path(folder) for folder in getattr(package, "__path__", [])]
    files = {path.relative_to(folder).as_posix(): path for folder in folders for path in folder.rglob("*.py")}
    if not files:
        raise FileNotFoundError(f"{module} has no source files.")
    digest = xxhash.xxh3_128()
    for name, path in sorted(files.items()):
        digest.update(b"%s\0%s\0" % (name.encode(), path.read_bytes()))
        # This process may still run the code from before an edit, so its results must not pass for the new code's.
        if _LOADED_AT < path.stat().st_mtime <= time.time():
            digest.update(str(_LOADED_AT).encode())
    return digest.hexdigest()
