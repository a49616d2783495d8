import json
import random
import sys
import zipfile

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO
from torch import nn
from torch.export import Dim

from shapes_agents import load
from shapes_agents.adapters import from_sb3, from_torch
from shapes_env import InputError, Rules, exact
from shapes_env.game.encoding import masks_of
from shapes_training import LuckAdjustment, ShapesFeatures, ShapesVecEnv

VIEWS = np.random.default_rng(0).integers([6, 6, 6, 2] * 2, size=(5000, 8)).astype(np.float32)
MASKS = masks_of(Rules(), VIEWS)
SMALL = {"n_steps": 8, "batch_size": 32, "n_epochs": 1, "seed": 0, "device": "cpu"}


def saved(model, folder):
    model.save(folder / "model.zip")
    return folder / "model.zip"


@pytest.fixture(scope="module")
def maskable(tmp_path_factory):
    """A user's own model, with the features and the luck adjustment."""
    env = LuckAdjustment(ShapesVecEnv(4, goal=2))
    model = MaskablePPO("MlpPolicy", env, policy_kwargs={"features_extractor_class": ShapesFeatures}, **SMALL)
    env.use_critic(model)
    return model, saved(model.learn(64), tmp_path_factory.mktemp("sb3"))


def test_a_maskable_ppo_zip_plays_and_samples_as_its_model_does(maskable):
    model, path = maskable
    np.testing.assert_array_equal(load(path)(VIEWS, MASKS), model.predict(VIEWS, None, None, True, MASKS)[0])
    chances = model.policy.get_distribution(torch.tensor(VIEWS), MASKS).distribution.probs.detach()
    np.testing.assert_allclose(load(f"{path},sample=true")(VIEWS, MASKS), chances, atol=1e-6)


def test_loading_a_zip_changes_no_generator(maskable):
    def states():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()  # noqa: NPY002

    before = states()
    load(maskable[1])
    assert states() == before


def test_the_command_grades_a_zip(maskable, shapes):
    model, path = maskable
    result = json.loads(shapes("grade", path, "--quick", "--json").stdout)
    assert result["score_vs_optimal"] == pytest.approx(exact.quick_grade(from_sb3(model), goal=2).score_vs_optimal)


def test_a_model_of_another_game_is_told_both_spaces(tmp_path):
    pole = gymnasium.make("CartPole-v1")
    with pytest.raises(
        InputError, match=r"\(4,\), float32\) and actions Discrete\(2\)\. Shapes .*\(8,\).*Discrete\(4\)"
    ):
        load(saved(DQN("MlpPolicy", pole, buffer_size=10), tmp_path))
    pole.observation_space, pole.action_space = gymnasium.spaces.Box(-1, 1, (8,)), gymnasium.spaces.Discrete(4)
    with pytest.raises(InputError, match=r"Box\(-1.0, 1.0, \(8,\).* Box\(0, 255, \(8,\)"):
        load(saved(DQN("MlpPolicy", pole, buffer_size=10), tmp_path))


def test_a_model_of_another_table_is_told_where_it_fits(tmp_path):
    path = saved(PPO("MlpPolicy", ShapesVecEnv(4, num_players=3), **SMALL), tmp_path)
    with pytest.raises(InputError, match="It fits 3 players and gift=choose"):
        load(path, 2)
    assert load(path)(np.zeros((1, 15), np.float32), np.eye(6, dtype=np.int8)[:1]).tolist() == [0]


def test_a_damaged_zip_gives_a_clear_error_or_the_same_agent(maskable, tmp_path):
    content, path, rng = maskable[1].read_bytes(), tmp_path / "damaged.zip", np.random.default_rng(0)
    expected, refusals = load(maskable[1])(VIEWS[:200], MASKS[:200]), []
    for place in rng.integers(len(content), size=20):
        for damaged in (content[:place], content[:place] + bytes([content[place] ^ 64]) + content[place + 1 :]):
            path.write_bytes(damaged)
            try:
                np.testing.assert_array_equal(load(path)(VIEWS[:200], MASKS[:200]), expected)
            except InputError as error:
                refusals.append(str(error))
    assert len(refusals) > 20
    assert all(str(path) in refusal and "\n" not in refusal for refusal in refusals)
    zipfile.ZipFile(path, "w").close()
    with pytest.raises(InputError, match="is not a Stable-Baselines3 model"):
        load(path)


FORKED = """
import signal, gymnasium, numpy, torch
from sb3_contrib import MaskablePPO

def make(**options):
    signal.alarm(300)  # a worker that hangs must not outlive the test
    return gymnasium.make("shapes_env:Shapes-v0", goal=3, **options)

torch.set_num_threads(2)
MaskablePPO("MlpPolicy", make()).save("model.zip")
torch.ones(1_000_000).exp()  # starts the threads that a forked worker lacks
envs = gymnasium.vector.AsyncVectorEnv([lambda: make(opponent="model.zip")], context="fork")
envs.reset(seed=0)
for _ in range(20):
    envs.step(numpy.zeros(1, int))
envs.close()
"""


@pytest.mark.slow
def test_a_zip_plays_in_a_forked_worker(tmp_path, start_process):
    process = start_process(sys.executable, "-c", FORKED, cwd=tmp_path)
    _, errors = process.communicate()
    assert process.returncode == 0, errors


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "converted",
    [
        lambda network: torch.jit.freeze(torch.jit.script(network)),
        lambda network: torch.export.export(network, (torch.zeros(7, 8),)),
        lambda network: torch.export.export(network, (torch.zeros(7, 8),), dynamic_shapes=[{0: Dim("n")}]).module(),
    ],
    ids=["frozen", "exported", "exported for any batch"],
)
def test_a_frozen_or_exported_module_plays_as_the_original(converted):
    network = nn.Sequential(nn.Linear(8, 16), nn.Dropout(0.5), nn.Linear(16, 4)).eval()
    original, other = (from_torch(each, sample=True, illegal_action="mask") for each in (network, converted(network)))
    for count in (1, 100):
        np.testing.assert_allclose(other(VIEWS[:count], MASKS[:count]), original(VIEWS, MASKS)[:count], atol=1e-5)


def test_a_module_needs_no_illegal_action_where_it_makes_no_difference():
    network = nn.Linear(8, 4, bias=False)
    nn.init.zeros_(network.weight)
    network.weight.data[1, 0] = 1  # it asks for a triangle with any circles, and a roll is its second choice
    np.testing.assert_array_equal(from_torch(network)(VIEWS, MASKS), MASKS[:, 1])


def test_a_module_that_ends_in_a_softmax_gets_no_second_one():
    with pytest.raises(InputError, match="leave out its last softmax"):
        from_torch(nn.Sequential(nn.Linear(8, 4), nn.Softmax(1)), sample=True, illegal_action="mask")(VIEWS, MASKS)


def test_a_torch_module_plays_without_dropout_and_is_left_in_its_mode():
    network = nn.Sequential(nn.Linear(8, 16), nn.Dropout(0.5), nn.Linear(16, 4))
    actions = from_torch(network, illegal_action="mask")(VIEWS, MASKS)
    assert network[1].training
    scores = network.eval()(torch.tensor(VIEWS)).detach().numpy()
    assert (actions == np.where(MASKS, scores, -np.inf).argmax(axis=1)).mean() > 0.999
    with pytest.raises(InputError, match=r"shape \(5000, 4\), not \(5000, 3\)"):
        from_torch(nn.Linear(8, 3))(VIEWS, MASKS)
