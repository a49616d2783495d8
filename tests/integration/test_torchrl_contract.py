"""`ShapesTorchEnv` with TorchRL itself. Imports are inside the tests, since `dev` lacks it."""

import copy
import pickle

import pytest
import torch

pytestmark = pytest.mark.integration


def make(*arguments, **settings):
    from shapes_training.libraries.torchrl import ShapesTorchEnv

    return ShapesTorchEnv(*arguments, **settings)


def roll(tensordict):
    return tensordict.set("action", torch.zeros(tensordict.batch_size, dtype=torch.int64))


def games(env):
    return [game.numpy().tobytes() for game in env.rollout(12, roll, break_when_any_done=False)["observation"]]


def test_an_environment_that_was_never_seeded_throws_fresh_dice_in_each_game_and_copy():
    env = make(2, seat=0)
    assert len({game for _ in range(3) for game in games(pickle.loads(pickle.dumps(env)))}) == 6


def test_a_reset_without_a_seed_continues_a_seeded_stream():
    def two_rollouts():
        env = make(2)
        env.set_seed(0)
        return games(env), games(env)

    first, second = two_rollouts()
    assert first != second
    assert two_rollouts() == (first, second)


def test_the_pixel_render_transform_gets_a_picture_of_each_game():
    from torchrl.record import PixelRenderTransform

    env = make(2, seat=0, render_mode="rgb_array").append_transform(PixelRenderTransform())
    pixels = env.rollout(2, roll)["pixels"]
    assert (pixels.shape[:2], pixels.shape[-1], pixels.dtype) == ((2, 2), 3, torch.uint8)
    assert (pixels[0, 0] != pixels[0, 1]).any()


def test_a_new_opponent_plays_from_the_next_game_even_if_it_is_a_module():
    class Roller(torch.nn.Module):
        def forward(self, observations, masks):
            return masks.argmax(axis=1)

    def opponents_squares(start):
        return env.step(roll(start))["next", "observation"][:, 6].tolist()

    options = {"hands": [[0, 0, 0, 0], [0, 3, 0, 0]], "dice": [1, 2, 1, 2]}
    env = make(2, seat=0, opponent="trader")
    start = env.reset(options=options)
    env.opponent = roller = Roller()
    assert env.opponent is roller
    assert opponents_squares(start) == [1, 1]
    assert opponents_squares(env.reset(options=options)) == [0, 0]


def test_a_deep_copy_is_a_fork_and_a_pickle_drops_the_seed():
    def futures():
        env = make(2, seat=0)
        env.set_seed(0)
        copies = copy.deepcopy(env), copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env
        return [tuple(games(each)) for each in copies]

    assert [one == other for one, other in zip(futures(), futures(), strict=True)] == [True, True, False, True]
    assert len(set(futures())) == 4


def test_a_seed_takes_effect_in_the_games_in_progress():
    def after_a_roll(seed):
        env = make(50, seat=0)
        start = env.reset()
        env.set_seed(seed)
        return env.step(roll(start))["next", "observation"].tolist()

    assert after_a_roll(0) == after_a_roll(0) != after_a_roll(1)


def test_torchrls_gym_env_makes_the_gymnasium_environment():
    from torchrl.envs import GymEnv, check_env_specs

    env = GymEnv("shapes_env:Shapes-v0", goal=2, categorical_action_encoding=True)
    check_env_specs(env)
    assert env.rollout(1000, roll)["next", "reward"][-1].abs() == 1
    check_env_specs(GymEnv("shapes_env:Shapes-v0"))


def test_games_that_a_step_mask_leaves_out_stay_as_they_are():
    env, twin = (make(3, seat=0, max_episode_steps=2, illegal_action="raise") for _ in range(2))
    env.set_seed(0)
    twin.set_seed(0)
    expected = twin.rollout(2, roll)["next"]
    now = env.reset()
    for _ in range(2):
        now.update({"action": torch.tensor([0, 3, -1]), "_step": torch.tensor([True, False, False])})
        now = env.step(now)["next"]
    assert not now["observation"][1:].any()
    assert now["done"].flatten().tolist() == [True, False, False]
    for _ in range(2):
        now = env.step(roll(now).set("_step", torch.tensor([False, True, True])))["next"]
    assert (now == expected[:, -1]).all()


def test_a_rollout_until_all_are_done_leaves_each_game_at_its_end():
    env = make(20, seat=0, goal=2)
    env.set_seed(0)
    steps = env.rollout(500, roll, break_when_any_done=False, break_when_all_done=True)["next"]
    assert steps["done"][:, -1].all()
    assert not steps["done"][:, -2].all()
    assert (steps["observation"][:, -1, [2, 6]].amax(dim=1) >= 2).all()


def test_it_plays_the_same_games_on_a_device_that_numpy_cannot_read():
    from torch._lazy import ts_backend

    def observations(env):
        env.set_seed(0)
        now = roll(env.reset()).set("_step", torch.tensor([True, False]))
        now = env.step(now)["next"].set("_reset", torch.tensor([[False], [True]]))
        return env.reset(now)["observation"]

    ts_backend.init()  # the one device other than the CPU that needs no hardware
    expected = observations(make(2)).tolist()
    for env in (make(2, device="lazy:0"), make(2).to("lazy:0")):
        seen = observations(env)
        assert (seen.device.type, seen.cpu().tolist()) == ("lazy", expected)


def test_a_mistyped_reset_is_refused():
    with pytest.raises(TypeError, match="hands"):
        make(2).reset(hands=[[0] * 4] * 2)
