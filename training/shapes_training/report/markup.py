"""Building HTML so that every plain string in it is escaped."""

import base64
import html
from collections.abc import Iterable, Sequence

from matplotlib.figure import Figure

from shapes_training.report.canvas import image


class Html(str):
    """Text that is markup already."""


def join(*parts: str) -> Html:
    return Html("".join(part if isinstance(part, Html) else html.escape(part) for part in parts))


def tag(name: str, *children: str, kind: str = "") -> Html:
    """`kind` is the element's class."""
    return Html(f"""<{name}{f' class="{html.escape(kind)}"' if kind else ""}>{join(*children)}</{name}>""")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Html:
    head = tag("thead", tag("tr", *(tag("th", name) for name in header)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body), kind="wide")


def chart(figure: Figure, description: str) -> Html:
    data = base64.b64encode(image(figure, "svg")).decode()
    return tag(
        "div", Html(f'<img alt="{html.escape(description)}" src="data:image/svg+xml;base64,{data}">'), kind="wide"
    )
