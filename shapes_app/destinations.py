"""Checks on the files that a command is told to write, made before any work is done."""

import os
from pathlib import Path

from shapes_env.base.errors import InputError


def output_file(flag: str, given: Path, suffix: str, overwrite: bool) -> Path:
    """The path to write. Its suffix must fit, so that a slip cannot replace a file of another kind."""
    path = expanded(given)
    if path.suffix.lower() != suffix:
        raise InputError(f"{flag} takes a file name that ends in {suffix}, not {given}.")
    if path.is_dir():
        raise InputError(f"{flag} takes a file name, and {path} is a folder.")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} exists: pass --overwrite, or choose another name.")
    _require_room(flag, path.parent)
    return path


def writable_folder(flag: str, given: Path) -> Path:
    path = expanded(given)
    _require_room(flag, path)
    return path


def empty_folder(flag: str, given: Path) -> Path:
    path = writable_folder(flag, given)
    if path.exists() and any(path.iterdir()):
        raise InputError(f"{path} is not empty, and {flag} overwrites nothing.")
    return path


def with_folder(path: Path) -> Path:
    """The path, once its folder exists."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def expanded(path: Path) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on an unknown user)


def _require_room(flag: str, folder: Path) -> None:
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{flag}: {nearest} is not a folder that can be written to.")
