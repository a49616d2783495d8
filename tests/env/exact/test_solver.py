import pickle
from functools import cache

import gymnasium
import numpy as np
import pytest

from shapes_env import InputError, Rules, exact, rules
from shapes_env.exact import Caps
from shapes_env.rules import Position
from shapes_env.solver.two import fitting
from shapes_env.solver.two.solution import compute

EMPTY = (0, 0, 0, 0)


def plain_solution(table, circles, triangles, octagons):
    """`{(me, other): {action: win probability}}` for all capped positions that the opening can reach."""
    limits = (circles, triangles, table.goal, octagons)

    @cache
    def capped(hand):
        return tuple(map(min, hand, limits))

    def passed(position):
        other, me = position.hands
        return capped(me), capped(other)

    moves, fresh = {}, [rules.opening(table).hands]
    while fresh:
        hands = fresh.pop()
        if hands in moves or rules.winner(table, Position(hands)) is not None:
            continue
        moves[hands] = {
            action: [
                (passed(after), chance) for after, chance in rules.outcomes(table, Position(hands), action).items()
            ]
            for action in rules.legal_actions(table, Position(hands))
        }
        fresh += [after for outcomes in moves[hands].values() for after, _ in outcomes]

    # Value iteration, with a row for each way that a choice can turn out. Unfinished positions come first.
    choices = [(hands, action) for hands in moves for action in moves[hands]]
    numbers = {hands: number for number, hands in enumerate(moves)}
    rows = [
        (choice, numbers.setdefault(after, len(numbers)), chance)
        for choice, (hands, action) in enumerate(choices)
        for after, chance in moves[hands][action]
    ]
    made, reached, chances = map(np.array, zip(*rows, strict=True))
    firsts = [choice for choice, (_, action) in enumerate(choices) if action == rules.ROLL]
    values = np.array([0.5 if hands in moves else rules.winner(table, Position(hands)) == 0 for hands in numbers])
    change = 1
    while change > 1e-9:
        worths = np.bincount(made, chances * (1 - values[reached]))
        best = np.maximum.reduceat(worths, firsts)
        change, values[: len(moves)] = np.abs(best - values[: len(moves)]).max(), best

    solution = {hands: {} for hands in moves}
    for (hands, action), worth in zip(choices, worths.tolist(), strict=True):
        solution[hands][action] = worth
    return solution


