"""YAML and JSON files as plain data, with the line of every value.

A YAML value comes back as text, or as None where it is empty: the schema decides what `1e6` or `no` means.
"""

import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, ClassVar

import pyjson5
from ruamel.yaml import YAML, events, nodes
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.representer import SafeRepresenter

from shapes_env.base.errors import InputError

MAX_BYTES = 4_000_000
MAX_DEPTH = 20
MAX_VALUES = 1_000_000
"""Counted with aliases expanded. Every 100 characters of a YAML text count as one more."""

KeyPath = tuple[str | int, ...]

_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_TOO_MANY = f"more than the limit of {MAX_VALUES:,} values, with aliases expanded"
_NOT_TEXT = "this is not UTF-8 or UTF-16 text, or it holds control characters. Save it as UTF-8"
_PLAIN_SPACES = "lay it out with plain spaces, not with tabs or no-break spaces"
_TAG = "tag:yaml.org,2002:"
_JSON_TOKEN = re.compile(
    r"""
      //[^\n]* | /\*.*?\*/                          # comments
    | "(?:[^"\\]|\\.)*+" | '(?:[^'\\]|\\.)*+'       # strings
    | [\[\]{},\n] | [^\s\[\]{},:/]+                 # punctuation, and bare words
    """,
    re.VERBOSE | re.DOTALL,
)


def lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


@dataclass
class Document:
    source: str
    data: Any = None
    lines: dict[KeyPath, int] = field(default_factory=dict)

    def where(self, path: KeyPath) -> str:
        """The file and line of the value at `path`, in any letter case, or of the nearest value around it."""
        path = tuple(map(lowered, path))
        while path and path not in self._lowered_lines:
            path = path[:-1]
        return f"{self.source}, line {self._lowered_lines[path]}" if path else self.source

    @cached_property
    def _lowered_lines(self) -> dict[KeyPath, int]:
        return {tuple(map(lowered, path)): line for path, line in self.lines.items()}


def read_document(path: Path) -> Document:
    """A file that is YAML, unless its name says JSON."""
    return parse_document(read_bytes(path), str(path), usually_json=False)


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes.")
    return content


def parse_document(content: bytes, name: str, usually_json: bool = False) -> Document:
    """The suffix of `name` says whether the content is YAML or JSON. With any other suffix, `usually_json` does."""
    if content.count(b",") > MAX_VALUES:  # counting them properly would take seconds
        raise InputError(f"{name}: {_TOO_MANY}.")
    suffix = PurePath(name).suffix.lower()
    is_json = suffix.startswith(".json") or (usually_json and suffix not in (".yaml", ".yml"))
    try:
        data, lines = _parse_json(content) if is_json else _parse_yaml(content)
    except _LineError as error:
        raise InputError(f"{name}, line {error.line}: {error}.") from None
    return Document(name, data, lines)


def yaml_text(data: Any) -> str:
    """Plain data as a YAML file, with its keys in their order."""
    yaml, text = YAML(typ="safe"), io.StringIO()
    yaml.Representer = _Representer
    yaml.default_flow_style = False
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(data, text)
    return text.getvalue()


class _LineError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def _index(entries: Iterable[tuple[KeyPath, int]]) -> dict[KeyPath, int]:
    lines: dict[KeyPath, int] = {}
    for path, line in entries:
        if path in lines:
            raise _LineError(line, f"{path[-1]!r:.60} is given twice, first on line {lines[path]}")
        if len(path) > MAX_DEPTH:
            raise _LineError(line, _TOO_DEEP)
        if len(lines) == MAX_VALUES:
            raise _LineError(line, _TOO_MANY)
        lines[path] = line
    return lines


def _text(content: bytes) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
    except UnicodeDecodeError as error:
        raise _LineError(content.count(b"\n", 0, error.start) + 1, _NOT_TEXT) from None


def _parse_json(content: bytes) -> tuple[Any, dict[KeyPath, int]]:
    text = _text(content)
    stream = io.StringIO(text)  # where it stops is where the fault is
    try:
        data = pyjson5.decode_io(stream, MAX_DEPTH, some=False) if text.strip() else None
    except pyjson5.Json5DecoderException as error:
        *earlier, last = text[: stream.tell()].removesuffix("\n").split("\n")
        if isinstance(error, pyjson5.Json5NestingTooDeep):
            cause = _TOO_DEEP
        elif stream.tell() == len(text) and isinstance(error, pyjson5.Json5EOF):
            cause = "not valid JSON: it ends before every bracket, quote and comment is closed"
        else:
            rest = text[stream.tell() - 1 :].partition("\n")[0][1:]
            around = last.lstrip()[-40:] + rest[:20]
            cause = f"not valid JSON at {around!r}: check the commas, quotes and brackets up to there"
        raise _LineError(len(earlier) + 1, cause) from None
    return data, _index(_json_entries(text))


