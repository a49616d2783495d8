"""A learner's recording is one curve, however often it is reloaded, and merges only with its own seeds."""

import json

import numpy as np
import pytest
from sb3_contrib import ARS, MaskablePPO
from sb3_contrib.ppo_mask import MlpPolicy
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import CheckpointCallback, ConvertCallback
from stable_baselines3.common.vec_env import VecNormalize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from shapes_env import InputError
from shapes_training import LeagueCallback, LeagueVecEnv, Recorder, Run
from shapes_training.results.run_folder import read_recording

CHEAP = {"games": 10, "quick_grade": False, "exploitability": False}
GO_ON = {"reset_num_timesteps": False}


def league(**arguments):
    return LeagueVecEnv(8, **{"opponents": {"self": 1, "trader": 1}, "goal": 2} | arguments)


def ppo(env=None, policy="MlpPolicy", **arguments):
    return MaskablePPO(policy, env or league(), n_steps=16, n_epochs=1, **arguments)


def recording(out, **arguments):
    return LeagueCallback(out, 128, **CHEAP | arguments)


@pytest.mark.parametrize("make", [ppo, lambda: DQN("MlpPolicy", league(), buffer_size=500)], ids=["ppo", "dqn"])
def test_a_reloaded_model_goes_on_with_its_curve(tmp_path, make):
    out, model = tmp_path / "mine", make()
    model.learn(256, callback=recording(out)).save(tmp_path / "model")
    first, about = Run(out).metrics, read_recording(out)
    type(model).load(tmp_path / "model", league()).learn(256, callback=recording(out, against="random"), **GO_ON)
    rows = Run(out).metrics
    assert [row["steps"] for row in rows] == [128, 256, 384, 512]
    assert rows[:2] == first
    assert (np.diff([row["seconds"] for row in rows]) > 0).all()
    assert [opponent.name for opponent in Run(out).opponents] == ["trader", "trader", "random", "random"]
    assert read_recording(out) == about


def test_rows_after_the_checkpoint_are_set_aside_and_a_later_checkpoint_no_longer_fits(tmp_path):
    out = tmp_path / "mine"
    ppo().learn(512, callback=[CheckpointCallback(16, tmp_path, "model"), recording(out)])
    abandoned = (out / "metrics.jsonl").read_text()
    MaskablePPO.load(tmp_path / "model_256_steps", league()).learn(128, callback=recording(out), **GO_ON)
    assert [row["steps"] for row in Run(out).metrics] == [128, 256, 384]
    assert [point.step for point in EventAccumulator(str(out / "tensorboard")).Reload().Scalars("score")] == [
        128,
        256,
        384,
    ]
    assert (out / "metrics-before-restart.jsonl").read_text() == abandoned
    with pytest.raises(InputError, match="not those of this learner"):
        MaskablePPO.load(tmp_path / "model_512_steps", league()).learn(128, callback=recording(out), **GO_ON)


def test_another_learner_or_another_game_cannot_take_a_recording_over(tmp_path):
    out = tmp_path / "mine"
    own, other = (ppo().learn(128, callback=recording(tmp_path / name)) for name in ("mine", "other"))
    rows = Run(out).metrics
    with pytest.raises(InputError, match="not those of this learner"):
        other.learn(128, callback=recording(out), **GO_ON)
    with pytest.raises(InputError, match=r"already exists.*reset_num_timesteps=False"):
        ppo().learn(128, callback=recording(out))
    own.set_env(league(goal=3))
    with pytest.raises(InputError, match="has the rules"):
        own.learn(128, callback=recording(out), **GO_ON)
    assert Run(out).metrics == rows


def test_settings_that_change_on_the_way_are_stored(tmp_path):
    model, callback = ppo(), recording(tmp_path / "mine")
    model.learn(128, callback=callback).ent_coef = 0.5
    model.learn(128, callback=callback, **GO_ON).learn(128, callback=callback, **GO_ON)
    settings = read_recording(tmp_path / "mine")["settings"]
    assert (settings["ent_coef"], {step: each["ent_coef"] for step, each in settings["from_step"].items()}) == (
        0,
        {"128": 0.5},
    )


