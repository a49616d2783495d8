"""Through the loader, a model plays the very games that it plays in its training environment."""

import pickle
import warnings

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.wrappers import FrameStackObservation
from sb3_contrib import ARS, QRDQN, TRPO, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize
from torch import nn

import shapes_env
from shapes_agents import load
from shapes_agents.adapters import from_sb3, from_torch
from shapes_env import InputError, Rules, exact
from shapes_env.agents.specs import Spec
from shapes_env.game.encoding import masks_of

ROLLOUT = {"n_steps": 16, "batch_size": 16}
REPLAY = {"buffer_size": 50, "learning_starts": 8}
OPTIONS = {
    MaskablePPO: ROLLOUT | {"n_epochs": 1},
    PPO: ROLLOUT | {"n_epochs": 1},
    A2C: {},
    TRPO: ROLLOUT | {"n_critic_updates": 1},
    ARS: {"n_delta": 2, "zero_policy": False},
    DQN: REPLAY,
    QRDQN: REPLAY,
}
VIEWS = np.random.default_rng(0).integers([6, 6, 3, 2] * 2, size=(500, 8)).astype(np.float32)
MASKS = masks_of(Rules(), VIEWS)


def new_env(**options):
    return gymnasium.make("shapes_env:Shapes-v0", opponent="roller", goal=3, **options)


def vector(**options):
    return DummyVecEnv([lambda: new_env(**options)])


def trained(algorithm, env):
    return algorithm(
        "MlpPolicy", env, seed=1, device="cpu", policy_kwargs={"net_arch": [8]}, **OPTIONS[algorithm]
    ).learn(32)


def saved(model, path):
    model.save(path)
    return path


def games(act, **options):
    """What the learner saw and earned in some seeded games, and how many of its actions were illegal."""
    env, history, illegal = new_env(**options), [], 0
    for seed in range(8):
        (view, info), over = env.reset(seed=seed), False
        while not over:
            view, reward, won, cut, info = env.step(int(act(view[None], info["action_mask"][None])[0]))
            history.append((view.tolist(), reward))
            illegal, over = illegal + info["illegal_action"], won or cut
    return history, illegal


def own_games(model, normalize=lambda views: views, **options):
    def act(views, masks):
        masking = {"action_masks": masks} if isinstance(model, MaskablePPO) else {}
        return model.predict(normalize(views), deterministic=True, **masking)[0]

    return games(act, **options)


def our_games(policy, **options):
    return games(policy, illegal_action="raise", **options)[0]


@pytest.mark.filterwarnings("error:.*VecNormalize")
@pytest.mark.parametrize(("algorithm", "players"), [*((each, 2) for each in OPTIONS), (DQN, 3)])
def test_a_model_plays_the_games_that_it_plays_in_its_environment(tmp_path, algorithm, players):
    model = trained(algorithm, vector(num_players=players))
    path = saved(model, tmp_path / "model.zip")
    expected, illegal = own_games(model, num_players=players)
    assert (illegal > 0) == (algorithm is not MaskablePPO)
    for policy in (load(path, players), from_sb3(model), from_sb3(model.policy)):
        assert our_games(policy, num_players=players) == expected


def test_a_setting_plays_the_best_legal_action_and_from_torch_offers_both(tmp_path):
    model = trained(DQN, vector())
    path, network = saved(model, tmp_path / "model.zip"), model.q_net.q_net
    best_legal = np.where(MASKS, network(torch.tensor(VIEWS)).detach(), -np.inf).argmax(axis=1)
    assert (load(path)(VIEWS, MASKS) != best_legal).any()
    masked = from_sb3(model, illegal_action="mask"), from_torch(network, illegal_action="mask")
    for policy in (load(f"{path},illegal_action=Mask"), *masked):
        np.testing.assert_array_equal(policy(VIEWS, MASKS), best_legal)
    assert our_games(from_torch(network, illegal_action="roll")) == own_games(model)[0]
    with pytest.warns(UserWarning, match="prefers an illegal action"):
        np.testing.assert_array_equal(from_torch(network)(VIEWS, MASKS), best_legal)
    with pytest.raises(InputError, match="illegal_action must be one of roll, mask, not 'lose'"):
        load(f"{path},illegal_action=lose")
    with pytest.raises(InputError, match="cannot sample"):
        load(f"{path},sample=true")