def _json_entries(text: str) -> Iterator[tuple[KeyPath, int]]:
    """The path and line of each key and list item in valid JSON5, whose parser gives no lines."""
    path: list[str | int] = []
    line, previous = 1, ""
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        line += token.count("\n")
        if token[0] in "/\n":
            continue
        if token in ("]", "}"):
            path.pop()
        elif previous in ("[", "{", ","):
            if isinstance(path[-1], int):
                path[-1] += 1
            else:
                (path[-1],) = pyjson5.decode(f"{{{token}: null}}")
            yield tuple(path), line
        if token in ("[", "{"):
            path.append(-1 if token == "[" else "")
        previous = token


class _TextConstructor(SafeConstructor):
    yaml_constructors: ClassVar = {  # type: ignore[misc]
        None: SafeConstructor.construct_undefined,
        f"{_TAG}null": SafeConstructor.construct_yaml_null,
        f"{_TAG}seq": SafeConstructor.construct_yaml_seq,
        f"{_TAG}map": SafeConstructor.construct_yaml_map,
        **{_TAG + kind: SafeConstructor.construct_yaml_str for kind in ("str", "int", "float", "bool", "timestamp")},
    }


class _Representer(SafeRepresenter):
    def represent_float(self, data: float) -> nodes.ScalarNode:
        """`1.0e-05`, since readers of YAML 1.1 take `1e-05` for text."""
        node: nodes.ScalarNode = super().represent_float(data)
        if "." not in node.value:
            node.value = node.value.replace("e", ".0e")
        return node


_Representer.add_representer(float, _Representer.represent_float)


def _parse_yaml(content: bytes) -> tuple[Any, dict[KeyPath, int]]:
    yaml = YAML(typ="safe")
    yaml.Constructor = _TextConstructor
    try:
        _check_size(yaml.parse(content))
        root = yaml.compose(content)
        lines = _index(_yaml_entries(root, ()))
        return root and yaml.constructor.construct_document(root), lines
    except ReaderError as error:
        raise _LineError(content.count(b"\n", 0, error.position) + 1, _NOT_TEXT) from None
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        so_far = _text(content).split("\n")[:line]
        problem = f"{error.context}, {error.problem}" if error.context else error.problem
        if re.search("[\t\xa0]", "".join(so_far[-2:])):
            problem += f": {_PLAIN_SPACES}"
        raise _LineError(line, f"not valid YAML at {so_far[-1][:60]!r}: {problem}") from None


def _check_size(stream: Iterable[events.Event]) -> None:
    """Stops at a limit before anything is built. Building recurses, and a few aliases can stand for billions."""
    values = 0
    unclosed: list[tuple[str, int]] = []
    anchor_sizes: dict[str, int] = {}
    for event in stream:
        if isinstance(event, events.CollectionStartEvent):
            unclosed.append((event.anchor, values))
            values += 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, values_before = unclosed.pop()
            anchor_sizes[anchor] = values - values_before
        elif isinstance(event, events.ScalarEvent):
            anchor_sizes[event.anchor] = 1 + len(event.value) // 100
            values += anchor_sizes[event.anchor]
        elif isinstance(event, events.AliasEvent):
            values += anchor_sizes.get(event.anchor, 1)
        if len(unclosed) > MAX_DEPTH or values > MAX_VALUES:
            raise _LineError(event.start_mark.line + 1, _TOO_MANY if values > MAX_VALUES else _TOO_DEEP)


def _yaml_entries(node: nodes.Node | None, path: KeyPath) -> Iterator[tuple[KeyPath, int]]:
    """The path and line of each key and list item below `node`."""
    if isinstance(node, nodes.MappingNode):
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, nodes.ScalarNode) or key.tag == f"{_TAG}null":
                raise _LineError(line, "a key must be plain text")
            if key.value.startswith("\xa0"):  # text from a web page, whose indentation YAML takes for letters
                raise _LineError(line, _PLAIN_SPACES)
            yield (*path, key.value), line
            yield from _yaml_entries(value, (*path, key.value))
    elif isinstance(node, nodes.SequenceNode):
        for place, item in enumerate(node.value):
            line = item.start_mark.line + 1
            if item.tag == f"{_TAG}int" and re.fullmatch(r"0\d+", item.value):
                raise _LineError(line, f"the item {item.value:.20} starts with 0. In a list, a comma ends a number")
            yield (*path, place), line
            yield from _yaml_entries(item, (*path, place))
