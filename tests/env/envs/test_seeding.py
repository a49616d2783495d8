"""In every form, a pickle finishes its game as the original does, and then has its own dice."""

import pickle

import gymnasium
import numpy as np
import pytest

import shapes_env

ID = "shapes_env:Shapes-v0"


def aec_step(env):
    env.step(0)
    return env.state()


def parallel_step(env):
    env.step(dict.fromkeys(env.agents, 0))
    return env.state()


def batch_step(batch):
    batch.step([0, 0])
    return batch.hands


# With this goal no game ends within a test.
FORMS = {
    "aec": (lambda: shapes_env.env(goal=30), aec_step),
    "parallel": (lambda: shapes_env.parallel_env(goal=30), parallel_step),
    "single": (lambda: gymnasium.make(ID, goal=30).unwrapped, lambda env: env.step(0)[0]),
    "vector": (lambda: gymnasium.make_vec(ID, 2, goal=30), lambda envs: envs.step([0, 0])[0]),
    "batch": (lambda: shapes_env.Batch(2, goal=30), batch_step),
}
every_form = pytest.mark.parametrize(("make", "step"), FORMS.values(), ids=FORMS)


def loaded(env):
    return pickle.loads(pickle.dumps(env))


def game(env, step):
    return np.array([step(env) for _ in range(16)]).tobytes()


def next_game(env, step, seed=None):
    env.reset(seed=seed)
    return game(env, step)


@every_form
@pytest.mark.parametrize("seed", [None, 3])
def test_a_pickle_finishes_its_game_and_then_has_its_own_dice_until_it_is_seeded(make, step, seed):
    env = make()
    env.reset(seed=seed)
    step(env)
    copies = [loaded(env), loaded(env), loaded(env), env]
    assert len({game(each, step) for each in copies}) == 1
    assert len({next_game(each, step) for each in copies}) == 4
    assert len({next_game(each, step, 5) + next_game(each, step) for each in copies}) == 1


@every_form
def test_environments_that_were_never_seeded_differ(make, step):
    assert len({next_game(make(), step) for _ in range(3)}) == 3


def test_a_new_batch_has_no_seed():
    assert game(shapes_env.Batch(2), batch_step) != game(shapes_env.Batch(2), batch_step)


@every_form
def test_a_reset_without_a_seed_continues_a_seeded_stream_even_after_pickling(make, step):
    env, again = make(), make()
    first = next_game(env, step, 3)
    assert next_game(again, step, 3) == first
    loaded(env)
    assert next_game(env, step) == next_game(again, step) != first


@every_form
def test_setting_np_random_counts_as_seeding(make, step):
    env = make()
    env.np_random = rng = np.random.default_rng(3)
    assert next_game(env, step) == next_game(make(), step, 3)
    assert env.np_random is rng


@pytest.mark.parametrize("form", ["batch", "NextStep", "SameStep", "listed seeds"])
def test_each_game_of_a_pickled_batch_parts_from_the_original_when_it_restarts(form):
    def first_and_later_games(env):
        views, ends = [], []
        for _ in range(120):
            *results, terminated, _ = env.step(actions) if form == "batch" else env.step(actions)[:4]
            views.append(env.observations if form == "batch" else results[0])
            ends.append(terminated)
        by_game = zip(np.swapaxes(views, 0, 1), np.argmax(ends, axis=0), strict=True)
        return [(seen[:end].tobytes(), seen[end:].tobytes()) for seen, end in by_game]

    actions = np.zeros(20, int)
    if form == "batch":
        env = shapes_env.Batch(20, seed=0, goal=3)
    else:
        mode = "SameStep" if form == "SameStep" else "NextStep"
        env = gymnasium.make_vec(ID, 20, goal=3, opponent="random", autoreset_mode=mode)
        env.reset(seed=list(range(20)) if form == "listed seeds" else 0)
    for games in zip(*map(first_and_later_games, [loaded(env), loaded(env), env]), strict=True):
        first, later = zip(*games, strict=True)
        assert (len(set(first)), len(set(later))) == (1, 3)


def test_a_list_of_seeds_does_not_outlive_a_pickled_game():
    make, step = FORMS["vector"]
    env = make()
    env.reset(seed=[3, 4])
    assert next_game(loaded(env), step) != next_game(loaded(env), step)
