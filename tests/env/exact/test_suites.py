import zlib
from dataclasses import replace
from itertools import combinations_with_replacement, product

import pytest

from shapes_env import InputError, Rules, draw_rules, exact
from shapes_env.exact.suites import suite_games
from shapes_env.game.mix import split_of
from shapes_env.rule_options import COSTS


def in_one_order(games):
    return {replace(rules, doubles=sorted(rules.doubles)) for rules in games}


def test_the_split_is_fixed_and_ignores_the_order_of_the_doubles():
    sides = []
    for doubles, first, second in product(combinations_with_replacement(COSTS.meanings, 6), (1, 4), (2, 3, 6)):
        rules = Rules(doubles=doubles, prices=(first, second, 3))
        sides.append(split_of(rules))
        assert split_of(replace(rules, doubles=doubles[::-1], goal=4, octagon_spent=True)) == sides[-1]
    assert sides.count("test") / len(sides) == pytest.approx(0.2, abs=0.01)
    assert zlib.crc32("".join(sides).encode()) == 2871926150  # published results rest on this split
    assert split_of(Rules()) == split_of(Rules(doubles="perilous")) == "train"


def test_training_and_test_games_never_meet_even_among_few():
    few = {"goal": 1, "prices": (2, 2, 2), "shortfall": "spill", "octagon_spent": False}
    train, test = (draw_rules(150, seed=0, split=split, **few) for split in ("train", "test"))
    assert len(in_one_order(train) | in_one_order(test)) == 300
    sides = [split_of(Rules(doubles=each, **few)) for each in combinations_with_replacement(COSTS.meanings, 6)]
    with pytest.raises(InputError, match=f"gave {sides.count('test')} of the 400 games"):
        draw_rules(400, split="test", **few)


def test_a_seed_decides_the_games_and_options_narrow_them():
    games = draw_rules(12, seed=1, goal=[3, 4], num_players=4)
    assert games[:5] == draw_rules(5, seed=1, goal=[3, 4], num_players=4) != draw_rules(5, seed=2, goal=[3, 4])
    assert {(rules.goal, rules.num_players) for rules in games} == {(3, 4), (4, 4)}
    assert len({rules.prices for rules in games}) > 8


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"split": "validation"}, "split must be"),
        ({"gaol": 3}, "Did you mean 'goal'"),
        ({"split": "test", "doubles": "standard", "prices": (3, 3, 3)}, "gave 0 of the 2 games"),
        ({"goal": 30, "prices": (6, 6, 6)}, "too large or long"),
    ],
)
def test_what_cannot_be_drawn_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        draw_rules(2, **arguments)


def test_the_house_suite_has_thirty_varied_test_games():
    games = suite_games("house")
    assert len(in_one_order(games)) == 30
    assert {split_of(rules) for rules in games} == {"test"}
    assert {rules.goal for rules in games} == set(range(3, 10))
    assert [{rules.prices[shape] for rules in games} for shape in range(3)] == [set(range(1, 7))] * 3


def test_gaps_are_those_of_each_game_s_own_score():
    games = draw_rules(3, split="test", goal=2)
    grade = exact.grade_suite("roller", games)
    assert grade.gaps == pytest.approx([0.5 - exact.score("roller", **rules.as_dict()).score for rules in games])
    assert min(grade.gaps) > 0.001
    assert max(exact.grade_suite("optimal", games).gaps) < 1e-5
    assert f"the largest {max(grade.gaps):.5f}" in str(grade)
    with pytest.raises(InputError, match="Did you mean 'house'"):
        exact.grade_suite("roller", "huose")
    with pytest.raises(InputError, match="for two players, not 3"):
        exact.grade_suite("roller", [Rules(3)])
