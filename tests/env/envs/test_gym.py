import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from shapes_env import InputError

ID = "shapes_env:Shapes-v0"
EMPTY = [0, 0, 0, 0]


def play_out(env):
    steps = [env.step(0)]
    while not (steps[-1][2] or steps[-1][3]):
        steps.append(env.step(2 * steps[-1][4]["action_mask"][2]))
    return steps


@pytest.mark.parametrize("players", range(2, 7))
def test_gymnasium_conformance(players):
    check_env(gymnasium.make(ID, num_players=players, opponent="random").unwrapped)


def test_the_loss_arrives_when_the_game_ends_on_anothers_turn():
    env = gymnasium.make(ID, num_players=3, seat=0)
    env.reset(options={"hands": [EMPTY, EMPTY, [0, 3, 8, 0]], "dice": [1, 2, 4, 5]})
    observation, reward, terminated, truncated, _ = env.step(0)
    assert (reward, terminated, truncated) == (-0.5, True, False)
    assert observation[:12].tolist() == [2, 0, 0, 0, 0, 2, 0, 0, 0, 0, 9, 0]


@pytest.mark.parametrize(("seat", "view"), [(0, [2, 0, 0, 0, 0, 2, 0, 0]), (1, [0, 2, 0, 0, 2, 0, 0, 0])])
def test_a_truncation_shows_the_learners_own_view(seat, view):
    env = gymnasium.make(ID, seat=seat, max_cycles=1)
    env.reset(options={"dice": [1, 2, 4, 5]})
    observation, *outcome, _ = env.step(0)
    assert (observation.tolist(), outcome) == (view, [0, False, True])


def test_a_game_lost_before_the_first_turn_is_reported_by_the_first_step():
    env = gymnasium.make(ID, seat=1, illegal_action="raise")
    env.reset(options={"hands": [[0, 3, 8, 0], EMPTY]})
    assert env.step(3)[1:4] == (-1, True, False)
    with pytest.raises(InputError, match="reset"):
        env.step(0)


def test_the_seed_decides_the_seats_and_the_opponents_draws():
    env = gymnasium.make(ID, num_players=3, opponent="random")

    def games():
        env.reset(seed=5)
        return [(env.reset()[1]["seat"], len(play_out(env))) for _ in range(20)]

    first = games()
    assert first == games()
    assert {seat for seat, _ in first} == {0, 1, 2}


def test_listed_opponents_sit_in_playing_order_after_the_learner():
    env = gymnasium.make(ID, num_players=3, seat=1, opponent=["roller", "Trader"])
    observation, _ = env.reset(options={"hands": [[0, 3, 0, 0]] * 3, "to_move": 2, "dice": [1, 2]})
    assert observation[:12].tolist() == [0, 3, 0, 0, 2, 3, 0, 0, 0, 0, 1, 0]


def test_an_opponents_illegal_action_raises():
    env = gymnasium.make(ID, seat=1, opponent=lambda observations, masks: [3])
    with pytest.raises(InputError, match="<lambda> cannot exchange squares"):
        env.reset()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"opponent": "tradr"}, "Did you mean 'trader'"),
        ({"opponent": ["trader"], "num_players": 3}, "one for each other seat: 2 with"),
        ({"opponent": "optimal", "num_players": 3}, "too large"),
        ({"oponent": "roller"}, "unexpected keyword argument 'oponent'. Did you mean 'opponent'"),
        ({"gaol": 3}, "Did you mean 'goal'"),
        ({"seat": 2}, "seat must be"),
        ({"illegal_action": "ignore"}, "raise, roll, lose"),
        ({"max_cycles": 0}, "max_cycles must be"),
    ],
)
@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_bad_arguments_are_named(make, settings, message):
    with pytest.raises(InputError, match=message):
        make(ID, **settings)


def test_a_pickle_finishes_its_game_identically_and_independently():
    env = gymnasium.make(ID, opponent="random")
    env.reset(seed=0)
    kept = env.step(0)
    snapshot, twin = copy.deepcopy(kept), pickle.loads(pickle.dumps(env))
    np.testing.assert_equal(play_out(env), play_out(twin))
    np.testing.assert_equal(kept, snapshot)


@pytest.mark.slow
def test_the_id_and_the_masks_work_in_spawned_workers():
    envs = gymnasium.make_vec(ID, 2, vectorization_mode="async", vector_kwargs={"context": "spawn"})
    try:
        _, info = envs.reset(seed=0)
        assert np.array_equal(envs.call("action_masks"), info["action_mask"])
        assert info["action_mask"].dtype == np.int8
    finally:
        envs.close(terminate=True)
