import json
import pickle
import runpy
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest

from shapes_agents import load
from shapes_agents.value_functions import judge_for
from shapes_app.web.lobby import Roster
from shapes_env import InputError, Rules, exact
from shapes_env.exact import Caps
from shapes_env.game.encoding import hands_of
from shapes_env.rules import CIRCLE, SQUARE, Position, Shape
from shapes_env.solver.core import machine as memory
from shapes_env.solver.core import store
from shapes_env.solver.three import equilibrium
from shapes_training import evaluate

plain_by_seat = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "plain_three.py"))["plain_by_seat"]

EMPTY = (0, 0, 0, 0)
TO_NEXT, TO_LAST = 4, 5
LOW = Caps(3, 3, 0)
SHORTEST = {"num_players": 3, "goal": 1}
SHORT = {"num_players": 3, "goal": 2}


def moody(observations, masks):
    """Its probabilities depend on every hand, and differently on each."""
    counts = observations @ np.arange(1, observations.shape[1] + 1)
    odds = masks * (1 + (counts[:, None] + np.arange(masks.shape[1])) % 3)
    return odds / odds.sum(axis=1, keepdims=True)


def fickle(observations, masks):
    return moody(observations, masks).argmax(axis=1)


def gives_the_other_way(observations, masks):
    actions = exact.solve(**SHORTEST).policy(observations, masks)
    return np.where(actions >= TO_NEXT, TO_NEXT + TO_LAST - actions, actions)


@cache
def graded(policy, goal=1):
    return exact.grade(policy, num_players=3, goal=goal)


@pytest.mark.parametrize(
    "options",
    [
        {"goal": 1},
        {"goal": 1, "gift": "next", "prices": (1, 2, 3)},
        {"goal": 1, "gift": "random", "doubles": ["give_triangle"] * 4 + ["nothing", "lose_squares"]},
        pytest.param({"goal": 2, "prices": (2, 2, 1), "octagon_spent": True}, marks=pytest.mark.slow),
    ],
)
def test_scores_and_best_responses_are_those_of_a_plain_solver(options):
    rules, caps = Rules(num_players=3, **options), Caps(3, 3, options["goal"] - 1)
    plain = partial(plain_by_seat, rules, caps, tolerance=1e-6)
    score = exact.score(moody, fickle, caps=caps, **rules.as_dict())
    assert score.by_seat == pytest.approx(plain([moody, fickle, fickle]), abs=1e-5)
    found = exact.exploitability(moody, caps=caps, **rules.as_dict())
    assert found.exploitability == pytest.approx(np.mean(plain([None, moody, moody])) - 1 / 3, abs=1e-5)


def test_an_exact_score_lies_within_the_intervals_of_a_match():
    score = exact.score("random", "hoarder", **SHORTEST)
    match = evaluate("random", "hoarder", 30_000, **SHORTEST)
    assert match.luck_adjusted_by == "equilibrium"
    assert match.raw_interval[0] < score.score < match.raw_interval[1]
    assert match.interval[0] < score.score < match.interval[1]
    assert np.ptp(match.interval) < np.ptp(match.raw_interval) / 2


def test_the_error_estimate_covers_what_low_caps_cost():
    def counts_circles(observations, masks):
        """It only plays well while some hand is beyond the low cap."""
        trades = hands_of(observations)[:, :, CIRCLE].max(axis=1) > LOW.circles
        return np.where(masks[:, 0], 2 * masks[:, 2] * trades, TO_NEXT)

    rough, fine = (exact.score(counts_circles, "trader", caps=caps, **SHORTEST) for caps in (LOW, None))
    assert fine.error_estimate < 1e-5
    assert 1e-3 < abs(rough.score - fine.score) < rough.error_estimate < 10 * abs(rough.score - fine.score)


def test_caps_rise_for_a_policy_that_needs_it():
    def hoards(observations, masks):
        return np.where(masks[:, 0], 2 * (observations[:, 1] >= 5), TO_NEXT)

    found, wide = (exact.score(hoards, "roller", caps=caps, **SHORTEST) for caps in (None, Caps(8, 8, 0)))
    assert found.error_estimate < 1e-4
    assert found.score == pytest.approx(wide.score, abs=1e-4)
    assert found.score > 1 / 3 + 1e-3  # with the usual four triangles at most, it would be a third roller


