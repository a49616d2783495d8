import pickle
import threading
from copy import deepcopy

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import VectorEnv
from pettingzoo.utils import wrappers

import shapes_env
from shapes_env import Batch, InputError, fork

FORMS = {
    "aec": shapes_env.env,
    "wrapped aec": lambda: wrappers.OrderEnforcingWrapper(wrappers.AssertOutOfBoundsWrapper(shapes_env.env())),
    "parallel": shapes_env.parallel_env,
    "wrapped parallel": lambda: wrappers.BaseParallelWrapper(shapes_env.parallel_env()),
    "gymnasium": lambda: gymnasium.make("Shapes-v0", opponent="random").unwrapped,
    "wrapped gymnasium": lambda: gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("Shapes-v0")),
    "batch": lambda: Batch(2),
    "batch of views": lambda: Batch(2, copy=False),
    "vector": lambda: gymnasium.make_vec("Shapes-v0", 2, opponent="random"),
    "wrapped vector": lambda: gymnasium.wrappers.vector.RecordEpisodeStatistics(gymnasium.make_vec("Shapes-v0", 2)),
}
every_form = pytest.mark.parametrize("form", FORMS)


def pickled(env):
    return pickle.loads(pickle.dumps(env))


def started(form, seed=0, options=None):
    env = FORMS[form]()
    env.reset(seed=seed, options=options)
    rolls(env, 2)
    return env


def seen(env):
    if isinstance(env, Batch):
        return env.observations.tolist()
    inner = env.unwrapped
    if isinstance(env, VectorEnv):
        return inner._learners.games.hands().tolist()
    return inner.game.position if isinstance(env, gymnasium.Env) else inner.state().tolist()


def rolls(env, count=6):
    """What is seen after each of some rolls."""
    if isinstance(env, Batch | VectorEnv):
        action = np.zeros(2, int)
    else:
        action = dict.fromkeys(env.agents, 0) if isinstance(env.unwrapped, shapes_env.parallel_env) else 0
    after = []
    for _ in range(count):
        env.step(action)
        after.append(seen(env))
    return str(after)


@pytest.mark.parametrize("options", [None, {"dice": [1, 2] * 20}], ids=["drawn ahead", "preset"])
@every_form
def test_a_deep_copy_starts_where_the_game_is_and_does_not_know_its_future(form, options):
    env = started(form, options=options)
    future = rolls(pickled(env))
    forks = [deepcopy(env), deepcopy(env), fork(env), fork(env, 1), fork(env, 2)]
    forks.append(deepcopy(forks[0]))
    assert all(type(each) is type(env) and seen(each) == seen(env) for each in forks)
    assert len({future, *map(rolls, forks)}) == 7
    assert rolls(env) == future


@every_form
def test_deep_copies_follow_from_the_originals_seed_in_later_games_too(form):
    def futures(env):
        found = []
        for twin in (deepcopy(env), deepcopy(env), fork(env, 1)):
            found.append(rolls(twin))
            twin.reset()
            found.append(rolls(twin))
        return found

    first, other = futures(started(form)), futures(started(form, seed=5))
    assert futures(started(form)) == first
    assert len({*first, *other[:4]}) == 10


def test_deep_copies_follow_from_a_list_of_seeds():
    env, again = started("vector", [3, 4]), started("vector", [3, 4])
    assert rolls(deepcopy(env)) == rolls(deepcopy(again)) != rolls(deepcopy(env)) != rolls(env)


@every_form
def test_setting_np_random_decides_the_very_next_throw(form):
    def future(seed):
        twin = pickled(env)
        getattr(twin, "unwrapped", twin).np_random = np.random.default_rng(seed)
        return rolls(twin)

    env = started(form)
    assert future(1) == future(1)
    assert len({future(1), future(2), rolls(env)}) == 3


def test_setting_np_random_keeps_the_preset_dice_that_are_left():
    env = shapes_env.env()
    env.reset(seed=0, options={"dice": [1, 2, 4, 6]})
    env.np_random = np.random.default_rng(1)
    env.step(0)
    env.np_random = np.random.default_rng(2)
    env.step(0)
    assert env.game.position.hands == ((2, 0, 0, 0), (0, 1, 1, 0))
    with pytest.raises(InputError, match=r"default_rng\(0\), not 3"):
        env.np_random = 3


def wins_of_a_search(duplicate, games):
    """At each choice, it plays every legal action out on a copy, and takes one that won."""

    def play_out(env, action):
        _, reward, terminated, truncated, info = env.step(action)
        while not (terminated or truncated):
            _, reward, terminated, truncated, info = env.step(2 * int(info["action_mask"][2]))
        return reward

    env, wins = gymnasium.make("Shapes-v0", goal=3, opponent="trader").unwrapped, 0
    for seed in range(games):
        (_, info), over = env.reset(seed=seed), False
        while not over:
            legal = [action for action in (2, 0, 1) if info["action_mask"][action]]
            action = max(legal, key=lambda each: play_out(duplicate(env), each)) if len(legal) > 1 else 0
            _, reward, terminated, truncated, info = env.step(action)
            over = terminated or truncated
        wins += reward > 0
    return wins / games


def test_a_search_by_playouts_on_deep_copies_wins_no_more_than_is_possible():
    # No policy wins more than 52% against `trader`, and the standard error is 2.5%. A pickle does hold the real dice.
    assert wins_of_a_search(deepcopy, 400) < 0.52 + 2 * 0.025 < wins_of_a_search(pickled, 400)


def test_the_very_first_throw_of_a_fork_has_the_odds_of_the_rules():
    batch = Batch(4000)
    batch.reset(0, {"dice": [1, 2]})
    copy = fork(batch, 0)
    copy.step(np.zeros(4000, int))
    assert copy.hands[:, 0, 2].mean() == pytest.approx(10 / 36, abs=0.03)


def test_forks_sample_their_own_random_actions():
    env = shapes_env.env()
    env.reset(seed=0)
    env.action_space("player_0").seed(0)
    spaces = [fork(env, seed).action_space("player_0") for seed in (0, 0, 1)]
    first, twin, other = ([space.sample() for _ in range(20)] for space in spaces)
    assert first == twin != other
    spaces = [deepcopy(env).action_space("player_0") for _ in range(2)]
    assert len({str([space.sample() for _ in range(20)]) for space in spaces}) == 2


@pytest.mark.parametrize(("make", "roll"), [(gymnasium.make, 0), (gymnasium.make_vec, [0])])
def test_an_opponent_is_shared_and_so_need_not_be_copyable(make, roll):
    class Opponent:
        def __init__(self):
            self.lock, self.calls = threading.Lock(), 0

        def __call__(self, observations, masks):
            self.calls += 1
            return masks.argmax(axis=1)

    opponent = Opponent()
    env = make("Shapes-v0", opponent=opponent, seat=0).unwrapped
    env.reset(seed=0)
    deepcopy(env).step(roll)
    assert opponent.calls == 1


def test_an_opponent_that_is_copied_beside_the_environment_is_not_shared():
    class Roller:
        def __call__(self, observations, masks):
            return masks.argmax(axis=1)

    opponent = Roller()
    _, twin = deepcopy((gymnasium.make("Shapes-v0", opponent=opponent).unwrapped, opponent))
    assert twin is not opponent


def test_what_cannot_be_forked_is_named():
    with pytest.raises(InputError, match="an environment of Shapes, not SyncVectorEnv"):
        fork(gymnasium.make_vec("Shapes-v0", 2, vectorization_mode="sync"))
    with pytest.raises(InputError, match="seed must be"):
        fork(shapes_env.env(), -1)
