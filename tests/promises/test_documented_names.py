"""What the manual shows changes only on purpose, and with a line in the changelog."""

import difflib

import numpy as np
import pytest

import shapes_agents
import shapes_env

from .documented_names import SNAPSHOT, parameters, snapshot

ADVICE = (
    "The documented names have changed. If you mean that, run `python tests/promises/documented_names.py`, and edit "
    "CHANGELOG.md in the same commit: say what changed for users, and for each break the step to take."
)


def test_the_documented_names_are_those_of_the_snapshot():
    stored, current = SNAPSHOT.read_text(encoding="utf-8").splitlines(), snapshot().splitlines()
    changes = list(difflib.unified_diff(stored, current, SNAPSHOT.name, "now", n=0, lineterm=""))
    if changes:
        pytest.fail("\n".join([ADVICE, *changes]), pytrace=False)


def test_a_signature_keeps_its_order_kinds_and_defaults_and_loses_its_types():
    signature = "play(agent: Spec, games: int = 10, *, seed: int | None = None, **rules: Any) -> Match"
    assert parameters(signature) == "(agent, games=10, *, seed=None, **rules)"


@pytest.mark.parametrize(
    "name",
    [
        "random",
        "roller",
        "trader",
        "greedy",
        "hoarder",
        "optimal",
        "heuristic,triangles=3,circles=6,squares=0,endgame=2",
        "lookahead,depth=2",
        "pretrained,sample=false",
    ],
)
def test_each_named_agent_takes_its_settings_and_rolls_with_an_empty_hand(name):
    games = shapes_env.Batch(4, goal=2)
    played = shapes_agents.load(name, goal=2)(games.observations, games.masks)
    actions = played.argmax(axis=1) if played.ndim == 2 else played
    assert np.array_equal(actions, [shapes_env.rules.ROLL] * 4)
