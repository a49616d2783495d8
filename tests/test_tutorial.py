import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

DOCS = Path(__file__).parents[1] / "docs"
SCRIPT = DOCS / "run_tutorial.py"


def notebook_in(folder):
    return nbformat.read(folder / "tutorial.ipynb", as_version=4)


def code_cells(folder):
    return [cell for cell in notebook_in(folder).cells if cell.cell_type == "code"]


def kinds_of_output(folder):
    return [[sorted(each.get("data", ["text"])) for each in cell.outputs] for cell in code_cells(folder)]


def test_the_page_and_its_pictures_are_those_of_the_notebook():
    made = runpy.run_path(str(SCRIPT))["page_files"](notebook_in(DOCS))
    files = [DOCS / "tutorial.md", *(DOCS / "tutorial_files").iterdir()]
    stored = {path.relative_to(DOCS).as_posix(): path.read_bytes() for path in files}
    assert stored == made, "Run python docs/run_tutorial.py"


def test_the_stored_notebook_was_run_from_top_to_bottom_and_describes_its_pictures():
    cells = code_cells(DOCS)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    for cell in cells:
        assert ("alt" in cell.metadata) == any("image/png" in each.get("data", {}) for each in cell.outputs)


@pytest.mark.slow
def test_the_notebook_runs_and_shows_what_its_prose_says(tmp_path):
    command = [sys.executable, SCRIPT, "--out", tmp_path]
    cold = os.environ | {"SHAPES_CACHE_DIR": str(tmp_path / "cache")}
    result = subprocess.run(command, cwd=tmp_path, env=cold, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Warning:" not in result.stderr
    assert kinds_of_output(tmp_path) == kinds_of_output(DOCS)

    page = (tmp_path / "tutorial.md").read_text("utf-8")
    assert "Exchange circles: 1.000" in page
    written = float(re.search(r"exploitability</td><td[^>]*>([\d.]+)", page)[1])
    mended = float(re.search(r"Exploitability ([\d.]+)", page)[1])
    curves = re.findall(r"```text\n((?:.* steps: exploitability .*\n)+)", page)
    q_learning, ppo = (float(curve.split()[-1]) for curve in curves)
    assert ppo < q_learning < mended < written
