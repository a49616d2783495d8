"""The native vector environment keeps the contract of Gymnasium's `SyncVectorEnv`."""

import weakref

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers.vector import RecordEpisodeStatistics

from shapes_env import InputError

ID = "shapes_env:Shapes-v0"
EMPTY = [0, 0, 0, 0]
FIRST, LAST = np.array([True, False, False]), np.array([False, False, True])


def native(count, autoreset_mode="NextStep", **settings):
    return gymnasium.make_vec(ID, count, autoreset_mode=autoreset_mode, **settings)


def sync(count, autoreset_mode="NextStep", **settings):
    return gymnasium.make_vec(ID, count, "sync", {"autoreset_mode": autoreset_mode}, **settings)


both_forms = pytest.mark.parametrize("make", [native, sync])


def evenly(observations, masks):
    return masks / masks.sum(axis=1, keepdims=True)


def history(envs, steps=30):
    """`(games, steps, features)` observations, when the learners only roll."""
    return np.stack([envs.step(np.zeros(envs.num_envs, int))[0] for _ in range(steps)], axis=1)


def test_masked_resets_with_autoreset_disabled_play_the_same_games_as_in_sync():
    def program(envs):
        rng = np.random.default_rng(0)
        _, info = envs.reset(options={"dice": rng.integers(1, 7, 90)})
        envs.reset(options={"reset_mask": FIRST, "dice": rng.integers(1, 7, 120), "hands": [[0, 2, 1, 0], EMPTY]})
        seen = []
        for _ in range(60):
            *results, info = envs.step(rng.integers(3, size=3))
            seen.append((results, info))
            if (ended := results[2] | results[3]).any():
                options = {"reset_mask": ended, "dice": rng.integers(1, 7, rng.integers(60, 150))}
                views, info = envs.reset(options=options)
                seen.append((views, info["_action_mask"], info["action_mask"][ended]))
        return seen

    settings = {"autoreset_mode": "Disabled", "seat": 1, "goal": 2, "max_episode_steps": 5}
    seen = program(native(3, **settings))
    assert len(seen) > 75
    np.testing.assert_equal(seen, program(sync(3, **settings)))


@both_forms
@pytest.mark.parametrize("seed", [None, 7, [1, 2, 3]])
def test_a_masked_reset_leaves_the_other_games_and_their_dice(make, seed):
    envs, twin = make(3, seat=0), make(3, seat=0)
    for each in (envs, twin):
        each.reset(seed=0)
        before = history(each, 3)[:, -1]
    views, _ = envs.reset(seed=seed, options={"reset_mask": FIRST.copy()})
    assert views.tolist() == [EMPTY * 2, *before[1:].tolist()]
    assert np.array_equal(history(envs, 5)[1:], history(twin, 5)[1:])


@both_forms
def test_a_game_that_was_reset_by_mask_is_not_reset_again_by_the_next_step(make):
    envs = make(3, seat=0)
    envs.reset(options={"hands": [[0, 3, 8, 0], EMPTY]})
    assert envs.step(np.full(3, 2))[2].all()
    envs.reset(options={"reset_mask": LAST.copy(), "dice": [1, 2, 4, 5]})
    assert envs.step(np.zeros(3, int))[0].tolist() == [EMPTY * 2, EMPTY * 2, [2, 0, 0, 0, 0, 2, 0, 0]]


def test_a_masked_reset_takes_its_own_rows_of_the_options():
    envs = native(3, seat=0)
    envs.reset(seed=0)
    views, _ = envs.reset(options={"reset_mask": LAST, "hands": [[[n, 0, 0, 0], EMPTY] for n in (4, 5, 6)]})
    assert views[:, 0].tolist() == [0, 0, 6]


def test_episode_statistics_survive_a_masked_reset():
    envs = RecordEpisodeStatistics(native(3, "Disabled"))
    envs.reset(seed=0)
    history(envs, 2)
    envs.reset(options={"reset_mask": FIRST})
    assert envs.episode_lengths.tolist() == [0, 2, 2]


def test_with_autoreset_disabled_a_finished_game_refuses_a_step():
    envs = native(2, "Disabled", seat=0)
    envs.reset(seed=0, options={"hands": [[0, 3, 8, 0], EMPTY], "dice": [1, 2, 1, 2]})
    envs.step([0, 2])
    with pytest.raises(InputError, match="Game 1 has ended"):
        envs.step([0, 0])


@both_forms
@pytest.mark.parametrize("opponent", ["random", evenly])
def test_each_seed_of_a_list_decides_its_own_games(make, opponent):
    def games(seeds):
        envs = make(len(seeds), opponent=opponent, goal=2, num_players=3)
        envs.reset(seed=seeds)
        first = history(envs)
        envs.reset()
        return np.concatenate((first, history(envs, 10)), axis=1)

    five, six, five_again, unseeded = games([5, 6, 5, None])
    assert np.array_equal(five, five_again)
    assert not np.array_equal(five, six)
    others = games([6, 5, 9, None])
    assert np.array_equal(others[:2], [six, five])
    assert not np.array_equal(others[3], unseeded)


