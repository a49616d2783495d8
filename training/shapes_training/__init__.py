"""Training and measuring agents for Shapes."""

from typing import Any

import lazy_loader

from shapes_env.base.errors import explaining_missing_libraries, require_installed

# The public names are listed in __init__.pyi. Each is imported at first use, so that a config does not wait for torch.
_imported, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name in ("train", "resume"):
        require_installed("torch")  # they import it only after reading the config
    with explaining_missing_libraries():
        return _imported(name)
