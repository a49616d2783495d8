import re
import runpy
import shlex
import sys
import tomllib

import pytest

from shapes_env.exact.suites import SUITES

from .commands import COMMANDS, flags_of, shrunk
from .pages import ALL_PAGES, BLOCK, PAGES, ROOT, commands_in, commands_on, prose, text_of
from .reader import Reader

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    return tmp_path_factory.mktemp("stock")


@pytest.fixture
def reader(tmp_path, shapes, start_process, stock, monkeypatch):
    first_game = SUITES["house"]()[:1]
    monkeypatch.setitem(SUITES, "house", lambda: first_game)
    return Reader(tmp_path, shapes, start_process, stock)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def mentioned_on(page):
    """The commands in the page's blocks, and those in its sentences, which may be incomplete."""
    in_sentences = re.findall(r"`((?:shapes|make|pip|python) [^`]+)`", prose(page))
    return [*commands_on(page), *map(shlex.split, in_sentences)]


@pytest.mark.parametrize("page", ALL_PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_in_the_repository(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page_in_the_order_of_the_site():
    listed = re.findall(r"\((?:docs/)?([\w-]+\.md)\)", text_of(PAGES[0]).partition("## Manual")[2])
    navigation = re.findall(r"[\w-]+\.md", text_of(ROOT / "mkdocs.yml").partition("\nnav:")[2])
    assert ["index.md", *listed] == navigation
    assert sorted(listed) == sorted(page.name for page in ALL_PAGES[1:])


@each_page
def test_the_flags_targets_extras_and_scripts_that_are_named_exist(page):
    extras = tomllib.loads(text_of(ROOT / "pyproject.toml"))["project"]["optional-dependencies"]
    for words in mentioned_on(page):
        match words:
            case ["shapes", name, *rest] if name.islower() and not name.startswith("-"):
                assert name in COMMANDS, words
                assert {word for word in rest if word.startswith("--")} <= {"--help", *flags_of(name)}, words
            case ["make", target, *_]:
                assert f"\n{target}:" in text_of(ROOT / "Makefile"), words
            case ["pip", *_]:
                assert set(re.findall(r"\w+", " ".join(re.findall(r"\[.*]", words[-1])))) <= set(extras), words
            case ["python", script, *_] if script.endswith(".py"):
                assert (ROOT / script).exists(), words


@each_page
def test_no_command_hides_in_a_block_that_is_not_run(page):
    for language, code in BLOCK.findall(text_of(page)):
        if language not in ("sh", "python", "yaml", "json"):
            assert language in ("text", ""), f"Nothing runs a block of {language}."
            assert not re.search(r"^(\$ )?(shapes|make|pip|python) ", code, re.MULTILINE), code


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(text_of(page))], ids=lambda page: page.name)
def test_the_snippets_and_commands_run(page, reader):
    reader.follow(page)


@pytest.mark.slow
@each_page
def test_the_benchmarks_that_are_named_import_and_take_their_flags(page, monkeypatch, capsys):
    for _, _, module, *rest in (words for words in mentioned_on(page) if words[:2] == ["python", "-m"]):
        if flags := {word for word in rest if word.startswith("--")}:
            monkeypatch.setattr(sys, "argv", [module, "--help"])
            with pytest.raises(SystemExit, match="0"):
                runpy.run_module(module, run_name="__main__")
            assert flags <= set(re.findall(r"--[\w-]+", capsys.readouterr().out))
        else:
            runpy.run_module(module)


def test_bash_works_out_the_commands():
    script = 'for each in a "b c"; do  # two\n  shapes train "$each" \\\n --out runs/x\ndone\n.venv/bin/pytest -q\n'
    assert commands_in(script) == [
        ["shapes", "train", "a", "--out", "runs/x"],
        ["shapes", "train", "b c", "--out", "runs/x"],
        ["pytest", "-q"],
    ]


def test_shrinking_replaces_sizes_and_keeps_the_rest():
    words = shlex.split("shapes evaluate trader --rule gift=next --rule goal=9 --games 1e6 --raw")
    assert shlex.join(shrunk(words)) == "shapes evaluate trader --rule gift=next --raw --games 200 --rule goal=2"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```sh\nunheard-of --flag\n```", "give it a reason in NOT_RUN"),
        ("```sh\ncd somewhere\n```", "give it a reason in NOT_RUN"),
        ("```sh\nshapes evaluate tradr\n```", "Unknown agent"),
        ("```python\nprint(1 + 1)\n```\n\n```text\n3\n```", "is its output"),
    ],
    ids=["unlisted command", "builtin", "failing command", "wrong output"],
)
def test_a_wrong_page_fails(text, complaint, reader, tmp_path):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError, match=complaint):
        reader.follow(tmp_path / "page.md")