def test_a_recorder_resumes_from_its_bookmark_and_the_old_one_then_stops(tmp_path):
    old = Recorder(tmp_path / "mine", **CHEAP, goal=2)
    old.record("trader", 1)
    bookmark = json.loads(json.dumps(old.bookmark(1)))
    Recorder(tmp_path / "mine", **CHEAP, resume=bookmark, goal=2).record("trader", 2)
    with pytest.raises(InputError, match="Another learner has gone on"):
        old.record("trader", 3)
    for out, resume, message in [
        ("none", bookmark, "no recording to resume"),
        ("mine", True, "what Recorder.bookmark"),
    ]:
        with pytest.raises(InputError, match=message):
            Recorder(tmp_path / out, **CHEAP, resume=resume, goal=2)
    assert [row["steps"] for row in Run(tmp_path / "mine").metrics] == [1, 2]


class Wide(MlpPolicy):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, net_arch=[256], **kwargs)


def exchanging(action):
    return lambda observations, masks: action * masks[:, action]


LEARNERS = {
    "plain": lambda seed: (ppo(seed=seed), {}),
    "no masks": lambda seed: (ppo(seed=seed), {"use_masking": False}),
    "no masks, and losing": lambda seed: (ppo(league(illegal_action="lose"), seed=seed), {"use_masking": False}),
    "normalized": lambda seed: (ppo(VecNormalize(league()), seed=seed), {}),
    "normalized rewards": lambda seed: (ppo(VecNormalize(league(), norm_obs=False), seed=seed), {}),
    "schedule": lambda seed: (ppo(learning_rate=lambda left: 3e-4 * left, seed=seed), {}),
    "one function": lambda seed: (ppo(league(opponents={exchanging(1): 1}), seed=seed), {}),
    "another function": lambda seed: (ppo(league(opponents={exchanging(2): 1}), seed=seed), {}),
    "ars": lambda seed: (ARS("LinearPolicy", league(), n_delta=1, seed=seed), {}),
    "noisier ars": lambda seed: (ARS("LinearPolicy", league(), n_delta=1, delta_std=0.1, seed=seed), {}),
}


def settings_of(out, model, options=None, others=(), label=None):
    model.learn(0, callback=[recording(out, label=label), *others], **options or {})
    return read_recording(out)["settings"]


def test_settings_are_equal_for_seeds_and_differ_for_all_else(tmp_path):
    seen = []
    for name, make in LEARNERS.items():
        first, second = (settings_of(tmp_path / f"{name}{seed}", *make(seed)) for seed in (0, 1))
        assert first == second
        assert first not in seen
        assert "undescribed" not in first
        seen.append(first)


def test_settings_name_what_they_cannot_describe_unless_there_is_a_label(tmp_path):
    def steer(names, _):
        return True

    assert settings_of(tmp_path / "policy", ppo(policy=Wide))["undescribed"] == ["Wide"]
    assert settings_of(tmp_path / "callback", ppo(), others=[ConvertCallback(steer)])["undescribed"] == ["steer"]
    trained = ppo(league(opponents={"trader": 1})).learn(128)
    assert settings_of(tmp_path / "trained", trained)["undescribed"] == ["earlier training"]
    labelled = settings_of(tmp_path / "label", ppo(policy=Wide), label="wide")
    assert ("undescribed" in labelled, labelled["policy"], labelled["layers"][0]) == (False, "Wide", [256, 8])


def test_a_recording_holds_no_path_of_the_machine(tmp_path):
    (tmp_path / "mine.py").write_text("def policy(observations, masks):\n    return masks.argmax(axis=1)\n")
    spec = f"{tmp_path / 'mine.py'}:policy"
    ppo(league(opponents={spec: 1}), tensorboard_log=str(tmp_path)).learn(
        128, callback=recording(tmp_path / "mine", against=spec)
    )
    for file in ("recording.json", "metrics.jsonl"):
        text = (tmp_path / "mine" / file).read_text()
        assert "mine.py:policy" in text
        assert tmp_path.name not in text


def test_a_recorder_tells_paths_and_long_arrays_apart_and_stores_no_folder(tmp_path):
    settings = {name: tmp_path / name / "data.npy" for name in "ab"} | {"weights": np.arange(2000)}
    stored = read_recording(Recorder(tmp_path / "mine", settings=settings, **CHEAP, goal=2).path)["settings"]
    assert stored["a"] != stored["b"]
    assert stored["a"].startswith("data.npy")
    assert stored["weights"] == list(range(2000))
