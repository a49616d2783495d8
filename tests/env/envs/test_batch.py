import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import chisquare

import shapes_env
from shapes_env import Batch, InputError


def trade(batch):
    return np.where(batch.masks[:, 2], 2, batch.masks.argmax(axis=1))


def history(batch, steps=80):
    return np.array([np.column_stack((*batch.step(trade(batch)), batch.observations)) for _ in range(steps)])


@pytest.fixture(scope="module")
def throws():
    """`(steps, games, 4)`: three dice and a receiver, counted from 0."""
    batch = Batch(2000, num_players=6, gift="random", seed=0, record_rolls=True)
    rows = []
    for _ in range(400):
        batch.step(np.zeros(2000, int))
        rows.append(batch.rolls.throws - 1)
    return np.array(rows)


def is_uniform(cells, count):
    return 1e-4 < chisquare(np.bincount(cells.ravel(), minlength=count)).pvalue < 1 - 1e-4


def test_all_216_throws_are_equally_likely(throws):
    assert is_uniform(throws[..., :3] @ [36, 6, 1], 216)


def test_a_random_receiver_is_uniform_and_independent_of_the_pair(throws):
    assert is_uniform(throws[..., [0, 1, 3]] @ [30, 5, 1], 180)


@pytest.mark.parametrize("lag", [1, 2, 5])
def test_dice_are_independent_within_a_game(throws, lag):
    pairs = throws[..., :2] @ [6, 1]
    assert is_uniform(36 * pairs[: -lag : lag + 1] + pairs[lag :: lag + 1], 36**2)


@pytest.mark.parametrize("apart", [1, 128])
def test_dice_are_independent_across_games(throws, apart):
    pairs = (throws[:, : 14 * 128, :2] @ [6, 1]).reshape(len(throws), -1, 2, apart)
    assert is_uniform(36 * pairs[:, :, 0] + pairs[:, :, 1], 36**2)


def test_the_first_throws_of_a_large_batch_are_uniform():
    batch = Batch(100_000, seed=1, record_rolls=True)
    batch.step(np.zeros(100_000, int))
    assert is_uniform((batch.rolls.throws[:, :3] - 1) @ [36, 6, 1], 216)


def test_a_game_depends_on_the_seed_and_not_on_the_batch_size_or_threads():
    small = history(Batch(5, seed=7))
    assert not np.array_equal(small, history(Batch(5, seed=8)))
    large = history(Batch(20_001, seed=7))
    assert np.array_equal(small, large[:, :5])
    assert np.array_equal(large, history(Batch(20_001, seed=7, threads=2)))


def test_a_finished_game_restarts_and_keeps_its_last_position():
    batch = Batch(2, num_players=3, seed=0)
    hands = [[1, 0, 0, 0], [0, 4, 8, 0], [0, 0, 2, 1]]
    batch.reset(options={"hands": hands, "to_move": 1, "dice": [1, 2]})
    rewards, terminated, truncated = batch.step([2, 0])
    assert rewards.tolist() == [[-0.5, 1, -0.5], [0, 0, 0]]
    assert (terminated.tolist(), truncated.tolist()) == ([True, False], [False, False])
    assert batch.final_hands[0].tolist() == [[1, 0, 0, 0], [0, 1, 9, 0], [0, 0, 2, 1]]
    assert batch.to_move.tolist() == [0, 2]
    assert not batch.observations[0].any()


def test_the_position_before_each_roll_is_reported_on_request():
    batch = Batch(2, record_rolls=True)
    batch.reset(options={"hands": [[0, 0, 0, 0], [3, 0, 1, 0]], "to_move": 1, "dice": [5, 5, 6]})
    batch.step([1, 0])
    assert (batch.rolls.games.tolist(), batch.rolls.seats.tolist()) == ([1], [1])
    assert batch.rolls.observations.tolist() == [[3, 0, 1, 0, 0, 0, 0, 0]]
    assert batch.rolls.throws.tolist() == [[5, 5, 6, 1]]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (2, "Game 299: player_0 cannot exchange triangles: has 0, needs 3"),
        (4, "action 4: actions are whole numbers from 0 to 3"),
        (-1, "action -1"),
        (2**32, "action 4294967296"),
    ],
)
def test_one_bad_action_advances_no_game(bad, message):
    batch, twin = Batch(300, seed=0), Batch(300, seed=0)
    with pytest.raises(InputError, match=message):
        batch.step([0] * 299 + [bad])
    assert np.array_equal(history(batch), history(twin))


