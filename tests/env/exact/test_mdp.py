import re

import gymnasium
import numpy as np
import pytest

from shapes_agents import load
from shapes_env import InputError, UntrainedRulesWarning, exact
from shapes_env.base.tensor_file import read_tensors, write_tensors
from shapes_env.exact import Caps
from shapes_env.game.policies import probes
from shapes_env.migrations import AGENT_VERSION

THREE = {"num_players": 3, "goal": 1, "caps": Caps(3, 3, 0)}


@pytest.fixture(scope="module")
def mdp():
    return exact.mdp(against="trader", goal=2, caps=Caps(5, 6, 0))


def value_iteration(mdp):
    """The best score, and the Q-values."""
    values, players = np.zeros(len(mdp.start)), mdp.rules.num_players
    while True:
        q_values = np.where(mdp.masks, mdp.rewards + (mdp.transitions @ values).reshape(mdp.masks.shape), -np.inf)
        before, values = values, q_values.max(axis=1)
        if np.abs(values - before).max() < 1e-7:
            return mdp.start @ (1 + (players - 1) * values) / players, q_values


@pytest.mark.parametrize(
    ("against", "options"),
    [
        ("greedy", {"goal": 1}),
        ("random", {"goal": 2, "prices": (2, 2, 1), "doubles": "perilous", "caps": Caps(3, 4, 1)}),
        ("random", THREE),
        ("greedy", THREE | {"gift": "random"}),
        pytest.param("trader", {"goal": 3}, marks=pytest.mark.slow),
    ],
)
def test_value_iteration_gives_the_best_responses_score(against, options):
    mdp = exact.mdp(against=against, **options)
    score, q_values = value_iteration(mdp)
    best = 1 / mdp.rules.num_players + exact.exploitability(against, **options).exploitability
    assert score == pytest.approx(best, abs=1e-5)
    assert exact.score(mdp.policy(q_values.argmax(axis=1)), against, **options).score == pytest.approx(best, abs=5e-5)
    assert np.array_equal(mdp.index(mdp.observations), np.arange(len(mdp.start)))


def test_the_matrices_hold_any_policys_bellman_equation(mdp):
    truth = exact.policy_values("random", "trader", gamma=0.9, goal=2, caps=Caps(5, 6, 0)).estimates
    later = (mdp.transitions @ truth.values(mdp.observations)[:, 0]).reshape(mdp.masks.shape)
    np.testing.assert_allclose(mdp.rewards + 0.9 * later, np.nan_to_num(truth.q_values(mdp.observations)), atol=2e-5)
    assert mdp.start.sum() == pytest.approx(1)


def test_a_large_hand_is_capped_and_a_finished_game_is_no_state(mdp):
    assert mdp.observations[mdp.index([[40, 2, 1, 0, 1, 9, 0, 0]])].tolist() == [[5, 2, 1, 0, 1, 6, 0, 0]]
    with pytest.raises(InputError, match="finished game"):
        mdp.index([[0, 0, 2, 0, 0, 0, 0, 0]])


@pytest.mark.parametrize(
    "options", [{}, {"goal": 30}, {"goal": 3, "num_players": 3}, {"goal": 3, "caps": Caps(99, 99, 1)}]
)
def test_a_large_mdp_is_refused_with_its_size_before_anything_is_solved(options, tmp_path, monkeypatch):
    monkeypatch.setenv("SHAPES_CACHE_DIR", str(tmp_path))
    with pytest.raises(InputError, match=r"[\d,]{7,} states and about [\d,]{11,} transitions"):
        exact.mdp(**options)
    assert not any(tmp_path.iterdir())


def test_a_table_of_illegal_actions_or_of_q_values_is_refused(mdp):
    for table, cause in ((np.ones(len(mdp.start)), "cannot exchange"), (mdp.rewards, "sum to 1"), ([0, 0], "shape")):
        with pytest.raises(InputError, match=cause):
            mdp.policy(table)
    with pytest.raises(InputError, match=r"probability 0\.25: mask"):
        mdp.policy(np.full(mdp.masks.shape, 0.25))


