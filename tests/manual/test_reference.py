"""commands.md and api.md, which docs/reference.py writes."""

import inspect
import re
from importlib import import_module

import griffe
import pytest

from docs import reference

from .commands import COMMANDS, flags_of
from .pages import ROOT, text_of


def entry_for(source):
    with griffe.temporary_visited_module(source, docstring_parser="google") as module:
        return reference.entry("module.thing", module["thing"])


@pytest.mark.parametrize("page", reference.PAGES)
def test_the_stored_page_is_up_to_date(page):
    up_to_date = text_of(ROOT / "docs" / page) == reference.PAGES[page]() + "\n"
    assert up_to_date, f"docs/{page} is stale. Run: python docs/reference.py"


def test_every_command_and_flag_is_described():
    sections = dict(re.findall(r"^## shapes (\w+)\n(.*?)(?=^## |\Z)", reference.commands_page(), re.S | re.M))
    for name, command in COMMANDS.items():
        assert {flag for flag in flags_of(name) if flag.startswith("-")} <= set(re.findall(r"--[\w-]+", sections[name]))
        assert all(parameter.help for parameter in command.params), name
        assert not re.search(r"<\w", sections[name]), name  # no Python type, such as <list[Path]>


def test_every_name_that_a_package_exports_has_a_heading():
    headings = set(re.findall(r"^##+ `?([\w.]+)", reference.api_page(), re.MULTILINE))
    for package in ("shapes_env", "shapes_env.exact", "shapes_agents", "shapes_training", "shapes_training.sweeps"):
        assert {f"{package}.{name}" for name in import_module(package).__all__} <= headings


def test_a_public_name_without_a_docstring_is_refused():
    with pytest.raises(SystemExit, match=r"module\.thing is public, and needs a docstring"):
        entry_for("def thing(): ...")


def test_a_class_shows_its_constructor_and_its_described_members():
    source = '''
        class thing:
            """Is.

            Attributes:
                size: How big.
            """

            def __init__(self, size: int, *, fast: bool = False, **options):
                self.size: int = size
                self.scratch = []

            def grow(self, by=1) -> int:
                """Grows.

                Args:
                    by: How much.
                """

            def _hidden(self):
                """Is private."""
    '''
    expected = """
        ### `module.thing`

        ```py
        thing(size: int, *, fast: bool = False, **options)
        ```

        Is.

        Members:

        - `size: int`: How big.
        - `grow(by = 1) -> int`: Grows.

            - `by`: How much.
    """
    assert entry_for(source) == inspect.cleandoc(expected).rstrip()
