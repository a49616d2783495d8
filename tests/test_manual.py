import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page, language):
    return [code for kind, code in BLOCK.findall(page.read_text(encoding="utf-8")) if kind == language]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", BLOCK.sub("", page.read_text(encoding="utf-8"))):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_shown_use_flags_that_exist(page):
    import typer.main

    from shapes_app.cli import app

    commands = typer.main.get_command(app).commands
    for name, rest in re.findall(r"^(?:\S*/)?shapes (\w+)([^#\n]*)", "".join(blocks(page, "sh")), re.MULTILINE):
        flags = {flag for parameter in commands[name].params for flag in parameter.opts}
        assert set(re.findall(r"--[\w-]+", rest)) <= flags


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_the_snippets_run(page, tmp_path):
    """A page's snippets run in order, as one script. A block that starts with a file's name is saved as that file."""
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    script, files = [], {}
    for language in ("python", "yaml"):
        for code in blocks(page, language):
            if named := re.match(r"# (\S+\.(py|yaml))\n", code):
                files[named[1]] = code
            elif language == "python":
                script.append(code)
    for name, code in files.items():
        (tmp_path / name).write_text(code, encoding="utf-8")
        if "extends:" in code:
            script.append(f"import shapes_training\nshapes_training.train({name!r}, overrides={{'total_steps': 1}})")
    result = subprocess.run([sys.executable, "-c", "\n".join(script)], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
