"""The files that releases stored, and the results that each gave then.

A fixture is never made again or edited: a new version of a format gets a fixture of its own.
"""

import json
import shutil
from pathlib import Path

import numpy as np

FIXTURES = Path(__file__).parents[1] / "fixtures"


def copy_of(folder, tmp_path):
    return shutil.copytree(FIXTURES / folder, tmp_path / folder)


def expected_in(folder):
    return json.loads((FIXTURES / folder / "expected.json").read_text())


def positions(expected):
    return np.array(expected["observations"], np.float32), np.array(expected["masks"], np.int8)
