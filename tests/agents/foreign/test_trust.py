"""Opening a zip, or a file of statistics, runs none of its code until the user trusts it."""

import base64
import io
import json
import os
import pickle
import zipfile

import numpy as np
import pytest
import torch
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

from shapes_agents import load
from shapes_agents.adapters import from_sb3
from shapes_env import InputError, Rules
from shapes_env.agents.foreign.fit import probes
from shapes_training import ShapesFeatures, ShapesVecEnv

POSITIONS = probes(Rules(goal=3))


class Marker:
    """Unpickling it makes a folder."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def small(env=None, **options):
    return PPO("MlpPolicy", env or ShapesVecEnv(4, goal=3), n_steps=8, batch_size=32, n_epochs=1, seed=0, **options)


def rewritten(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {each: archive.read(each) for each in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for each, content in members.items():
            archive.writestr(each, change(content) if each == name else content)


def with_pickle(path, key, content):
    entry = {key: {":serialized:": base64.b64encode(content).decode()}}
    rewritten(path, "data", lambda data: json.dumps(json.loads(data) | entry))


@pytest.fixture
def path(tmp_path):
    small().save(tmp_path / "model.zip")
    return tmp_path / "model.zip"


@pytest.mark.parametrize("key", ["policy_class", "policy_kwargs", "observation_space", "_last_obs", "num_timesteps"])
def test_a_marker_in_a_zip_is_refused_by_name_and_does_not_run(path, tmp_path, key):
    with_pickle(path, key, pickle.dumps(Marker(tmp_path / "ran")))
    with pytest.raises(InputError, match=r"holds \w+\.mkdir, .* name it \S+model.zip,trust=true"):
        load(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["policy.pth", "policy.optimizer.pth", "pytorch_variables.pth"])
def test_a_marker_among_the_tensors_is_refused_and_does_not_run(path, tmp_path, name):
    torch.save({"weight": Marker(tmp_path / "ran")}, content := io.BytesIO())
    rewritten(path, name, lambda _: content.getvalue())
    with pytest.raises(InputError, match=f"mkdir in {name}.*trust=true"):
        load(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("trust", ["false", "true"])
def test_what_playing_does_not_need_is_never_unpickled(path, tmp_path, trust):
    with_pickle(path, "lr_schedule", pickle.dumps(Marker(tmp_path / "ran")))
    assert load(f"{path},trust={trust}").rules.goal == 3
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["th.load", "warnings.warn", "np", "BaseModel.load", "get_device", "partial"])
def test_an_allowed_module_does_not_lend_what_it_imported(path, name):
    texts = b"".join(b"\x8c%c%b" % (len(text), text) for text in (b"stable_baselines3.common.policies", name.encode()))
    with_pickle(path, "policy_class", pickle.PROTO + b"\x04" + texts + pickle.STACK_GLOBAL + pickle.STOP)
    with pytest.raises(InputError, match=f"policies.{name}, which could run any code"):
        load(path)


def test_a_marker_in_the_statistics_runs_only_with_trust(tmp_path):
    model = small(env := VecNormalize(ShapesVecEnv(4, goal=3))).learn(32)
    model.save(tmp_path / "model.zip")
    env.note = Marker(tmp_path / "ran")
    env.save(statistics := tmp_path / "statistics.pkl")
    spec = f"{tmp_path / 'model.zip'},vecnormalize={statistics}"
    with pytest.raises(InputError, match=r"statistics.pkl holds \w+\.mkdir, .*statistics.pkl,trust=true"):
        load(spec)
    with pytest.raises(InputError, match="pass trust=True"):
        from_sb3(model, vecnormalize=statistics)
    assert not (tmp_path / "ran").exists()
    np.testing.assert_array_equal(load(f"{spec},trust=true")(*POSITIONS), from_sb3(model)(*POSITIONS))
    assert (tmp_path / "ran").exists()


def test_a_class_of_the_training_script_is_named_and_loads_with_trust(tmp_path):
    class Mine(FlattenExtractor):
        pass

    model = small(policy_kwargs={"features_extractor_class": Mine})
    model.save(path := tmp_path / "model.zip")
    with pytest.raises(InputError, match="holds the class Mine"):
        load(path)
    np.testing.assert_array_equal(load(f"{path},trust=true")(*POSITIONS), from_sb3(model)(*POSITIONS))


@pytest.mark.parametrize(
    "make",
    [
        lambda: small(learning_rate=lambda left: 1e-3 * np.sqrt(left), clip_range=lambda left: 0.2 * left),
        lambda: small(policy_kwargs={"activation_fn": nn.GELU, "optimizer_class": torch.optim.AdamW}),
        lambda: small(policy_kwargs={"features_extractor_class": ShapesFeatures, "net_arch": {"pi": [4], "vf": []}}),
        lambda: A2C("MlpPolicy", ShapesVecEnv(4, goal=3), seed=0),
        lambda: A2C("MlpPolicy", ShapesVecEnv(4, goal=3), seed=0, policy_kwargs={"optimizer_class": RMSpropTFLike}),
    ],
)
def test_stock_parts_and_schedules_need_no_trust(tmp_path, make):
    model = make().learn(32)
    model.observation_space.sample()
    model.save(tmp_path / "model.zip")
    np.testing.assert_array_equal(load(tmp_path / "model.zip")(*POSITIONS), from_sb3(model)(*POSITIONS))
