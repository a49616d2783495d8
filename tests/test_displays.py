"""What a notebook and `print` show. The notebook's side goes through IPython's own formatter."""

import io
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter
from PIL import Image, ImageColor

import shapes_env
from shapes_env import exact
from shapes_env.rendering.palette import GOLD, OF_SHAPE
from shapes_env.rules import CIRCLE, EXCHANGE_CIRCLES, GIVE, ROLL, SQUARE, Position, Shape
from shapes_env.solver.core.mistakes import points
from shapes_training import evaluate, tournament

RECORD = Path(__file__).parent / "fixtures" / "game-v1.json"
NAME = '<img src=x> & "[red]$a$\x1b'
SHOWN_NAME = '<img src=x> & "[red]$a$\\x1b'
MISTAKE = exact.Mistake((4, 2, 2, 0), (0, 1, 1, 2), ROLL, EXCHANGE_CIRCLES, 0.0152, 0.004, 0.0000608)


class Shown(HTMLParser):
    def __init__(self, value):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(DisplayFormatter().format(value)[0]["text/html"])

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.text += " " * (tag in ("td", "th"))

    def handle_data(self, data):
        self.text += data


def picture(value):
    return np.array(Image.open(io.BytesIO(DisplayFormatter().format(value)[0]["image/png"])))


def pixels(image, colour):
    return (image == ImageColor.getrgb(colour)).all(axis=2).sum()


def both(value):
    """The printed text and the notebook's, each with single spaces."""
    return [" ".join(text.split()) for text in (str(value), Shown(value).text)]


def named(observations, masks):
    return np.full(len(masks), ROLL)


named.__name__ = NAME


@pytest.mark.parametrize("shape", Shape)
def test_a_position_shows_each_card(shape):
    def area(count):
        hand = tuple(count * (each == shape) for each in Shape)
        return pixels(picture(Position((hand, (0, 0, 0, 0)))), OF_SHAPE[shape])

    assert area(0) == 0
    assert area(4) == 4 * area(1) > 0


def test_a_position_marks_its_mover_and_has_room_for_six_hoards():
    for mover in range(2):
        halves = np.array_split(picture(Position(((0, 0, 0, 0),) * 2, mover)), 2, axis=1)
        assert [pixels(half, GOLD) > 0 for half in halves] == [mover == 0, mover == 1]
    hoards = Position(((300, 40, 29, 3),) * 6, 5, CIRCLE)
    assert picture(hoards).shape[0] > picture(Position(hoards.hands[:3])).shape[0]
    assert not np.array_equal(picture(hoards), picture(hoards._replace(gift=None)))


def test_an_environment_shows_what_it_would_render_whatever_its_mode():
    start = {"seed": 0, "options": {"hands": [[3, 0, 1, 0], [0, 2, 0, 0]]}}
    rendering = shapes_env.env(goal=4, render_mode="rgb_array")
    rendering.reset(**start)
    for env in (shapes_env.env(goal=4), shapes_env.parallel_env(goal=4)):
        env.reset(**start)
        np.testing.assert_array_equal(picture(env), rendering.render())


def test_the_gymnasium_environment_marks_the_learners_seat():
    for seat in range(2):
        env = gymnasium.make("shapes_env:Shapes-v0", seat=seat, render_mode="rgb_array").unwrapped
        env.reset(seed=0)
        halves = np.array_split((picture(env) != env.render())[:64], 2, axis=1)
        assert [half.any() for half in halves] == [seat == 0, seat == 1]


def test_a_record_shows_its_end_and_every_move_with_names_as_text():
    record = shapes_env.read_record(RECORD)
    shown = Shown(replace(record, players=(NAME, NAME.upper())))
    assert shown.tags.count("li") == len(record.moves)
    assert shown.tags.count("img") == 1
    assert f"{SHOWN_NAME} wins." in shown.text
    assert "no winner" in Shown(replace(record, moves=())).text


def test_a_mistake_names_its_actions_and_gives_its_cost_in_points():
    assert str(MISTAKE) == (
        "The policy holds (4, 2, 2, 0) against (0, 1, 1, 2). Played: roll. Best: exchange circles. "
        "It costs 1.52 percentage points of win probability. It happens once in 250 games."
    )
    gift = replace(MISTAKE, played=GIVE + 1, best=GIVE + 2, last=(0, 0, 0, 0), gift=SQUARE)
    assert "Played: square to next. Best: square to last." in str(gift)
    assert picture(gift).shape[1] > picture(MISTAKE).shape[1]


