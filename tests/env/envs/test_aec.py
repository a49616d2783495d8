import copy
import os
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import api_test, render_test, seed_test
from pettingzoo.test.state_test import state_test

import shapes_env
from shapes_env import InputError

EMPTY = [0, 0, 0, 0]


def play_out(env):
    """Everything that a trader sees and gets until the game ends."""
    seen = []
    for agent in env.agent_iter():
        view, reward, terminated, truncated, _ = env.last()
        seen.append((agent, view["observation"].tolist(), reward))
        mask = view["action_mask"]
        env.step(None if terminated or truncated else 2 if mask[2] else mask.argmax())
    return seen


def started(num_players=2, options=None, **settings):
    env = shapes_env.env(num_players, **settings)
    env.reset(seed=0, options=options)
    return env


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("players", range(2, 7))
def test_pettingzoo_conformance(players):
    make = partial(shapes_env.env, num_players=players)
    api_test(make(), num_cycles=300)
    seed_test(make)
    render_test(make)
    state_test(make(illegal_action="roll"), shapes_env.parallel_env(players))


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="PettingZoo has a registry since 1.27")
def test_the_registry_makes_the_environment():
    assert pettingzoo.make("aec", "shapes/shapes-v0", num_players=3).possible_agents[-1] == "player_2"
    assert pettingzoo.make("aec", "shapes/shapes-v0", max_cycles=-1).max_cycles == 500
    assert pettingzoo.make("aec", "shapes/shapes-v0", max_cycles=7).max_cycles == 7


@pytest.mark.parametrize(
    ("players", "gift", "features", "actions"),
    [(2, "choose", 8, 4), (3, "choose", 15, 6), (6, "choose", 27, 9), (4, "next", 16, 4)],
)
def test_the_spaces_have_the_documented_sizes(players, gift, features, actions):
    env = shapes_env.env(players, gift=gift)
    assert env.observation_space("player_0")["observation"].shape == (features,)
    assert env.action_space("player_0").n == actions


@pytest.mark.parametrize("players", [2, 3, 6])
@pytest.mark.parametrize("first", [0, 1])
def test_truncation_comes_after_exactly_max_cycles_rounds(players, first):
    env = started(players, {"dice": [4, 4] * 100, "to_move": first}, max_cycles=5)
    for _ in range(5 * players):
        assert not any(env.truncations.values())
        env.step(0)
    assert all(env.truncations.values())
    assert not any(env.terminations.values())
    assert set(env.rewards.values()) == {0}


def test_choosing_a_gift_is_no_turn():
    env = started(3, {"hands": [EMPTY, EMPTY, [1, 0, 0, 0]], "dice": [1, 2, 1, 2, 1, 1]}, max_cycles=1)
    for _ in range(3):
        env.step(0)
    assert (env.agent_selection, env.truncations["player_2"]) == ("player_2", False)
    assert env.observe("player_2")["action_mask"].tolist() == [0, 0, 0, 0, 1, 1]
    assert env.observe("player_0")["observation"][-3:].tolist() == [1, 0, 0]
    assert env.observe("player_0")["action_mask"].tolist() == [1, 0, 0, 0, 0, 0]
    env.step(5)
    assert env.truncations["player_2"]
    assert env.game.position.hands[1][0] == 3


def test_a_win_on_the_last_allowed_turn_is_only_terminated():
    env = started(2, {"hands": [EMPTY, [0, 3, 8, 0]], "dice": [1, 2]}, max_cycles=1)
    env.step(0)
    env.step(2)
    assert all(env.terminations.values())
    assert not any(env.truncations.values())


def test_every_loser_gets_their_reward_from_last():
    env = started(3, {"hands": [EMPTY, [0, 3, 8, 0], EMPTY], "to_move": 1})
    assert {agent: reward for agent, _, reward in play_out(env)} == {"player_0": -0.5, "player_1": 1, "player_2": -0.5}


def test_observations_start_with_the_observers_hand_and_stop_at_255():
    env = started(3, {"hands": [[300, 0, 0, 0], [0, 1, 0, 0], [0, 0, 2, 0]], "to_move": 2}, gift="next")
    assert env.observe("player_1")["observation"].tolist() == [0, 1, 0, 0, 0, 0, 2, 0, 255, 0, 0, 0]
    assert env.state().tolist() == [255, 0, 0, 0, 0, 1, 0, 0, 0, 0, 2, 0, 0, 0, 1]
    assert env.game.position.hands[0][0] == 300


