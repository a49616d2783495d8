"""Results, notes and JSON. Text from users is shown as it is, never as markup or control codes."""

import dataclasses
import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from shapes_env.base.display import Block, Displayed, as_text, escaped


def plain(text: object) -> str:
    """Text that cannot steer a terminal, with escapes for what standard output's encoding lacks."""
    return escaped(text, sys.stdout.encoding or "utf-8")


def say(text: str = "") -> None:
    print(plain(text))


def note(text: str) -> None:
    """A line on standard error, which escapes by itself what it cannot encode."""
    print(escaped(text), file=sys.stderr)


def show(*parts: Block | Displayed) -> None:
    """Print paragraphs, tables and results, each with an empty line after it."""
    blocks: list[Block] = []
    for part in parts:
        blocks += part.describe() if isinstance(part, Displayed) else [part]
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    print(as_text(blocks, width, sys.stdout.encoding or "utf-8"), end="\n\n")


def show_json(document: Any) -> None:
    print(json.dumps(document, indent=2, default=dataclasses.asdict, allow_nan=False))


@contextmanager
def results_only() -> Iterator[None]:
    """Send what a user's policy prints to standard error, so that standard output holds only results."""
    with redirect_stdout(sys.stderr):
        yield
