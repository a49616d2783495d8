"""The table in an agent file, as `TabularPolicy.save` wrote it."""

from pathlib import Path
from typing import Any

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError, whole_number
from shapes_env.rule_options import Rules
from shapes_env.solver.core.grid import MAX_CAP, Grid
from shapes_env.solver.core.mdp import TableOfStates
from shapes_env.solver.core.solution import TabularPolicy
from shapes_env.solver.three.tables import TableOfThree
from shapes_env.solver.two.tables import TableOfTwo

_LAYOUTS: dict[str, type[TabularPolicy]] = {table.layout: table for table in (TableOfStates, TableOfTwo, TableOfThree)}

_MOST_HANDS = 1_000_000


def table_from(path: Path, tensors: dict[str, Array], details: dict[str, Any]) -> TabularPolicy:
    try:
        rules = Rules.of(**details["rules"])
        grids = tuple(_grid(rules, **stored) for stored in details["grids"])
        table = _LAYOUTS[details["table"]](str(path), grids, tensors["codes"])
        sound = len(grids) == rules.num_players and max(grid.size for grid in grids) <= _MOST_HANDS and table.fits()
    except (LookupError, TypeError, ValueError):
        sound = False
    if not sound:
        raise InputError(f"{path} is damaged: its table does not fit its rules and caps.")
    return table


def _grid(rules: Rules, circles: int, triangles: list[list[int]]) -> Grid:
    rows = [[whole_number("triangles", most, 0, MAX_CAP) for most in row] for row in triangles]
    by_octagons = np.reshape(rows, (max(len(rows), 1), rules.goal))
    return Grid(rules, whole_number("circles", circles, 0, MAX_CAP), ()).with_triangles(by_octagons)