@pytest.mark.parametrize(
    ("options", "caps"),
    [
        ({"goal": 1}, (6, 4, 0)),
        ({"goal": 2}, (4, 5, 0)),
        ({"goal": 2, "shortfall": "whole", "gift": "random"}, (5, 3, 0)),
        ({"goal": 2, "doubles": "perilous", "prices": (2, 2, 1), "octagon_spent": True}, (3, 3, 1)),
        pytest.param({"goal": 4}, (3, 3, 1), marks=pytest.mark.slow),
        pytest.param({"goal": 4, "shortfall": "whole", "octagon_spent": True}, (3, 3, 1), marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_the_solver_matches_a_plain_one(options, caps):
    solution = exact.solve(caps=Caps(*caps), **options).estimates
    expected = plain_solution(Rules(**options), *caps)
    assert len(expected) > 1000
    found = [solution.action_values(me, other) for me, other in expected]
    assert [list(values) for values in found] == [list(values) for values in expected.values()]
    flat = ([value for values in each for value in values.values()] for each in (found, expected.values()))
    np.testing.assert_allclose(*flat, rtol=0, atol=4e-6)
    views = np.array([me + other for me, other in expected], np.float32)
    assert solution.win_probabilities(views) == pytest.approx([max(q.values()) for q in expected.values()], abs=4e-6)
    played = [values[action] for values, action in zip(expected.values(), solution.policy(views, None), strict=True)]
    assert played == pytest.approx([max(values.values()) for values in expected.values()], abs=6e-6)


def test_the_solution_does_not_depend_on_the_number_of_threads():
    table, caps = Rules(goal=4, doubles="perilous", prices=(2, 3, 2)), Caps(13, 12, 1)
    np.testing.assert_equal(tuple(compute(table, caps, 1)), tuple(compute(table, caps, 3)))


@pytest.mark.parametrize("caps", [Caps(3, 3, 0), Caps(5, 9, 0), Caps(9, 4, 0), Caps(9, 9, 0)], ids=str)
def test_the_error_estimate_covers_the_error_of_small_caps(caps):
    true, rough = exact.solve(goal=4), exact.solve(goal=4, caps=caps)
    error = abs(rough.first_player_win_probability - true.first_player_win_probability)
    assert true.error_estimate < error < rough.error_estimate


def test_among_equals_optimal_exchanges_triangles_in_lost_and_won_games_alike():
    solution = exact.solve(goal=4)
    lost = (3, 3, 0, 0), (0, 3, 3, 0)
    assert solution.action_values(*lost) == pytest.approx({0: 0, 1: 0, 2: 0}, abs=1e-6)
    assert solution.policy(np.array([lost[0] + lost[1], lost[1] + lost[0]]), None).tolist() == [2, 2]


def test_hands_beyond_the_caps_get_legal_and_sensible_answers():
    solution = exact.solve(goal=4).estimates
    assert solution.action_values((900, 300, 3, 7), EMPTY).keys() == {0, 1, 2, 3}
    assert solution.win_probability((900, 300, 3, 7), EMPTY) == 1
    assert solution.win_probability((900, 0, 0, 0), EMPTY) > solution.first_player_win_probability
    assert solution.policy(np.array([[255, 255, 3, 7, 0, 3, 3, 0]]), None).tolist() == [2]


def test_any_number_of_triangles_is_exact():
    solution, wide = exact.solve(goal=3), exact.solve(goal=3, caps=Caps(60, 40, 1))
    assert solution.action_values((0, 9, 0, 0), EMPTY)[2] > 0.95
    assert solution.action_values((0, 40, 0, 0), EMPTY)[0] > solution.action_values((0, 9, 0, 0), EMPTY)[0]
    drawn = np.random.default_rng(0).integers(0, [8, 41, 3, 2] * 2, (2000, 8))
    assert solution.is_exact(drawn).all()
    assert solution.win_probabilities(drawn) == pytest.approx(wide.win_probabilities(drawn), abs=1e-5)


@pytest.mark.parametrize("caps", [Caps(4, 9, 1), Caps(24, 4, 1), Caps(8, 9, 0)], ids=str)
def test_is_exact_accepts_right_values_and_no_wrong_ones(caps):
    true, rough = exact.solve(goal=3), exact.solve(goal=3, caps=caps)
    drawn = np.random.default_rng(0).integers(0, [20, 12, 3, 2] * 2, (5000, 8))
    errors = np.abs(rough.estimates.win_probabilities(drawn) - true.win_probabilities(drawn))
    accepted = rough.is_exact(drawn)
    assert accepted.mean() > 0.1
    assert errors[accepted].max() < 5e-4 < errors.max()


def test_a_value_is_right_or_nan_unless_estimates_are_asked_for():
    true, rough = exact.solve(goal=3), exact.solve(goal=3, caps=Caps(4, 9, 1))
    drawn = np.random.default_rng(0).integers(0, [20, 12, 3, 2] * 2, (5000, 8))
    for method, within in (("win_probabilities", 5e-4), ("values", 1e-3), ("action_win_probabilities", 5e-4)):
        right, given, estimated = (getattr(each, method)(drawn) for each in (true, rough, rough.estimates))
        assert np.nanmax(np.abs(given - right)) < within < np.nanmax(np.abs(estimated - right))
        assert np.array_equal(np.isnan(estimated), np.isnan(right))
    assert np.array_equal(np.isnan(rough.win_probabilities(drawn)), ~rough.is_exact(drawn))
    assert np.array_equal(np.isnan(rough.action_win_probabilities(drawn)).all(axis=1), ~rough.actions_are_exact(drawn))

    me, other = drawn[~rough.is_exact(drawn) & ~rough.actions_are_exact(drawn)][0].reshape(2, 4)
    assert np.isnan([rough.win_probability(me, other), *rough.action_values(me, other).values()]).all()
    assert rough.action_values(me, other).keys() == true.action_values(me, other).keys()
    copied = pickle.loads(pickle.dumps(rough.estimates))
    assert copied.win_probability(me, other) == rough.estimates.win_probability(me, other)


def test_a_large_solve_tells_its_size_before_any_work(monkeypatch, capsys):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(fitting, "iterate", interrupt)
    monkeypatch.setattr(fitting, "require_memory", lambda rules, needed: None)
    with pytest.raises(KeyboardInterrupt):
        exact.solve(goal=12, prices=[6, 6, 6], doubles=["lose_squares"] * 6)
    assert "576 million positions, in 3.2 GB" in capsys.readouterr().err


def test_a_finished_game_is_worth_its_result():
    solution = exact.solve(goal=2)
    assert solution.win_probability((0, 0, 2, 0), EMPTY) == 1
    assert solution.win_probability(EMPTY, (0, 0, 2, 0)) == 0
    assert solution.action_values(EMPTY, (0, 0, 2, 0)) == {}


@pytest.mark.parametrize(
    ("hand", "message"), [((0, 0, 0), "A hand is"), (3, "A hand is"), ((0, -1, 0, 0), "triangles")]
)
def test_an_impossible_hand_is_refused(hand, message):
    with pytest.raises(InputError, match=message):
        exact.solve(goal=2).win_probability(hand, EMPTY)


@pytest.mark.parametrize("count", [-1, np.nan])
def test_a_batch_that_holds_no_counts_is_refused(count):
    with pytest.raises(InputError, match="plain counts"):
        exact.solve(goal=2).action_win_probabilities(np.array([[count, 40, 0, 0, 0, 0, 0, 0]]))


def test_counts_beyond_an_observations_are_taken_as_its_largest():
    huge, largest = exact.solve(goal=2).action_win_probabilities(
        [[9e9, 900, 0, 0, 0, 2, 1, 0], [255, 255, 0, 0, 0, 2, 1, 0]]
    )
    np.testing.assert_array_equal(huge, largest)


def test_a_goal_too_large_for_the_memory_is_refused_with_what_it_needs():
    with pytest.raises(InputError, match=r"goal=30 needs \d\d\d\.\d GB"):
        exact.solve(goal=30, caps=Caps(100, 63, 1))


@pytest.mark.parametrize("call", [exact.solve, lambda **options: exact.grade("trader", **options)])
@pytest.mark.parametrize(("players", "reason"), [(3, "goal=9 the game is too large"), (4, "two or three players")])
def test_a_table_too_large_for_exact_results_is_refused(call, players, reason):
    with pytest.raises(InputError, match=f"{reason}.*shapes exploit"):
        call(num_players=players)


def test_optimal_is_an_opponent_whose_copies_share_the_solution():
    env = gymnasium.make("shapes_env:Shapes-v0", opponent="optimal", goal=4, seat=1)
    env.reset(options={"hands": [(0, 3, 3, 0), (0, 3, 3, 0)]})
    copied = pickle.dumps(env)
    assert len(copied) < 20_000
    assert pickle.loads(copied).step(0)[1] == -1