def test_optimal_takes_an_even_share_and_cannot_be_exploited():
    solved, grade = exact.solve(**SHORTEST), graded("optimal")
    assert sum(solved.by_seat) == pytest.approx(1, abs=1e-6)
    assert grade.score_vs_optimal == pytest.approx(1 / 3, abs=1e-6)
    assert grade.exploitability == pytest.approx(solved.exploitability, abs=1e-6)
    assert grade.losses.total == pytest.approx(solved.exploitability, abs=1e-6)
    plain = plain_by_seat(solved.rules, Caps(5, 3, 0), [None, solved.policy, solved.policy], 1e-6)
    assert plain == pytest.approx(solved.by_seat, abs=1e-4)


def test_two_who_act_together_hold_optimal_below_an_even_share():
    solved = exact.solve(**SHORTEST)

    def giving(gift):
        return lambda observations, masks: np.where(masks[:, gift], gift, solved.policy(observations, masks))

    lineup = [solved.policy, giving(TO_NEXT), giving(TO_LAST)]
    assert np.mean(plain_by_seat(solved.rules, LOW, lineup, 1e-6)) < 1 / 3 - 1e-4


def test_the_best_response_can_be_played_and_takes_what_the_grade_says():
    grade = graded("random")
    assert grade.exploitability > 0.01
    taken = exact.score(grade.best_response, "random").score - 1 / 3
    assert taken == pytest.approx(grade.exploitability, abs=1e-5)


@pytest.mark.parametrize("policy", ["random", "greedy"])
def test_the_losses_add_up_to_the_whole(policy):
    grade = graded(policy)
    for total in (grade.losses.total, sum(grade.losses.by_kind.values()), sum(grade.losses.by_stage)):
        assert total == pytest.approx(1 / 3 - grade.score_vs_optimal, abs=5e-6)


@pytest.mark.slow
def test_the_losses_add_up_for_a_policy_with_octagons_that_optimal_never_buys():
    options = SHORT | {"prices": (1, 2, 1), "doubles": "perilous"}
    grade = exact.grade("random", **options)
    assert exact.solve(**options).caps.octagons == 0
    assert grade.losses.total == pytest.approx(1 / 3 - grade.score_vs_optimal, abs=2e-5)


def test_an_endless_game_counts_as_an_even_share():
    def stalls(observations, masks):
        """It spends every square on an octagon, and no double can bring it a second."""
        return 3 * masks[:, 3]

    options = SHORT | {"prices": (3, 2, 1), "doubles": ["nothing"] * 6, "caps": LOW}
    assert exact.score(stalls, stalls, **options | {"gift": "next"}).by_seat == (1 / 3,) * 3


def test_gifts_to_the_wrong_player_are_losses():
    grade = graded(gives_the_other_way)
    assert grade.losses.by_kind == pytest.approx({"give to the wrong player": 1 / 3 - grade.score_vs_optimal}, abs=5e-6)
    worst = grade.losses.costliest[0]
    position = Position((worst.me, worst.other, worst.last), gift=worst.gift)
    chances = judge_for(Rules(**SHORTEST)).action_win_probabilities([position])[0, :, 0]
    assert chances[worst.best] - chances[worst.played] == pytest.approx(worst.cost, abs=1e-6)


def test_results_do_not_depend_on_the_number_of_threads(monkeypatch):
    monkeypatch.setattr(memory, "_POSITIONS_WORTH_A_THREAD", 1)
    one, three = (equilibrium.compute(Rules(**SHORTEST), LOW, threads) for threads in (1, 3))
    assert one.details == three.details
    assert all(np.array_equal(one.arrays[name], three.arrays[name]) for name in one.arrays)
    one, three = (exact.grade("random", threads=threads, **SHORTEST) for threads in (1, 3))
    assert (one.score_vs_optimal, one.exploitability) == (three.score_vs_optimal, three.exploitability)
    assert one.losses == three.losses