@pytest.mark.parametrize("function", [exact.mdp, exact.score, exact.policy_values])
def test_caps_as_a_tuple_are_refused(function):
    with pytest.raises(InputError, match=r"exact\.Caps"):
        function("trader", goal=2, caps=(10, 5, 1))


def test_a_table_is_not_saved_into_a_missing_folder(tmp_path):
    with pytest.raises(InputError, match="no folder"):
        exact.exploitability("greedy", goal=2).best_response.save(tmp_path / "new" / "response.safetensors")


def test_a_position_with_two_winners_has_no_value():
    with pytest.raises(InputError, match="Two hands cannot hold 2 squares"):
        exact.policy_values("trader", "greedy", goal=2).values([[0, 0, 2, 0, 0, 0, 2, 0]])


TABLES = {
    "actions": lambda mdp: mdp.policy(2 * mdp.masks[:, 2]),
    "probabilities": lambda mdp: mdp.policy(mdp.masks / mdp.masks.sum(axis=1, keepdims=True)),
    "response": lambda mdp: exact.exploitability("greedy", goal=2).best_response,
    "response of three": lambda mdp: exact.exploitability("greedy", **THREE).best_response,
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_saved_table_plays_the_same_and_a_damaged_one_is_refused(kind, mdp, tmp_path):
    table, path = TABLES[kind](mdp), tmp_path / "table.safetensors"
    table.save(str(path))
    loaded = load(str(path))
    assert loaded.rules == table.rules
    np.testing.assert_array_equal(loaded(*probes(table.rules)), table(*probes(table.rules)))

    tensors, details = read_tensors(path, "agent", AGENT_VERSION)
    faults = [
        ({"codes": tensors["codes"][1:]}, {}),
        ({"codes": tensors["codes"].astype(np.int16)}, {}),
        (tensors, {"table": "cube"}),
        (tensors, {"grids": details["grids"][1:]}),
        (tensors, {"grids": [grid | {"circles": 10**12} for grid in details["grids"]]}),
        (tensors, {"grids": [grid | {"triangles": [[1.5], []]} for grid in details["grids"]]}),
    ]
    for other_tensors, changes in faults:
        write_tensors(path, "agent", AGENT_VERSION, other_tensors, details | changes)
        with pytest.raises(InputError, match=r"table\.safetensors is damaged: its table"):
            load(path)


def test_a_saved_table_loads_by_name_everywhere(mdp, tmp_path, shapes):
    found = exact.exploitability("greedy", goal=2)
    found.best_response.save(response := tmp_path / "response.safetensors")
    TABLES["actions"](mdp).save(table := tmp_path / "table.safetensors")
    assert exact.score(str(response), "greedy").score == pytest.approx(0.5 + found.exploitability, abs=3e-5)
    assert gymnasium.make("shapes_env:Shapes-v0", opponent=str(table)).unwrapped.rules == mdp.rules
    graded = shapes("grade", table.name, "--against", "trader").stdout
    assert float(re.search(r"Score ([\d.]+)", graded)[1]) == pytest.approx(0.5, abs=1e-5)
    with pytest.warns(UntrainedRulesWarning, match="goal=2"):
        assert exact.score(table, "trader", goal=3).score == pytest.approx(0.5, abs=1e-4)
    with pytest.raises(InputError, match="It takes none"):
        load(f"{table},sample=true")


def test_saving_replaces_no_file_unless_it_is_told_to(mdp, tmp_path):
    table, path = TABLES["actions"](mdp), tmp_path / "table.safetensors"
    path.write_text("mine")
    with pytest.raises(InputError, match="overwrite=True"):
        table.save(path)
    assert path.read_text() == "mine"
    table.save(path, overwrite=True)
    assert load(path).rules == mdp.rules
    with pytest.raises(InputError, match=r"\.safetensors"):
        table.save(tmp_path / "table.zip")