def test_a_sampling_model_rolls_as_often_as_it_picks_a_roll_or_an_illegal_action(tmp_path):
    model = trained(PPO, vector())
    own = model.policy.get_distribution(torch.tensor(VIEWS)).distribution.probs.detach().numpy()
    chances = load(f"{saved(model, tmp_path / 'model.zip')},sample=true")(VIEWS, MASKS)
    np.testing.assert_allclose(chances[:, 1:], (own * MASKS)[:, 1:], atol=1e-6)
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-6)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_a_torch_module_may_have_another_precision(dtype):
    network = nn.Linear(8, 4).to(dtype)
    scores = network(torch.tensor(VIEWS, dtype=dtype)).detach().float()
    actions = from_torch(network, illegal_action="mask")(VIEWS, MASKS)
    np.testing.assert_array_equal(actions, np.where(MASKS, scores, -np.inf).argmax(axis=1))


def test_a_model_whose_weights_are_nan_is_refused():
    model = trained(PPO, vector())
    nn.init.constant_(model.policy.action_net.bias, torch.nan)
    with pytest.raises(InputError, match="NaN"):
        from_sb3(model)(VIEWS, MASKS)


@pytest.mark.parametrize("algorithm", [MaskablePPO, DQN, ARS])
def test_a_normalized_model_plays_with_its_statistics_and_is_refused_without(tmp_path, algorithm):
    env = VecNormalize(vector(seat=0), clip_obs=1.5)
    model = trained(algorithm, env)
    (tmp_path / "lr=1,seed=2").mkdir()
    path, statistics = saved(model, tmp_path / "model.zip"), saved(env, tmp_path / "lr=1,seed=2" / "vecnormalize.pkl")
    with pytest.raises(InputError, match="VecNormalize") as refusal:
        load(path)
    spec = f"{path},vecnormalize={statistics}"
    assert spec in str(refusal.value)
    bare = algorithm.load(path)
    with pytest.raises(InputError, match=r"from_sb3\(model, vecnormalize="):
        from_sb3(bare)
    with pytest.raises(InputError, match="VecNormalize"):
        load(saved(bare, tmp_path / "again.zip"))

    expected = own_games(model, env.normalize_obs)[0]
    for policy in (
        from_sb3(model),
        pickle.loads(pickle.dumps(load(spec))),
        from_sb3(bare, vecnormalize=statistics),
        from_sb3(algorithm.load(path, VecNormalize.load(statistics, vector()))),
    ):
        assert our_games(policy) == expected
    assert our_games(load(f"{path},vecnormalize=false")) == own_games(model)[0] != expected


def test_a_normalized_model_that_was_given_another_environment_is_still_refused(tmp_path):
    path = saved(trained(PPO, VecNormalize(vector())), tmp_path / "model.zip")
    model = PPO.load(path, vector())
    with pytest.raises(InputError, match="trained behind VecNormalize"):
        from_sb3(model)
    with pytest.raises(InputError, match="trained behind VecNormalize"):
        load(saved(model, tmp_path / "again.zip"))
    with pytest.raises(InputError, match="its VecNormalize is new"):
        from_sb3(PPO.load(path, VecNormalize(vector())))


def test_a_dqn_that_has_lost_the_signs_of_its_training_plays_with_a_warning(tmp_path):
    model = DQN.load(saved(trained(DQN, vector()), tmp_path / "model.zip"), vector())
    with pytest.warns(UserWarning, match="no longer shows whether it was trained behind VecNormalize"):
        policy = load(saved(model, tmp_path / "again.zip"))
    assert our_games(policy) == own_games(model)[0]
    with warnings.catch_warnings(action="error"):
        from_sb3(model, vecnormalize=False)


