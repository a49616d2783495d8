"""Versioned, checksummed safetensors files: the container of agent files and checkpoints. No pickle."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import xxhash

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError, check_version
from shapes_env.base.files import write_atomically

MAX_BYTES = 2_000_000_000

_KEY = "shapes"


def write_tensors(
    path: Path, kind: str, version: int, tensors: Mapping[str, Array], details: Mapping[str, Any]
) -> None:
    """`details` is anything that JSON can hold."""
    arrays = {name: np.require(array, requirements="C") for name, array in tensors.items()}
    header = {"format": kind, "version": version, **json.loads(json.dumps(details))}
    header["checksum"] = _checksum(header, arrays)
    write_atomically(path, safetensors.numpy.save(arrays, {_KEY: json.dumps(header)}))


def read_tensors(path: Path, kind: str, version: int) -> tuple[dict[str, Array], dict[str, Any]]:
    """The tensors and details of a file of this kind, up to this version."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes.")
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})[_KEY])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        found_kind, found_version, checksum = header["format"], header["version"], header.pop("checksum")
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (safetensors.SafetensorError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path} is damaged, or is not a Shapes {kind} file.") from None
    # The version comes first: a later one may have another checksum.
    check_version(str(path), found_version, version)
    if checksum != _checksum(header, tensors):
        raise InputError(f"{path} is damaged: its contents do not match its checksum.")
    if found_kind != kind:
        raise InputError(f"{path} is a Shapes {found_kind} file, where the {kind} file is needed.")
    return tensors, header


def _checksum(header: Mapping[str, Any], tensors: Mapping[str, Array]) -> str:
    checksum = xxhash.xxh3_128(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(tensors.items()):
        checksum.update(json.dumps([name, array.dtype.str, array.shape]).encode())
        checksum.update(array.tobytes())
    return checksum.hexdigest()
