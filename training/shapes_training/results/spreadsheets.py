"""CSV files whose text stays text in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

from shapes_env.base.display import escaped

_FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
"""East Asian spreadsheets take the full-width ones too."""


def csv_bytes(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    """UTF-8, with a header. A cell is empty where its row lacks the column."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode()


def _cell(value: object) -> object:
    """An apostrophe in front is how spreadsheets mark text. Quotes alone would not stop a formula."""
    if value is None or isinstance(value, int | float):
        return value
    text = escaped(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) else text
