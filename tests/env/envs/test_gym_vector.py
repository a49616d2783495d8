import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from shapes_env import InputError, Rules
from shapes_env.agents.loading import load_for
from shapes_env.game.messages import COMPILED

ID = "shapes_env:Shapes-v0"
EMPTY = [0, 0, 0, 0]
ABOUT_TO_WIN = {"hands": [[0, 3, 8, 0], [1, 0, 0, 0]]}


def run(envs, steps):
    return [envs.step(envs.action_masks().argmax(axis=1)) for _ in range(steps)]


@pytest.mark.parametrize("opponent", COMPILED[1:])
@pytest.mark.parametrize(("players", "seat"), [(2, 0), (2, 1), (4, 2)])
@pytest.mark.parametrize("illegal_action", ["roll", "lose"])
def test_the_vector_form_plays_the_same_games_as_the_single_one(opponent, players, seat, illegal_action):
    settings = {"opponent": opponent, "num_players": players, "seat": seat, "max_cycles": 25}
    settings["illegal_action"] = illegal_action
    rng = np.random.default_rng(0)
    dice = rng.integers(1, 7, (12, 400))
    envs, singles = gymnasium.make_vec(ID, 12, **settings), [gymnasium.make(ID, **settings) for _ in dice]
    views, info = envs.reset(options={"dice": dice})
    assert np.array_equal(views, [env.reset(options={"dice": row})[0] for env, row in zip(singles, dice, strict=True)])
    running = set(range(12))
    while running:
        actions = np.where(info["action_mask"][:, 2] | (rng.random(12) < 0.03), 2, info["action_mask"].argmax(axis=1))
        *results, info = envs.step(actions)
        for game in sorted(running):
            view, *outcome, single_info = singles[game].step(actions[game])
            assert np.array_equal(view, results[0][game])
            assert outcome == pytest.approx([column[game] for column in results[1:]])
            np.testing.assert_equal(single_info, {key: info[key][game] for key in single_info})
            if outcome[1] or outcome[2]:
                running.remove(game)


def test_by_default_a_finished_game_restarts_in_the_next_step():
    envs = gymnasium.make_vec(ID, 1, seat=0, illegal_action="raise")
    assert envs.metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP
    envs.reset(options=ABOUT_TO_WIN)
    np.testing.assert_equal(envs.step([2])[:4], ([[0, 0, 9, 0, 1, 0, 0, 0]], [1], [True], [False]))
    np.testing.assert_equal(envs.step([3])[:4], ([EMPTY * 2], [0], [False], [False]))


def test_a_finished_game_can_restart_in_the_same_step():
    envs = gymnasium.make_vec(ID, 2, seat=0, autoreset_mode=AutoresetMode.SAME_STEP)
    envs.reset(options=ABOUT_TO_WIN | {"dice": [1, 2, 1, 2]})
    views, rewards, _, _, info = envs.step([2, 0])
    assert (views[0].tolist(), rewards.tolist()) == (EMPTY * 2, [1, 0])
    assert info["final_obs"][0].tolist() == [0, 0, 9, 0, 1, 0, 0, 0]
    assert info["_final_obs"].tolist() == [True, False]


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_games_lost_before_the_first_turn_are_counted(mode):
    envs = gymnasium.make_vec(ID, 4000, seat=1, goal=1, opponent="roller", max_cycles=1, autoreset_mode=mode)
    envs.reset(seed=0)
    steps = run(envs, 10)
    lost, ended = sum((step[1] == -1).sum() for step in steps), sum((step[2] | step[3]).sum() for step in steps)
    assert lost / ended == pytest.approx(10 / 36, abs=0.012)


def test_a_policy_is_called_once_for_all_the_games_that_wait_on_it():
    sizes = []

    def roller(observations, masks):
        sizes.append(len(observations))
        return masks.argmax(axis=1)

    envs = gymnasium.make_vec(ID, 500, seat=0, num_players=3, gift="next", opponent=roller)
    envs.reset(seed=0)
    run(envs, 1)
    assert sizes == [500, 500]


@pytest.mark.parametrize("name", COMPILED[1:])
def test_built_ins_play_alike_in_the_compiled_loop_and_as_policies(name):
    policy = load_for(name, Rules(3))
    games = []
    for opponent in (name, lambda observations, masks: policy(observations, masks)):
        envs = gymnasium.make_vec(ID, 200, num_players=3, opponent=opponent)
        envs.reset(seed=1)
        games.append(run(envs, 60))
    np.testing.assert_equal(*games)


def test_random_picks_evenly_among_legal_actions_in_the_compiled_loop():
    envs = gymnasium.make_vec(ID, 30_000, seat=1, opponent="random")
    views, _ = envs.reset(seed=0, options={"hands": [[3, 0, 3, 0], EMPTY], "dice": [1, 2]})
    hands, counts = np.unique(views[:, 4:], axis=0, return_counts=True)
    assert hands.tolist() == [[0, 1, 3, 0], [3, 0, 0, 1], [5, 0, 3, 0]]
    assert counts == pytest.approx(10_000, abs=300)


@pytest.mark.parametrize(("mode", "actions"), [("raise", [0, 1]), ("roll", [0, 4]), ("lose", [0, -1]), ("roll", [0])])
def test_a_refused_step_advances_no_game(mode, actions):
    envs, twin = (gymnasium.make_vec(ID, 2, illegal_action=mode) for _ in range(2))
    envs.reset(seed=0)
    twin.reset(seed=0)
    with pytest.raises(InputError):
        envs.step(actions)
    np.testing.assert_equal(run(envs, 50), run(twin, 50))


def test_nothing_returned_is_written_again():
    envs = gymnasium.make_vec(ID, 50, opponent="random", autoreset_mode="SameStep")
    envs.reset(seed=0)
    kept = run(envs, 60)
    snapshot = copy.deepcopy(kept)
    run(envs, 50)
    envs.reset()
    assert repr(kept) == repr(snapshot)