def test_losses_are_in_points_with_hands_as_shapes():
    losses = exact.Losses(0.031, {"roll instead of exchange circles": 0.031}, [0.0, 0.031], [MISTAKE])
    printed, shown = both(losses)
    assert "4,2,2,0 0,1,1,2 roll exchange circles 1.52 250 games 0.0061" in printed
    assert "4● 2▲ 2■ 0● 1▲ 1■ and 2 octagons roll exchange circles 1.52 250 games 0.0061" in shown
    assert "roll instead of exchange circles 3.10 100%" in printed


@pytest.mark.parametrize(("cost", "text"), [(0.5, "50.00"), (0.0152, "1.52"), (2e-6, "0.00020"), (0, "0.00")])
def test_a_small_cost_is_not_rounded_to_nothing(cost, text):
    assert points(cost) == text


def test_a_grade_gives_its_scales_and_explains_its_unit_once():
    grade = exact.grade("roller", goal=2)
    for text in both(grade):
        assert f"score against optimal {grade.score_vs_optimal:.6f} 0.5 is perfect" in text
        assert f"exploitability {grade.exploitability:.6f} 0 is perfect" in text
        assert f"It loses {100 * (0.5 - grade.score_vs_optimal):.2f} points a game" in text
        assert text.count("percentage points") == 1
    assert "no mistakes" in str(exact.grade("optimal", goal=2))
    assert repr(grade).startswith("Grade(score_vs_optimal=")


def test_the_command_prints_the_same_losses_as_python(shapes):
    output = shapes("grade", "roller", "--rule", "goal=2").stdout
    assert str(exact.grade("roller", goal=2).losses) in output
    assert "0.5 is perfect" in output


@pytest.mark.slow
def test_a_grade_for_three_does_not_call_half_perfect():
    for text in both(exact.grade("trader", num_players=3, goal=2)):
        assert "an even share is 0.333333" in text
        assert "0.5 is perfect" not in text
        assert "next hand last hand" in text


def test_the_other_grades_give_their_figures_and_scales():
    for text in both(exact.QuickGrade(0.49, (0.48, 0.495))):
        assert "0.490, where 0.5 is perfect. The 95% interval is 0.480 to 0.495" in text
    for text in both(exact.Exploitability(0.0123, 1e-5, named)):
        assert "0.01230 (error 1e-05)" in text
        assert "0 is perfect" in text
    for text in both(exact.Score(0.3, (0.4, 0.3, 0.2), 1e-5)):
        assert "An even share is 0.333. Moving first: 0.40000. Moving second: 0.30000. Moving third: 0.2" in text


def test_a_match_shows_both_scores_and_names_as_text():
    match = evaluate(named, "trader", 400, goal=2)
    for text in both(replace(match, agent=NAME)):
        assert text.startswith(f"{SHOWN_NAME}: 2 players, first to 2 squares. 400 games a match.")
        assert "luck-adjusted by the solution" in text
        assert "trader {:.4f} {:.4f} to {:.4f}".format(match.score, *match.interval) in text
        assert f"{match.raw_score:.3f} ±" in text
    assert "img" not in Shown(match).tags


def test_a_match_of_one_truncated_game_says_so():
    for text in both(evaluate("roller", "roller", 1, max_cycles=1, num_players=3)):
        assert "0.333 - -" in text
        assert "(1 truncated)" in text
        assert "luck" not in text


def test_a_tournament_is_a_cross_table_with_the_best_first():
    result = tournament([named, "optimal"], 400, goal=2)
    for text in both(result):
        assert f"1. optimal {result.ratings[1].elo:+.1f}" in text
        assert f"{result.scores[1][0]:.4f} 2. {SHOWN_NAME} {result.ratings[0].elo:+.1f}" in text
    assert "img" not in Shown(result).tags


def test_displays_need_no_ipython_and_pillow_waits_for_a_picture():
    script = """
import sys, shapes_env
position = shapes_env.rules.opening(shapes_env.Rules())
assert "PIL" not in sys.modules
position._repr_png_(), shapes_env.exact.QuickGrade(0.4, (0.3, 0.5))._repr_html_()
assert "IPython" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