def test_normalized_rewards_need_no_statistics(tmp_path):
    model = trained(PPO, VecNormalize(vector(), norm_obs=False))
    for policy in (load(saved(model, tmp_path / "model.zip")), from_sb3(model)):
        assert our_games(policy) == own_games(model)[0]


def test_the_wrong_statistics_are_refused_with_the_cause(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trained(PPO, VecNormalize(vector())).save("model.zip")
    VecNormalize(vector(num_players=3)).save("three.pkl")
    VecNormalize(vector(), norm_obs=False).save("rewards.pkl")
    (tmp_path / "list.pkl").write_bytes(pickle.dumps([]))
    (tmp_path / "empty.pkl").touch()
    causes = {
        "three.pkl": r"(?s)statistics are for .*\(15,\).* model.zip has .*\(8,\)",
        "rewards.pkl": "norm_obs=False",
        "list.pkl": "holds a list",
        "empty.pkl": "Cannot read empty.pkl",
        "gone.pkl": "no file of VecNormalize statistics at gone.pkl",
        "true": "must be the file",
    }
    for value, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            load(f"model.zip,vecnormalize={value}")


def test_a_config_finds_the_statistics_from_its_own_folder(tmp_path):
    folder = tmp_path.resolve() / "a=1,b=2"
    spec = Spec.parse(str(Spec.parse("m.zip, VecNormalize = logs/v.pkl,sample=true").within(folder)))
    assert (spec.path, spec.vecnormalize, spec.settings["sample"]) == (folder / "m.zip", folder / "logs/v.pkl", "true")
    assert Spec.parse("m.zip,vecnormalize=false").within(folder).vecnormalize is False


def test_a_model_with_a_memory_is_told_why_it_cannot_play(tmp_path):
    small = {"policy_kwargs": {"lstm_hidden_size": 4, "net_arch": []}}
    for model, cause in (
        (RecurrentPPO("MlpLstmPolicy", vector(), **small, **ROLLOUT), "is recurrent"),
        (trained(PPO, VecFrameStack(vector(), 2)), "a stack of (2 )?frames"),
        (trained(PPO, FrameStackObservation(new_env(), 3)), "a stack of 3 frames"),
    ):
        with pytest.raises(InputError, match=f"{cause}.* single positions"):
            load(saved(model, tmp_path / "model.zip"))
        with pytest.raises(InputError, match=f"{cause}.* single positions"):
            from_sb3(model)(VIEWS, MASKS)


@pytest.mark.parametrize("normalized", [None, ["observation"], ["observation", "action_mask"]])
def test_a_model_trained_through_supersuit_is_graded_as_it_plays(tmp_path, normalized):
    supersuit = pytest.importorskip("supersuit", reason="it has no wheels for Python 3.13 and later")
    env = supersuit.pettingzoo_env_to_vec_env_v1(shapes_env.parallel_env(goal=2))
    env = supersuit.concat_vec_envs_v1(env, 2, base_class="stable_baselines3")
    env.venv.reset(seed=0)
    torch.manual_seed(0)
    settings = ""
    if normalized:
        env = VecNormalize(env, norm_obs_keys=normalized)
    model = PPO("MultiInputPolicy", env, device="cpu", **OPTIONS[PPO]).learn(64)
    path = saved(model, tmp_path / "model.zip")
    if normalized:
        with pytest.raises(InputError, match="VecNormalize"):
            load(path)
        settings = f",vecnormalize={saved(env, tmp_path / 'statistics.pkl')}"

    def predict(views, masks):
        view = {"observation": views, "action_mask": masks}
        return model.predict(env.normalize_obs(view) if normalized else view, deterministic=True)[0]

    def in_its_environment(views, masks):
        actions = predict(views, masks)
        return np.where(masks[np.arange(len(masks)), actions], actions, 0)

    assert our_games(load(f"{path}{settings}")) == games(predict)[0]
    grade = exact.quick_grade(f"{path}{settings}", games=200, goal=2)
    assert grade == exact.quick_grade(in_its_environment, games=200, goal=2)