def test_an_earlier_answer_is_a_start_under_the_same_rules_only():
    earlier = exact.exploitability("roller", **SHORTEST)
    found = exact.exploitability("random", start=earlier, **SHORTEST)
    assert found.exploitability == pytest.approx(graded("random").exploitability, abs=5e-6)
    with pytest.raises(InputError, match="differs in num_players"):
        exact.exploitability("random", start=earlier, goal=1)


def test_a_policy_that_hides_random_gifts_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="different answers"):
        exact.score(lambda _, masks: masks[:, TO_NEXT] * rng.integers(TO_NEXT, TO_LAST + 1, len(masks)), **SHORTEST)


def test_the_equilibrium_answers_for_any_position():
    solved = pickle.loads(pickle.dumps(exact.solve(**SHORTEST)))
    assert solved.win_probability(EMPTY, EMPTY, EMPTY) == pytest.approx(solved.first_player_win_probability)
    assert solved.estimates.action_values((200, 3, 0, 0), EMPTY, EMPTY)[2] == 1
    assert np.isnan(solved.win_probability((200, 0, 0, 0), EMPTY, EMPTY))
    assert solved.win_probability(EMPTY, EMPTY, (0, 0, 1, 0)) == 0
    assert solved.action_values(EMPTY, EMPTY, (0, 0, 1, 0)) == {}
    observations = np.zeros((2, 15))
    hands_of(observations)[1, 2, CIRCLE] = solved.caps.circles + 1
    assert solved.is_exact(observations).tolist() == [True, False]
    with pytest.raises(InputError, match=r"shape \(n, 15\)"):
        solved.values(np.zeros((1, 8)))


@pytest.mark.slow
def test_a_hint_does_not_give_away_the_winning_square():
    judge, one_square = judge_for(Rules(**SHORT)), (0, 0, 1, 0)
    position = Position((EMPTY, one_square, one_square), to_move=1, gift=Shape(SQUARE))
    chances = judge.action_win_probabilities([position])[0]
    assert (judge.source, judge.actions_are_exact([position])[0]) == ("equilibrium", True)
    assert chances[TO_NEXT].tolist() == [0, 0, 1]
    assert chances[TO_LAST].sum() == pytest.approx(1, abs=1e-5)
    assert judge.win_probabilities([position])[0] == pytest.approx(chances[TO_LAST])


def test_a_match_solves_nothing_unasked_and_says_which_values_it_used(tmp_path, monkeypatch):
    monkeypatch.setenv("SHAPES_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(store, "_opened", {})
    house = SHORTEST | {"prices": (3, 2, 3)}
    assert evaluate("trader", "greedy", 300, **house).luck_adjusted_by == "critic"
    assert evaluate("trader", "greedy", 300, num_players=3, goal=3).luck_adjusted_by == "critic"
    with pytest.raises(InputError, match="optimal needs a goal up to 3"):
        Roster().policy("optimal", Rules(**house))
    assert list(tmp_path.iterdir()) == []
    assert evaluate("trader", "optimal", 300, **house).luck_adjusted_by == "equilibrium"
    assert evaluate("trader", "greedy", 300, **house).luck_adjusted_by == "equilibrium"
    assert Roster().policy("optimal", Rules(**house)) == load("optimal", **house)


def test_the_commands_take_three_players(shapes):
    table = "--players", 3, "--rule", "goal=1"
    solved = json.loads(shapes("solve", *table, "--json").stdout)
    assert solved["by_seat"] == list(exact.solve(**SHORTEST).by_seat)
    assert "one of several" in shapes("solve", *table).stdout
    assert "triangle to last" in shapes("grade", "trader", *table).stdout
    assert "Moving third" in shapes("grade", "trader", "--against", "roller", *table).stdout
    assert "two players" in shapes("grade", "trader", "--quick", *table, status=2).stderr


@pytest.mark.slow
def test_the_known_values_at_goal_3():
    table = {"num_players": 3, "goal": 3}
    assert exact.score("trader", "trader", **table).by_seat == pytest.approx((0.378, 0.332, 0.290), abs=5e-4)
    assert exact.exploitability("trader", **table).exploitability == pytest.approx(0.01175, abs=2e-5)
    solved = exact.solve(**table)
    assert solved.exploitability + solved.error_estimate < 1e-4
