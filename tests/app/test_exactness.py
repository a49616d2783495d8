"""Hints, the explorer and reviews say "exact" only where a cap does not matter, and a review's totals add up."""

import re

import numpy as np
import pytest

from shapes_agents.value_functions import judge_for
from shapes_app.terminal_game import TerminalGame
from shapes_app.terminal_review import show_review
from shapes_app.web import views
from shapes_env import Rules, exact
from shapes_env.agents.loading import load_for
from shapes_env.game.state import Move
from shapes_env.records.record import Record, RecordedGame, record_games
from shapes_env.records.review import Judge, review_game
from shapes_env.rules import EXCHANGE_TRIANGLES, ROLL, Position, Throw
from shapes_env.solver.core import machine as memory

EMPTY = (0, 0, 0, 0)
NOTHING = 4, 4
"""For a player without circles."""


@pytest.fixture(params=["short", pytest.param("standard", marks=pytest.mark.slow)])
def judge(request):
    """A short game has no use for many circles, so there the cap on them is lowered until it matters."""
    return Judge.of(exact.solve(goal=3, caps=exact.Caps(6, 9, 1)) if request.param == "short" else exact.solve())


def game(goal, moves):
    """The first player makes these throws or exchanges, and the second earns nothing."""
    record = Record(Rules(goal=goal), ("Ada", "Bo"))
    for move in [each for own in moves for each in (own, NOTHING)][:-1]:
        played = Move(record.position, *((ROLL, Throw(move)) if isinstance(move, tuple) else (move, None)))
        record = Record(record.rules, record.players, (*record.moves, played))
    return record


def reviewed(record, judge, capsys):
    """The review and its text, once its totals are known to add up in both."""
    review = review_game(record, judge)
    show_review(record, review)
    text = capsys.readouterr().out
    totals = text.partition("The totals.")[2].partition("The number of errors.")[0]
    columns = np.array(re.findall(r"[-+]?\d+\.\d\d", totals), float).reshape(-1, len(record.players)).T
    for seat, (player, (start, *changes, result)) in enumerate(zip(review.players, columns, strict=True)):
        total = player.start + player.luck - player.cost + player.others_cost + player.others_ties + player.residual
        assert total == pytest.approx(float(record.winner == seat), abs=1e-6)
        assert len(changes) >= 4
        assert start + sum(changes) == pytest.approx(result, abs=1e-9) == 100 * (record.winner == seat)
    return review, text


def explored(judge, me):
    rules = judge.solution.rules
    return views.explorer_view(rules, Position((me, EMPTY)), load_for("trader", rules), judge)


def test_27_triangles_against_an_empty_hand_are_a_certain_win(judge):
    view = explored(judge, (0, 27, 0, 0))
    assert (view["exact"], view["best"]) == (True, EXCHANGE_TRIANGLES)
    assert view["choices"][-1]["chance"] == pytest.approx(1, abs=1e-6)


def test_a_certain_win_is_exact_though_the_value_of_throwing_it_away_is_not(judge):
    last = judge.solution.rules.goal - 1
    position = Position(((40, 3, last, 0), (0, 0, last - 1, 0)))
    assert (judge.is_exact([position])[0], judge.actions_are_exact([position])[0]) == (True, False)


def test_a_game_with_25_saved_triangles_adds_up_with_no_error_of_the_judge(judge, capsys):
    goal = judge.solution.rules.goal
    record = game(goal, [(4, 5)] * 12 + [(4, 6)] + [EXCHANGE_TRIANGLES] * (goal - 1))
    assert max(position.hands[0][1] for position in record.positions) == 25
    review, text = reviewed(record, judge_for(record.rules), capsys)
    assert (review.exact, review.source) == (True, "solution")
    assert abs(review.players[0].residual) < 5e-5
    assert ("They are exact." in text, "judge's error" in text, "~" in text) == (True, False, False)


def test_a_game_with_40_circles_adds_up_and_is_not_exact_while_they_are_held(judge, capsys):
    goal = judge.solution.rules.goal
    record = game(goal, [(1, 2)] * 20 + [(4, 5)] * goal + [(4, 4)] + [(4, 6)] * goal)
    review, text = reviewed(record, judge, capsys)
    assert (review.exact, review.source) == (False, "solution")
    assert [review.moves[turn].exact for turn in (40, -1)] == [False, True]
    assert [review.exact_positions[turn] for turn in (40, -2)] == [False, True]
    assert abs(review.players[0].residual) > 1e-4
    assert ("are exact" in text, "judge's error" in text, "~" in text) == (False, True, True)
    assert not explored(judge, (40, 0, 0, 0))["exact"]


def test_a_critics_review_adds_up_too(capsys):
    rules = Rules(4, goal=3)
    (record,) = record_games(rules, [load_for("random", rules)] * 4, ["a", "b", "c", "d"], 1, seed=1)
    review, _ = reviewed(record, judge_for(rules), capsys)
    assert (review.source, any(review.exact_positions)) == ("critic", False)
    assert max(abs(player.residual) for player in review.players) > 1e-3


def test_a_hint_in_the_terminal_says_which_it_is(judge, capsys):
    terminal = TerminalGame(RecordedGame(judge.solution.rules, ["a", "b"], 0), [None, None])
    terminal._judge = judge
    for hand, words in [((0, 27, 0, 0), "with perfect play"), ((40, 0, 0, 0), "as an estimate, since a hand")]:
        terminal._hint(Position((hand, EMPTY)))
        assert words in capsys.readouterr().out


def test_a_solve_that_is_refused_leaves_the_critic_to_judge(tmp_path, monkeypatch):
    monkeypatch.setenv("SHAPES_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(memory, "_free_memory", lambda: 0)
    with pytest.warns(UserWarning, match="estimates stand in.*GB of memory"):
        assert judge_for(Rules(goal=2)).source == "critic"
