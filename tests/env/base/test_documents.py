import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapes_env import InputError
from shapes_env.base.documents import parse_document, read_document, yaml_text

YAML = "name: Zoë\nsizes:\n  - 1e6\n  - 2\n"
JSON = '{\n  "name": "Zoë",\n  "sizes": [1e6,\n    2]\n}\n'


@pytest.fixture
def read(tmp_path):
    def read(content, suffix):
        path = tmp_path / f"file.{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_document(path)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", " \t\n"])
@pytest.mark.parametrize(("text", "suffix", "sizes"), [(YAML, "yaml", ["1e6", "2"]), (JSON, "JSON", [1e6, 2])])
def test_a_file_keeps_its_values_and_lines_however_it_is_saved(read, text, suffix, sizes, encoding, line_end):
    document = read(text.replace("\n", line_end).encode(encoding), suffix)
    assert document.data == {"name": "Zoë", "sizes": sizes}
    assert document.where(("Sizes", 1)).endswith("line 4")


@pytest.mark.parametrize(
    "text", [f"---\n{YAML}...\n", f"# a note\n{YAML}", "<<: &base {name: nobody, sizes: [1e6, 2]}\nname: Zoë"]
)
def test_yaml_may_have_markers_comments_and_merges(read, text):
    assert read(text, "yml").data == {"name": "Zoë", "sizes": ["1e6", "2"]}


def test_a_yaml_value_stays_text_unless_it_is_empty(read):
    data = read("{a: no, b: 2024-01-02, c: 2.000, d: runs/*, e: ~, f: 'null', g: }", "yaml").data
    assert data == {"a": "no", "b": "2024-01-02", "c": "2.000", "d": "runs/*", "e": None, "f": "null", "g": None}


@pytest.mark.parametrize(
    "text",
    [
        '/** a * b */ {"a": 3,\n"b": [true]}',
        '{"a": 3// three\n, "b": [true// yes\n]}// end',
        '{"a":/***/3/* "x" \n*/,"b"/**/:[/* it\'s // one */true]/*\n*/}',
        "{a: 3,\n\t'\\u0062':\xa0[true,],}",
    ],
)
def test_json_may_have_comments_bare_keys_and_trailing_commas(read, text):
    document = read(text, "json")
    assert document.data == {"a": 3, "b": [True]}
    assert document.lines == {("a",): 1, ("b",): 2, ("b", 0): 2}


def test_json_strings_keep_what_looks_like_a_comment(read):
    assert read('{"a": "x // y /* z */ \\ud83c\\udfb2"}', "json").data == {"a": "x // y /* z */ 🎲"}


@pytest.mark.parametrize("items", ["8,100", "64,64", "3,3,2", "1,500", "0.5,0.9", "1,0"])
def test_a_comma_in_a_list_separates_items(read, items):
    assert read(f"[{items}]", "yaml").data == items.split(",")
    assert read(f"[{items}]", "json").data == list(map(float, items.split(",")))


def test_written_yaml_keeps_its_order_and_has_floats_that_any_reader_knows():
    text = yaml_text({"z": "Zoë", "a": {"rate": 1e-5, "sizes": [8], "empty": None}})
    assert text == "z: Zoë\na:\n  rate: 1.0e-05\n  sizes:\n  - 8\n  empty: null\n"


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 10))
DEEP_ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        ("yaml", "a: 1\nb: 2\na: 3", "line 3: 'a' is given twice, first on line 1"),
        ("json", '[{"a": 1,\n"b": {"a": 2},\n"a": 3}]', "line 3: 'a' is given twice, first on line 1"),
        ("yaml", "a:\n\tb: 1", "line 2: .*plain spaces, not with tabs"),
        ("yaml", "a:\n\xa0\xa0b: 1", "line 2: .*no-break spaces"),
        ("yaml", "a:\xa01\nb: 1", "line 2: .*no-break spaces"),
        ("yaml", "\n```yaml\na: 1\n```", "line 2: not valid YAML at '```yaml'"),
        ("yaml", "a: 1\nb: [1,024]", "line 2: the item 024 starts with 0"),
        ("yaml", "a: 1\n---\na: 2", "line 2: .*expected a single document"),
        ("yaml", "a: [1\nb: 2", "line 2: not valid YAML"),
        ("yaml", "a: 1\n[b]: 2", "line 2: a key must be plain text"),
        ("yaml", "a: !!python/object/apply:os.getcwd []", "line 1: .*could not determine a constructor"),
        ("json", "```json\n{}\n```", "line 1: not valid JSON at '```json'"),
        ("json", '{"a": 1\n"b": 2\n}', "line 2: not valid JSON"),
        ("json", '{"a": 1,\n"b": 0,5\n}', "line 2: not valid JSON .*0,5"),
        ("json", '/*\n*/\n{"a": 1} /* open', "line 3: .*it ends before every bracket, quote and comment is closed"),
        ("yaml", b"a: 1\nb: caf\xe9\nc: 2", "line 2: this is not UTF-8"),
        ("json", b'{"a": 1,\n"b": "caf\xe9"}', "line 2: this is not UTF-8"),
        ("yaml", "a: 1\x07", "control characters"),
        ("yaml", "a: &a [*a]", "limit of 20 levels"),
        ("yaml", "[" * 30 + "]" * 30, "limit of 20 levels"),
        ("yaml", "[" * 3_000_000, "limit of 20 levels"),
        ("json", "[" * 3_000_000, "limit of 20 levels"),
        ("yaml", DEEP_ALIASES, "limit of 20 levels"),
        ("yaml", BOMB, "limit of 1,000,000 values"),
        ("yaml", f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 2000}]", "line 2: .*limit of 1,000,000 values"),
        ("json", f"[{'0,' * 1_500_000}]", "limit of 1,000,000 values"),
        ("yaml", " " * 5_000_000, "limit of 4,000,000 bytes"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_what_is_ambiguous_or_too_large_is_refused(read, suffix, content, message):
    with pytest.raises(InputError, match=message):
        read(content, suffix)


@given(st.text(" \n\t:-[]{},&*!#'\"|>?%/\\ab01<=~"), st.sampled_from(["text.yaml", "text.json"]))
def test_any_text_gives_data_or_an_input_error(text, name):
    with contextlib.suppress(InputError):
        assert isinstance(parse_document(text.encode(), name).data, dict | list | str | int | float | None)


@given(st.recursive(st.text() | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner)))
def test_every_value_of_a_json_file_has_a_line(data):
    def paths(value, path):
        if isinstance(value, dict | list):
            for key in value if isinstance(value, dict) else range(len(value)):
                yield (*path, key)
                yield from paths(value[key], (*path, key))

    document = parse_document(json.dumps(data, indent=1).encode(), "text.json")
    assert list(document.lines) == list(paths(data, ()))
