"""`shapes cache`."""

from datetime import datetime
from typing import Annotated, Any

import typer

from shapes_app import options
from shapes_app.output import show, show_json
from shapes_env.base.caches import Cache
from shapes_env.base.display import Table


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete all that no process is using.")] = False,
    json: options.Json = False,
) -> None:
    """List the cached solutions and compiled kernels, or delete them."""
    from shapes_env.engine.kernels.cache import KERNELS
    from shapes_env.solver.core.store import SOLUTIONS

    caches = {"solutions": SOLUTIONS, "kernels": KERNELS}
    contents = {name: _contents(each, clear) for name, each in caches.items()}
    if json:
        show_json(contents)
        return
    if solutions := contents["solutions"]["files"]:
        rows = [[file["path"], file["last_used"], _megabytes(file["bytes"])] for file in solutions]
        show(Table("Solutions, the next to go first.", ["file", "last used", "MB"], rows, text_columns=2))
    for name, content in contents.items():
        deleted = f"Deleted {_megabytes(content['deleted_bytes'])} MB of {name}. " if clear else ""
        show(
            f"{deleted}The {name} take {_megabytes(content['bytes'])} MB. "
            f"Their bound is {content['bound_bytes'] / 1e9:g} GB, which {caches[name].variable} sets."
        )
    if clear and any(content["files"] for content in contents.values()):
        show("What is left is in use, or may not be deleted.")


def _contents(cache: Cache, clear: bool) -> dict[str, Any]:
    bound = round(cache.bound())
    deleted = cache.clear() if clear else []
    files = cache.files()
    return {
        "bound_bytes": bound,
        "bytes": sum(file.size for file in files),
        "deleted_bytes": sum(file.size for file in deleted),
        "files": [
            {"path": str(path), "bytes": size, "last_used": f"{datetime.fromtimestamp(last_used):%Y-%m-%d %H:%M}"}
            for last_used, size, path in files
        ],
    }


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f}"


COMMANDS = (cache,)
