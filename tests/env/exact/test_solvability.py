import pytest

from shapes_env import InputError, Rules, exact
from shapes_env.solver.solving import OptimalPolicy, solvability


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SHAPES_CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    ("rules", "is_quick"),
    [
        (Rules(), True),
        (Rules(goal=20), False),
        (Rules(3, goal=3), True),
        (Rules(3, goal=4), False),
        (Rules(3, goal=2, prices=(3, 2, 3)), False),
    ],
)
def test_neither_asking_nor_naming_optimal_solves_the_game(rules, is_quick, folder):
    assert solvability(rules)[:3] == (None, is_quick, False)
    assert OptimalPolicy(rules).rules == rules
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize(("rules", "reason"), [(Rules(3), "too large"), (Rules(4, goal=1), "two or three players")])
def test_a_table_that_is_too_large_has_no_optimal(rules, reason):
    game = solvability(rules)
    assert reason in game.refusal
    assert not game.is_at_hand
    with pytest.raises(InputError, match=reason):
        OptimalPolicy(rules)


@pytest.mark.parametrize("players", [2, 3])
def test_a_solved_game_is_cached(players):
    assert solvability(exact.solve(num_players=players, goal=1).rules).is_cached
