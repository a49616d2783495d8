"""`ShapesVecEnv` keeps the contract of Stable-Baselines3's `DummyVecEnv`."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecVideoRecorder

from shapes_env import InputError
from shapes_training import ShapesVecEnv

EMPTY = [0, 0, 0, 0]


def dummy(count, **settings):
    return DummyVecEnv([lambda: gymnasium.make("shapes_env:Shapes-v0", **settings)] * count)


def game(envs):
    return np.array([envs.step(np.zeros(envs.num_envs, int))[0] for _ in range(12)]).tobytes()


def test_options_for_each_game_steps_and_infos_are_those_of_dummy_vec_env():
    def program(envs):
        envs.set_options(
            [
                {"hands": np.array([[0, 3, 8, 0], EMPTY]), "dice": [1, 2, 4, 5]},
                {"hands": [[3, 0, 0, 0], EMPTY], "dice": [1, 2, 1, 3, 4, 5, 4, 6]},
                {"to_move": 1, "dice": [4, 5, 1, 2] * 3},
            ]
        )
        seen = [envs.reset(), copy.deepcopy(envs.reset_infos)]
        seen += [envs.step(np.array(actions)) for actions in ([0, 3, 0], [2, 1, 0])]
        return [*seen, envs.reset_infos]

    seen = program(ShapesVecEnv(3, seat=0, max_episode_steps=2))
    assert [info["TimeLimit.truncated"] for info in seen[3][3]] == [False, True, True]
    np.testing.assert_equal(seen, program(dummy(3, seat=0, max_episode_steps=2)))


def test_attributes_methods_and_pictures_are_those_of_dummy_vec_env():
    def program(envs):
        envs.set_options([{}, {"hands": [[3, 0, 0, 0], EMPTY]}])
        envs.reset()
        envs.set_attr("label", "a")
        envs.set_attr("label", "b", indices=-1)
        return [
            [envs.get_attr(name) for name in ("label", "seat", "opponent", "render_mode")],
            [envs.has_attr(name) for name in ("action_masks", "colour")],
            envs.env_method("action_masks", indices=[1]),
            envs.get_attr("action_masks", 1)[0](),
            envs.metadata["render_fps"],
            envs.get_images(),
            envs.render(),
        ]

    settings = {"seat": 0, "render_mode": "rgb_array"}
    np.testing.assert_equal(program(ShapesVecEnv(2, **settings)), program(dummy(2, **settings)))


def test_vec_video_recorder_writes_a_video(tmp_path):
    moviepy = pytest.importorskip("moviepy")
    envs = ShapesVecEnv(2, render_mode="rgb_array", seed=0)
    recorder = VecVideoRecorder(envs, str(tmp_path), lambda step: step == 0, video_length=2)
    recorder.reset()
    for _ in range(2):
        recorder.step(np.zeros(2, int))
    recorder.close()
    with moviepy.VideoFileClip(recorder.video_path) as clip:
        assert (clip.n_frames, clip.get_frame(0).shape) == (3, envs.render().shape)


@pytest.mark.parametrize(
    ("make", "change", "squares"),
    [
        (ShapesVecEnv, lambda envs: setattr(envs.unwrapped, "opponent", "roller"), [0, 0, 0]),
        (ShapesVecEnv, lambda envs: envs.set_attr("opponent", "roller", indices=[0, 2]), [0, 1, 0]),
        (ShapesVecEnv, lambda envs: envs.env_method("set_wrapper_attr", "opponent", "roller", indices=1), [1, 0, 1]),
        (dummy, lambda envs: envs.env_method("set_wrapper_attr", "opponent", "roller", indices=1), [1, 0, 1]),
    ],
)
def test_a_new_opponent_plays_from_the_next_game(make, change, squares):
    def start():
        envs.set_options({"hands": [EMPTY, [0, 3, 0, 0]], "dice": [1, 2, 1, 2]})
        envs.reset()

    envs = VecMonitor(make(3, seat=0, opponent="trader"))
    start()
    change(envs)
    assert envs.step(np.zeros(3, int))[0][:, 6].tolist() == [1, 1, 1]
    start()
    assert envs.step(np.zeros(3, int))[0][:, 6].tolist() == squares


@pytest.mark.parametrize("seed", [None, 0])
def test_a_pickle_is_a_twin_only_in_mid_game_or_if_it_is_seeded_again(seed):
    envs = ShapesVecEnv(2, seed=seed, goal=30)
    copies = [pickle.loads(pickle.dumps(envs)) for _ in range(4)]
    for each in copies:
        each.reset()
    assert game(pickle.loads(pickle.dumps(copies[0]))) == game(copies[0])
    assert len(set(map(game, copies))) == 4
    for each in copies:
        each.seed(1)
        each.reset()
    assert len(set(map(game, copies))) == 1


def test_a_deep_copy_is_a_fork_and_a_seed_takes_effect_at_once():
    def futures():
        envs = ShapesVecEnv(2, seed=0)
        envs.reset()
        copies = [copy.deepcopy(envs) for _ in range(4)]
        for each in copies[:2]:
            each.seed(1)
        return [game(each) for each in (*copies, envs)]

    found = futures()
    assert found == futures()
    assert found[0] == found[1]
    assert len(set(found)) == 4


def test_a_copy_judges_the_luck_of_its_own_rolls():
    envs = ShapesVecEnv(2, seat=0, seed=0)
    envs.watch()
    envs.reset()
    copied, lucks = pickle.loads(pickle.dumps(envs)), []
    for each in (copied, envs):
        each.step(np.zeros(2, int))
        lucks.append(each.luck(lambda observations: observations[:, [0, 4]]).tolist())
    assert lucks[0] == lucks[1] != [0, 0]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda envs: envs.step(np.zeros(3, int)), "call reset"),
        (lambda envs: envs.set_options([{}, {}]), "or 3 of them"),
        (lambda envs: envs.set_attr("opponent", "roller", indices=3), "An index must be"),
    ],
)
def test_misuse_is_named(misuse, message):
    with pytest.raises(InputError, match=message):
        misuse(ShapesVecEnv(3))
