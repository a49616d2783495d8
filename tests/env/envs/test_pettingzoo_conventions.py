import numpy as np
import pytest
from pettingzoo.test import api_test
from pettingzoo.utils import wrappers

import shapes_env
from shapes_env import InputError, shapes_v0


@pytest.mark.filterwarnings("ignore")
def test_raw_env_takes_the_wrappers_of_a_classic_game():
    env = wrappers.TerminateIllegalWrapper(shapes_v0.raw_env(goal=2), illegal_reward=-1)
    env = wrappers.OrderEnforcingWrapper(wrappers.AssertOutOfBoundsWrapper(env))
    api_test(env, num_cycles=50)
    env.reset(seed=0)
    env.step(3)
    assert env.rewards == {"player_0": -1, "player_1": 0}


def test_the_versioned_module_has_both_forms():
    assert (shapes_v0.env, shapes_v0.parallel_env) == (shapes_env.env, shapes_env.parallel_env)


@pytest.mark.parametrize("make", [shapes_v0.env, shapes_v0.parallel_env])
def test_max_cycles_can_be_read_and_set(make):
    assert (make(max_cycles=7).max_cycles, make(max_cycles=None).max_cycles) == (7, 500)
    env = make()
    with pytest.raises(InputError, match="max_cycles must be"):
        env.max_cycles = 0
    env.unwrapped.max_cycles = 1
    env.reset(seed=0)
    if make is shapes_v0.env:
        env.step(0)
        env.step(0)
        truncations = env.truncations
    else:
        env.step({"player_0": 0})
        truncations = env.step({"player_1": 0})[3]
    assert truncations == {"player_0": True, "player_1": True}


@pytest.mark.parametrize("seed", [None, 0])
def test_supersuits_copies_play_different_games_to_their_ends(seed):
    supersuit = pytest.importorskip("supersuit")
    env = shapes_v0.parallel_env(goal=2)
    env.reset(seed=seed)
    envs = supersuit.pettingzoo_env_to_vec_env_v1(env)
    envs = supersuit.concat_vec_envs_v1(envs, 8, base_class="stable_baselines3")
    envs.reset()
    steps = [envs.step(np.full(16, 2)) for _ in range(100)]
    views = np.stack([step[0]["observation"] for step in steps], axis=1)
    rewards = np.stack([step[1] for step in steps], axis=1)
    assert len({game.tobytes() for game in views[::2]}) == 8
    assert rewards.any(axis=1).all()
    assert np.array_equal(rewards[::2], -rewards[1::2])