def test_preset_dice_are_used_one_for_each_die_thrown():
    env = started(2, {"hands": [[3, 2, 1, 1], [3, 2, 1, 0]], "dice": [6, 6, 6, 6, 4, 1, 4]})
    for _ in range(3):
        env.step(0)
    assert env.game.position.hands == ((4, 3, 1, 1), (2, 0, 0, 0))


def test_an_illegal_action_raises_and_leaves_the_game_unchanged():
    env = started(2, {"hands": [[0, 2, 0, 0], EMPTY]})
    untouched = pickle.loads(pickle.dumps(env))
    with pytest.raises(ValueError, match=r"player_0 cannot exchange triangles: has 2, needs 3. Legal: roll \(0\)\."):
        env.step(2)
    assert play_out(env) == play_out(untouched)


def test_an_illegal_action_can_play_the_first_legal_one():
    env = started(2, {"dice": [1, 2] * 3}, illegal_action="roll")
    assert env.infos["player_0"] == {"illegal_action": False}
    env.step(3)
    assert env.game.position.hands[0] == (2, 0, 0, 0)
    assert env.infos["player_0"] == {"illegal_action": True}
    env.step(0)
    env.step(0)
    assert env.infos["player_0"] == {"illegal_action": False}


def test_an_illegal_action_can_lose_the_game():
    env = started(3, illegal_action="lose")
    env.step(1)
    assert env.rewards == {"player_0": -1, "player_1": 0.5, "player_2": 0.5}
    assert all(env.terminations.values())


@pytest.mark.parametrize("mode", ["raise", "roll", "lose"])
@pytest.mark.parametrize("action", [-1, 4, 1.5, "roll", None, True])
def test_an_action_outside_the_space_always_raises(mode, action):
    with pytest.raises(InputError, match="from 0 to 3"):
        started(illegal_action=mode).step(action)


@pytest.mark.parametrize("action", [np.int8(0), np.array(0)])
def test_numpy_scalars_are_actions(action):
    env = started()
    env.step(action)
    assert env.agent_selection == "player_1"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hands": [EMPTY]}, "2 hands of 4"),
        ({"hands": [EMPTY, [0, 0, 0]]}, "2 hands of 4"),
        ({"hands": [EMPTY, [-1, 0, 0, 0]]}, "from 0"),
        ({"hands": [EMPTY, [0.5, 0, 0, 0]]}, "whole numbers"),
        ({"hands": [EMPTY, [0, 0, 9, 0]]}, "9 squares"),
        ({"to_move": 2}, "a seat from 0 to 1"),
        ({"dice": [1, 7]}, "from 1 to 6"),
        ({"dice": "66"}, "'dice'"),
    ],
)
def test_an_impossible_start_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        started(2, options)


def test_stepping_before_reset_says_so():
    with pytest.raises(InputError, match=r"call reset\(\)"):
        shapes_env.env().step(0)


def test_a_pickle_finishes_its_game_identically():
    env = started(4, gift="random")
    for _ in range(9):
        env.step(0)
    twin = pickle.loads(pickle.dumps(env))
    assert twin.state().any()
    assert play_out(twin) == play_out(env)


def test_an_unseeded_reset_continues_the_stream():
    def two_games():
        env = started()
        first = play_out(env)
        env.reset()
        return first, play_out(env)

    first, second = two_games()
    assert first != second
    assert two_games() == (first, second)


def test_games_do_not_depend_on_the_hash_seed_and_importing_loads_nothing_heavy():
    script = """
import sys, gymnasium, shapes_env
assert not {"torch", "numba", "PIL", "matplotlib", "pygame"} & set(sys.modules)
env = gymnasium.make("Shapes-v0", num_players=4, gift="random", opponent="random")
print(env.reset(seed=3), [env.step(0) for _ in range(12)])
"""
    outputs = {
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(outputs) == 1


def test_what_was_returned_is_never_written_again():
    env = started()
    kept = env.last()
    snapshot = copy.deepcopy(kept)
    env.observe("player_0")["action_mask"][:] = 0
    assert env.observe("player_0")["action_mask"].tolist() == [1, 0, 0, 0]
    play_out(env)
    np.testing.assert_equal(kept, snapshot)
    assert kept[0]["action_mask"].dtype == np.int8


def test_the_last_rewards_can_be_kept_while_the_agents_leave():
    env = started(2, {"hands": [[0, 3, 8, 0], EMPTY]})
    env.step(2)
    kept = env.rewards, env.terminations
    play_out(env)
    assert kept == ({"player_0": 1, "player_1": -1}, {"player_0": True, "player_1": True})
