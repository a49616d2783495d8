"""What to tell a user whose installation lacks a library."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager

_FOR_TRAINING = ("sb3_contrib", "stable_baselines3", "tensorboard", "torch")


class MissingLibraryError(ModuleNotFoundError):
    """A library that the whole installation has is missing. The message says how to install it."""


def require_installed(library: str) -> None:
    """Say how to install the libraries for training, if this one is missing."""
    if importlib.util.find_spec(library) is None:
        raise _missing(library)


@contextmanager
def explaining_missing_libraries() -> Iterator[None]:
    """Turn a failed import of a library for training into a `MissingLibraryError`."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in _FOR_TRAINING:
            raise
        raise _missing(error.name) from None


def how_to_install(extra: str) -> str:
    """A sentence that ends in the command which adds an extra's libraries to this installation."""
    from importlib import metadata  # slow to import

    try:
        requirements = metadata.requires("shapes-env-light") or []
    except metadata.PackageNotFoundError:
        if extra == "train":
            return "To install all of Shapes, in a clone run: pip install ."
        return f'Install Shapes with its extra `{extra}`. In a clone: pip install ".[{extra}]"'

    # Those commands would put shapes-env over shapes-env-light, which owns the same files.
    marker = f"; extra == '{extra}'"
    libraries = " ".join(f'"{each.removesuffix(marker)}"' for each in requirements if each.endswith(marker))
    return f"Add the libraries of the extra `{extra}`: pip install {libraries}"


def _missing(library: str) -> MissingLibraryError:
    return MissingLibraryError(f"This needs {library}. {how_to_install('train')}", name=library)
