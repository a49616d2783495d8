"""The site that `make docs` builds."""

import re
import shutil
import subprocess
import sys

import pytest

from .pages import ROOT, text_of

pytestmark = pytest.mark.slow


def build(root, site):
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", site]
    return subprocess.run(command, cwd=root, capture_output=True, text=True)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Each page's HTML, by its name."""
    folder = tmp_path_factory.mktemp("site")
    result = build(ROOT, folder)
    assert result.returncode == 0, result.stderr
    return {path.relative_to(folder).as_posix(): text_of(path) for path in folder.rglob("*.html")}


def test_the_site_has_the_readme_the_changelog_and_the_source_that_pages_link_to(site):
    assert {"index.html", "CHANGELOG.html", "source/shapes_env/rules.py.html"} <= set(site)


def test_the_site_loads_nothing_from_another_host(site):
    loaded = {url for html in site.values() for url in re.findall(r'<(?!a )\w+ [^>]*?(?:src|href)="([^"]*)"', html)}
    assert any(url.endswith(".js") for url in loaded)
    assert [url for url in loaded if "//" in url] == []


def test_a_broken_link_or_anchor_fails_the_build(tmp_path):
    """With the site's own settings, on a manual of one page."""
    for name in ("docs/site_hooks.py", "docs/site.css", "shapes_app/web/static/icon.svg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / "mkdocs.yml").write_text(text_of(ROOT / "mkdocs.yml").partition("\nnav:")[0])
    (tmp_path / "README.md").write_text("# Home\n")
    (tmp_path / "CHANGELOG.md").write_text("# Changelog\n")
    (tmp_path / "docs/page.md").write_text(
        "[a](gone.md) [b](../README.md#gone) [c](../examples/gone.py) [d](../README.md#home) [e](../CHANGELOG.md)"
    )
    result = build(tmp_path, tmp_path / "site")
    assert result.returncode != 0
    assert "Aborted with 3 warnings in strict mode" in result.stdout + result.stderr