@pytest.mark.parametrize("actions", [[0], [[0, 0]], [0.0, 0.0], [True, False], None, [0, [0]]])
def test_actions_of_the_wrong_shape_or_type_are_refused(actions):
    with pytest.raises(InputError, match="one whole number for each of the 2 games"):
        Batch(2).step(actions)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint64, ">i4"])
def test_any_integer_type_is_taken(dtype):
    batch = Batch(2)
    batch.step(np.zeros(4, dtype)[::2])
    assert batch.to_move.tolist() == [1, 1]


def test_too_many_games_are_refused_at_once():
    with pytest.raises(InputError, match="num_games must be a whole number from 1 to 16,777,216"):
        Batch(10**12)


@pytest.mark.parametrize("copy", [True, False])
def test_a_pickle_goes_on_identically_and_independently(copy):
    batch = Batch(10, num_players=3, seed=0, goal=30, copy=copy)
    history(batch, 7)
    twin = pickle.loads(pickle.dumps(batch))
    assert np.array_equal(history(batch), history(twin))


def arrays_of_a_step(batch):
    return *batch.step(trade(batch)), batch.observations, batch.masks, batch.to_move, batch.final_hands


def test_the_arrays_of_each_step_can_be_kept_and_are_those_of_the_views():
    batch, reusing = Batch(200, seed=0, goal=2), Batch(200, seed=0, goal=2, copy=False)
    kept = [arrays_of_a_step(batch) for _ in range(30)]
    batch.reset()
    for arrays in kept:
        np.testing.assert_equal(arrays, arrays_of_a_step(reusing))
    assert any(arrays[0].any() for arrays in kept)


def test_writing_to_the_arrays_changes_no_game():
    batch = Batch(2, seed=0, record_rolls=True)
    batch.observations[:] = batch.masks[:] = 1
    with pytest.raises(InputError, match="Game 1: player_0 cannot"):
        batch.step([0, 2])
    batch.step([0, 0])
    assert not batch.rolls.observations.any()


def test_without_copies_the_same_read_only_arrays_serve_every_step():
    batch = Batch(2, copy=False)
    for first, second in zip(arrays_of_a_step(batch), arrays_of_a_step(batch), strict=True):
        assert first is second
        assert not first.flags.writeable


@pytest.mark.slow
def test_kernels_compile_where_nothing_can_be_written(tmp_path):
    # Files in the place of the folders stop even root from writing there.
    package = shutil.copytree(
        Path(shapes_env.__file__).parent, tmp_path / "shapes_env", ignore=shutil.ignore_patterns("__pycache__")
    )
    for blocked in (*(file.with_name("__pycache__") for file in package.rglob("__init__.py")), tmp_path / "home"):
        blocked.touch()
    environment = os.environ | dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "home"))
    environment.pop("NUMBA_CACHE_DIR", None)
    script = "import shapes_env as s; print(s.__file__, len(s.roll_outcomes([[0] * 8]).parents))"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    assert output.split() == [str(package / "__init__.py"), "6"]
    assert not list(tmp_path.rglob("*.kernel"))


def test_a_second_process_compiles_nothing():
    script = """
from numba.core import event
import gymnasium, shapes_env
with event.install_recorder("numba:compile") as recorder:
    shapes_env.Batch(2).step([0, 0])
    gymnasium.make_vec("Shapes-v0", 2).reset()
print(len(recorder.buffer))
"""
    counts = (subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2))
    assert "0\n" in counts  # at the first try, where another test has filled the cache
