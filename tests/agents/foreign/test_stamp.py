import pickle

import gymnasium
import pytest

import shapes_env
from shapes_env import InputError, Rules
from shapes_env.game.encoding import observation_space
from shapes_env.game.rule_list import RuleList
from shapes_env.game.stamp import Stamp
from shapes_training import LeagueVecEnv, ShapesVecEnv

GAME = {"num_players": 3, "goal": 2, "doubles": "perilous"}


@pytest.mark.parametrize(
    "space_of",
    [
        lambda **options: shapes_env.env(**options).observation_space("player_1"),
        lambda **options: shapes_env.parallel_env(**options).observation_space("player_1"),
        lambda **options: gymnasium.make("shapes_env:Shapes-v0", **options).observation_space,
        lambda **options: gymnasium.make_vec("shapes_env:Shapes-v0", 2, **options).single_observation_space,
        lambda **options: ShapesVecEnv(2, **options).observation_space,
        lambda **options: LeagueVecEnv(2, **options).observation_space,
    ],
)
def test_every_environment_stamps_its_space_with_plain_data(space_of):
    stored = pickle.dumps(space_of(illegal_action="lose", **GAME))
    assert b"shapes_env" not in stored
    assert Stamp.on(pickle.loads(stored), "it") == (RuleList((Rules(**GAME),)), "lose")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({}, None),
        ({"version": 3}, "format version 3, from a newer release"),
        ({"rules": {"jokers": 1}}, "'jokers', from a newer release"),
        ({"rules": {"goal": 0}}, "damaged"),
    ],
)
def test_a_stamp_of_version_1_is_read_and_a_newer_or_damaged_one_is_refused(change, cause):
    space = observation_space(RuleList((Rules(),)))
    space.shapes_stamp = {"version": 1, "rules": {"goal": 3}, "illegal_action": "roll"} | change
    if cause is None:
        assert Stamp.on(space, "it") == (RuleList((Rules(goal=3),)), "roll")
    else:
        with pytest.raises(InputError, match=cause):
            Stamp.on(space, "it")