def test_one_seed_decides_all_games_again_after_a_list():
    envs, fresh = native(2), native(2)
    envs.reset(seed=[1, 2])
    for each in (envs, fresh):
        each.reset(seed=0)
    assert np.array_equal(history(envs), history(fresh))


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_max_episode_steps_counts_the_learners_steps_as_in_sync(mode):
    def program(envs):
        envs.reset(options={"hands": [[0, 3, 8, 0], EMPTY], "dice": [1, 2] * 4})
        steps = [envs.step(np.array(actions)) for actions in ([2, 0], [0, 2], *[[0, 0]] * 7)]
        return [step[1:4] for step in steps]

    settings = {"seat": 0, "max_episode_steps": 2, "opponent": "roller"}
    seen = program(native(2, mode, **settings))
    assert [column[1] for column in seen[1]] == [1, True, True]
    np.testing.assert_equal(seen, program(sync(2, mode, **settings)))


def test_the_step_that_restarts_a_game_cut_by_max_episode_steps_ignores_its_action():
    envs = native(1, seat=0, max_episode_steps=1, illegal_action="raise")
    envs.reset(seed=0)
    assert envs.step([0])[3].all()
    np.testing.assert_equal(envs.step([3])[:4], ([EMPTY * 2], [0], [False], [False]))


def test_call_get_attr_and_set_attr_answer_as_in_sync():
    def program(envs):
        envs.reset(options={"hands": [EMPTY, [3, 0, 0, 0]], "to_move": 1})
        envs.set_attr("label", ["a", "b"])
        envs.set_attr("opponent", ("greedy", "roller"))
        with pytest.raises(AttributeError):
            envs.get_attr("colour")
        with pytest.raises(ValueError, match="2"):
            envs.set_attr("label", ["a"])
        names = "label", "opponent", "seat", "rules", "render_mode", "action_space", "observation_space"
        return np.array(envs.call("action_masks")).tolist(), envs.call("render"), *map(envs.get_attr, names)

    assert program(native(2, seat=1, render_mode="ansi")) == program(sync(2, seat=1, render_mode="ansi"))


@pytest.mark.parametrize("name", ["seat", "max_cycles", "goal"])
def test_a_setting_that_cannot_change_is_refused_and_not_ignored(name):
    with pytest.raises(AttributeError, match=f"{name} is fixed"):
        native(2).set_attr(name, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seed": [1, 2]}, "one for each of the 3 games"),
        ({"seed": [1, 2, -3]}, "seed must be"),
        ({"seed": 1, "options": {"dice": [7]}}, "'dice' must be"),
        ({"options": {"reset_mask": np.ones(3, int)}}, "3 bools"),
        ({"options": {"reset_mask": np.ones(2, bool)}}, "3 bools"),
        ({"options": {"reset_mask": np.zeros(3, bool)}}, "at least one"),
    ],
)
def test_a_refused_reset_changes_nothing(arguments, message):
    envs, twin = native(3, goal=2), native(3, goal=2)
    envs.reset(seed=0)
    twin.reset(seed=0)
    with pytest.raises(InputError, match=message):
        envs.reset(**arguments)
    assert np.array_equal(history(envs), history(twin))


def test_the_first_reset_must_start_every_game():
    with pytest.raises(InputError, match="call reset"):
        native(3).reset(options={"reset_mask": FIRST})


# An opponent who holds three triangles shows who they are: `trader` exchanges them, and `roller` does not.
TELLING = {"hands": [EMPTY, [0, 3, 0, 0]], "dice": [1, 2, 1, 2]}


@both_forms
def test_a_new_opponent_plays_from_the_next_game(make):
    envs = make(3, seat=0, opponent="trader")
    envs.reset(options=TELLING)
    envs.set_attr("opponent", ["roller", "trader", "roller"])
    assert history(envs, 1)[:, 0, 6].tolist() == [1, 1, 1]
    envs.reset(options=TELLING)
    assert history(envs, 1)[:, 0, 6].tolist() == [0, 1, 0]


def test_a_new_opponent_arrives_by_autoreset_and_old_ones_are_let_go():
    class Counting:
        calls = 0

        def __call__(self, observations, masks):
            self.calls += 1
            return masks.argmax(axis=1)

    envs = native(4, seat=0, max_cycles=2, opponent="roller")
    envs.reset(seed=0)
    envs.opponent = policy = Counting()
    history(envs, 3)
    assert policy.calls == 0
    envs.opponent = "greedy"
    history(envs, 3)
    assert policy.calls == 2
    gone = weakref.ref(policy)
    del policy
    envs.opponent = "trader"
    assert gone() is None


def test_one_bad_opponent_changes_no_game():
    envs = native(2)
    with pytest.raises(InputError, match="tradr"):
        envs.set_attr("opponent", ["roller", "tradr"])
    assert envs.get_attr("opponent") == ("trader", "trader")


def test_the_single_environment_takes_a_new_opponent_at_its_next_reset():
    env = gymnasium.make(ID, seat=0)
    env.reset(options=TELLING)
    env.set_wrapper_attr("opponent", "roller")
    with pytest.raises(InputError, match="one for each other seat: 1 with"):
        env.unwrapped.opponent = ["greedy", "greedy"]
    assert (env.unwrapped.opponent, env.step(0)[0][6]) == ("roller", 1)
    env.reset(options=TELLING)
    assert env.step(0)[0][6] == 0
