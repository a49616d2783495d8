"""A result describes itself once, as paragraphs and tables. A terminal shows them as text, and a page as HTML."""

import base64
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from markupsafe import Markup

if TYPE_CHECKING:
    from jinja2 import Environment

_TEMPLATES = Path(__file__).with_name("templates")
# Control codes but the line feed, overrides of the writing direction, and surrogates. `str.isprintable` would also
# refuse the wide spaces and joiners that names and emoji are written with.
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_DASHES_UNDER_THE_HEADER = "    \n    \n -- \n    \n    \n    \n    \n    \n"
_NO_WRAPPING = 100_000


@dataclass(frozen=True)
class Styled:
    """A cell whose HTML is more than its text."""

    text: str
    html: Markup

    def __str__(self) -> str:
        return self.text

    def __html__(self) -> Markup:
        return self.html


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | Styled]]
    text_columns: int = 1
    """So many of the first columns hold words, and are aligned left. The others hold figures."""


Block: TypeAlias = str | Table
"""A paragraph or a table."""


class Displayed:
    """Gives `str` and Jupyter's `_repr_html_` from `describe`. `repr` stays the dataclass's own."""

    def describe(self) -> Sequence[Block]:
        """The paragraphs and tables that `print`, a notebook and the command all show."""
        raise NotImplementedError

    def __str__(self) -> str:
        return as_text(self.describe())

    def _repr_html_(self) -> str:
        return render(_TEMPLATES / "result.html", blocks=self.describe())


def interval_text(interval: Sequence[float], digits: int = 4) -> str:
    return f"{interval[0]:.{digits}f} to {interval[1]:.{digits}f}"


def escaped(text: object, encoding: str = "utf-8") -> str:
    """Text that cannot steer a terminal, with escapes for control codes and for what the encoding lacks."""
    harmless = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))
    return harmless.encode(encoding, "backslashreplace").decode(encoding)


def as_text(blocks: Sequence[Block], width: int | None = None, encoding: str = "utf-8") -> str:
    """Cells wrap where a table would be wider than `width` letters."""
    return "\n\n".join(
        escaped(block, encoding) if isinstance(block, str) else _table_text(block, width, encoding) for block in blocks
    )


def _table_text(table: Table, width: int | None, encoding: str) -> str:
    from rich.box import Box
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    grid = Grid(box=Box(_DASHES_UNDER_THE_HEADER, ascii=True), show_edge=False, pad_edge=False)
    for place, name in enumerate(table.header):
        is_text = place < table.text_columns
        grid.add_column(Text(escaped(name, encoding)), justify="left" if is_text else "right", overflow="fold")
    for row in table.rows:
        grid.add_row(*(Text(escaped(cell, encoding)) for cell in row))
    file = io.StringIO()
    Console(file=file, width=width or _NO_WRAPPING, color_system=None, force_jupyter=False).print(grid)
    lines = [line.rstrip() for line in file.getvalue().splitlines()]
    return "\n".join([escaped(table.title, encoding), *lines])


def render(template: Path, **values: Any) -> str:
    """Fill in a Jinja template, with every value escaped. It can import `blocks.html`, which shows descriptions."""
    return _templates_in(template.parent).get_template(template.name).render(values)


@cache
def _templates_in(folder: Path) -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    loader = FileSystemLoader([folder, _TEMPLATES])
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return templates
