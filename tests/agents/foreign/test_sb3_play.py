"""Through the loader, a model plays the very games that it plays in its training environment."""

import json
import pickle
import re
from contextlib import closing

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.wrappers import FrameStackObservation, TransformAction, TransformObservation
from sb3_contrib import ARS, QRDQN, TRPO, MaskablePPO, RecurrentPPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnvWrapper, VecFrameStack, VecNormalize
from stable_baselines3.dqn.policies import DQNPolicy
from torch import nn

import shapes_env
from shapes_agents import load
from shapes_agents.adapters import from_sb3, from_torch
from shapes_env import InputError, Rules, UntrainedRulesWarning, exact
from shapes_env.agents.specs import Spec
from shapes_env.game.encoding import masks_of
from shapes_training import ShapesVecEnv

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
    return gymnasium.make("shapes_env:Shapes-v0", **{"opponent": "roller", "goal": 3} | options)


def vector(wrap=lambda env: env, **options):
    return DummyVecEnv([lambda: wrap(new_env(**options))] * 4)


def trained(algorithm, env, policy="MlpPolicy", seed=1, **learning):
    settings = {"seed": seed, "device": "cpu", "policy_kwargs": {"net_arch": [8]}, **OPTIONS[algorithm]}
    if algorithm is ARS:
        settings["n_eval_episodes"] = 4
    return algorithm(policy, env, **settings).learn(64, **learning)


def as_advised(spec, option=0):
    """The name that a refusal tells the user to give."""
    with pytest.raises(InputError) as refusal:
        load(spec)
    return re.findall(r"name it (\S+)", str(refusal.value))[option]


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


@pytest.mark.parametrize(("algorithm", "players"), [*((each, 2) for each in OPTIONS), (DQN, 3)])
def test_a_model_plays_the_games_that_it_plays_in_its_environment(tmp_path, algorithm, players):
    model = trained(algorithm, vector(num_players=players))
    path = saved(model, tmp_path / "model.zip")
    expected, illegal = own_games(model, num_players=players)
    assert (illegal > 0) == (algorithm is not MaskablePPO)
    for policy in (load(path), from_sb3(model), from_sb3(model.policy, vecnormalize=False)):
        assert policy.rules == Rules(players, goal=3)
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
    with pytest.raises(InputError, match=r"pass illegal_action='mask' .* pass illegal_action='roll'"):
        from_torch(network)(VIEWS, MASKS)
    with pytest.raises(InputError, match="illegal_action must be one of roll, mask, not 'lose'"):
        load(f"{path},illegal_action=lose")
    with pytest.raises(InputError, match="cannot sample"):
        load(f"{path},sample=true")


@pytest.mark.parametrize("algorithm", [PPO, QRDQN, ARS])
def test_a_model_that_is_masked_afterwards_keeps_its_legal_choices(algorithm):
    model = trained(algorithm, vector())
    own, masked = model.predict(VIEWS, deterministic=True)[0], from_sb3(model, illegal_action="mask")(VIEWS, MASKS)
    legal = MASKS[range(len(MASKS)), own] == 1
    assert MASKS[range(len(MASKS)), masked].all()
    assert 0 < legal.mean() < 1
    np.testing.assert_array_equal(masked[legal], own[legal])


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
    env = VecNormalize(vector(seat=1), clip_obs=1.5)
    model = trained(algorithm, env)
    (tmp_path / "lr=1,seed=2").mkdir()
    path, statistics = saved(model, tmp_path / "model.zip"), saved(env, tmp_path / "lr=1,seed=2" / "vecnormalize.pkl")
    with pytest.raises(InputError, match="VecNormalize") as refusal:
        load(path)
    spec = f"{path},vecnormalize={statistics}"
    assert f"{path},vecnormalize=FILE" in str(refusal.value)
    bare = algorithm.load(path)
    with pytest.raises(InputError, match="pass vecnormalize='FILE'"):
        from_sb3(bare)
    with pytest.raises(InputError, match="is only the policy of a model"):
        from_sb3(model.policy)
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
    assert own_games(model)[0] != expected
    with pytest.raises(InputError, match="saw scaled observations"):
        load(f"{path},vecnormalize=false")


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_a_normalized_model_that_was_given_another_environment_is_still_refused(tmp_path, algorithm):
    path = saved(trained(algorithm, VecNormalize(vector())), tmp_path / "model.zip")
    model = algorithm.load(path, vector())
    with pytest.raises(InputError, match="does not show whether its observations were scaled"):
        from_sb3(model)
    with pytest.raises(InputError, match="does not show whether its observations were scaled"):
        load(saved(model, tmp_path / "again.zip"))
    with pytest.raises(InputError, match="its VecNormalize is new"):
        from_sb3(algorithm.load(path, VecNormalize(vector())))


def test_a_plain_model_that_was_saved_again_plays_once_the_user_says_so(tmp_path):
    model = DQN.load(saved(trained(DQN, vector()), tmp_path / "model.zip"), vector())
    spec = as_advised(saved(model, tmp_path / "again.zip"))
    assert our_games(load(spec)) == our_games(from_sb3(model, vecnormalize=False)) == own_games(model)[0]


@pytest.mark.parametrize("other", [{"goal": 9, "seed": 1}, {"goal": 3, "seed": 2}])
def test_the_statistics_of_another_run_are_refused(tmp_path, other):
    path = saved(trained(PPO, VecNormalize(vector())), tmp_path / "model.zip")
    trained(PPO, env := VecNormalize(vector(goal=other["goal"])), seed=other["seed"])
    with pytest.raises(InputError, match="of another run"):
        load(f"{path},vecnormalize={saved(env, tmp_path / 'other.pkl')}")


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_a_checkpoint_takes_the_statistics_that_were_saved_with_it(tmp_path, algorithm):
    trained(algorithm, VecNormalize(vector()), callback=CheckpointCallback(8, tmp_path, "m", save_vecnormalize=True))
    path, statistics = tmp_path / "m_64_steps.zip", tmp_path / "m_vecnormalize_64_steps.pkl"
    expected = own_games(algorithm.load(path), VecNormalize.load(statistics, vector()).normalize_obs)[0]
    assert our_games(load(f"{path},vecnormalize={statistics}")) == expected
    with pytest.raises(InputError, match="of another moment"):
        load(f"{tmp_path / 'm_32_steps.zip'},vecnormalize={statistics}")


def test_a_zip_is_graded_in_the_game_that_it_learned(tmp_path, shapes):
    model = trained(MaskablePPO, ShapesVecEnv(4, goal=2, prices=(2, 3, 3)))
    model.save(tmp_path / "ppo_lr0.001")
    own = exact.quick_grade(from_sb3(model), goal=2, prices=(2, 3, 3)).score_vs_optimal
    assert json.loads(shapes("grade", "ppo_lr0.001", "--quick", "--json").stdout)["score_vs_optimal"] == own
    with pytest.warns(UntrainedRulesWarning, match="was trained for goal=2"):
        load(tmp_path / "ppo_lr0.001", goal=4)


def test_a_model_that_moved_to_another_game_needs_its_game_named(tmp_path):
    path = saved(trained(PPO, ShapesVecEnv(4, goal=1)), tmp_path / "model.zip")
    model = PPO.load(path, ShapesVecEnv(4, goal=30)).learn(256)
    for moved in (from_sb3(model), saved(model, tmp_path / "moved.zip")):
        with pytest.raises(InputError, match=r"does not record its game. Name it"):
            load(moved)
        assert load(moved, goal=30).rules.goal == 30
    renewed = PPO.load(path, env := ShapesVecEnv(4, goal=5), observation_space=env.observation_space).learn(64)
    assert load(saved(renewed, tmp_path / "renewed.zip")).rules.goal == 5


def test_a_model_that_lost_by_illegal_actions_is_refused_until_told_what_to_play(tmp_path):
    model = trained(PPO, vector(illegal_action="lose"))
    spec = as_advised(saved(model, tmp_path / "model.zip"), option=1)
    assert our_games(load(spec)) == own_games(model)[0]
    with pytest.raises(InputError, match="prefers an illegal action"):
        from_sb3(model)(VIEWS, MASKS)


def test_a_maskable_model_that_learned_without_masks_plays_without():
    model = trained(MaskablePPO, vector(), use_masking=False)
    expected = games(lambda views, masks: model.predict(views, deterministic=True)[0])[0]
    assert our_games(from_sb3(model)) == expected != own_games(model)[0]


class LegalMovesOnly(DQNPolicy):
    def _predict(self, obs, deterministic=True):
        values = self.q_net(obs).clone()
        values[:, 1:][obs[:, :3] < 3] = -torch.inf
        return values.argmax(dim=1)


class AlwaysGreedy(ActorCriticPolicy):
    def _predict(self, observation, deterministic=False):
        return super()._predict(observation, deterministic=True)


def test_a_policy_with_its_own_predict_plays_by_it(tmp_path):
    model = trained(DQN, vector(), LegalMovesOnly)
    model.q_net.q_net[-1].bias.data[:] = torch.tensor([0.0, 0.0, 50.0, 99.0])  # it cannot afford what it likes best
    expected, illegal = own_games(model)
    assert illegal == 0
    assert our_games(from_torch(model.q_net, illegal_action="roll")) != expected
    for policy in (from_sb3(model), load(as_advised(saved(model, tmp_path / "model.zip")))):
        assert our_games(policy) == expected


def test_a_model_whose_predict_cannot_be_followed_is_refused():
    class Roller(PPO):
        def predict(self, observation, **_):
            return np.zeros(len(observation), int), None

    with pytest.raises(InputError, match="does not play as its network's outputs say"):
        from_sb3(Roller("MlpPolicy", vector(), seed=0))
    with pytest.raises(InputError, match="does not draw its actions from its own distribution"):
        from_sb3(PPO(AlwaysGreedy, vector()), sample=True)


def test_a_compiled_policy_keeps_its_masks(tmp_path):
    model = trained(MaskablePPO, vector())
    model.policy = torch.compile(model.policy, backend="eager")
    for policy in (from_sb3(model), load(saved(model, tmp_path / "model.zip"))):
        assert our_games(policy) == own_games(model)[0]


def scaled(env):
    return TransformObservation(env, lambda counts: counts / np.float32(10), env.observation_space)


def blind(env):
    return TransformObservation(env, lambda counts: counts * np.repeat(np.float32([1, 0]), 4), env.observation_space)


def own_hand(env):
    return TransformObservation(env, lambda counts: counts[:4], gymnasium.spaces.Box(0, 255, (4,)))


class Capped(VecEnvWrapper):
    def __init__(self, venv, cap):
        super().__init__(venv)
        self.cap, self.steps = cap, []

    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        observations, *rest = self.venv.step_wait()
        self.steps.append(1)
        return np.minimum(observations, self.cap), *rest


class StepCost(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward - 0.01


class ReadsTheGame(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward + self.unwrapped.game.position.hands[0][2]


@pytest.mark.parametrize(
    ("make", "changed"),
    [
        (lambda: vector(scaled), "observations"),
        (lambda: vector(blind), "observations"),
        (lambda: VecNormalize(vector(blind)), "observations"),
        (lambda: VecNormalize(VecNormalize(vector())), "observations"),
        (lambda: VecFrameStack(vector(own_hand), 2), "observations"),
        (lambda: Capped(ShapesVecEnv(4), 5), "observations"),
        (lambda: vector(lambda env: TransformAction(env, lambda action: 3 - action, None)), "actions"),
        (
            lambda: vector(lambda env: ActionMasker(env, lambda env: env.unwrapped.action_masks() * [1, 0, 1, 1])),
            "masks",
        ),
    ],
)
def test_a_live_model_behind_a_wrapper_that_changes_the_game_is_refused(make, changed):
    model = MaskablePPO("MlpPolicy", make())
    for stated in ({}, {"vecnormalize": False}):
        with pytest.raises(InputError, match=f"changes its {changed}"):
            from_sb3(model, **stated)


def test_a_zip_from_behind_such_a_wrapper_is_refused(tmp_path):
    with pytest.raises(InputError, match="saw scaled observations"):
        load(saved(trained(PPO, vector(scaled)), tmp_path / "model.zip"))
    with pytest.raises(InputError, match="a wrapper made its observation space"):
        load(saved(trained(PPO, VecFrameStack(vector(own_hand), 2)), tmp_path / "model.zip"), goal=3)


def test_wrappers_that_leave_the_game_alone_are_accepted_and_not_disturbed():
    env = Capped(vector(lambda env: ActionMasker(StepCost(env), lambda env: env.unwrapped.action_masks())), 255)
    model = trained(MaskablePPO, env)
    before = len(env.steps), torch.get_rng_state().tolist(), env.get_attr("game")[0].position
    policy, _ = from_sb3(model), from_sb3(model, sample=True)
    assert (len(env.steps), torch.get_rng_state().tolist(), env.get_attr("game")[0].position) == before
    assert our_games(policy) == own_games(model)[0]


def test_a_wrapper_that_cannot_be_checked_takes_the_users_word():
    model = trained(PPO, vector(ReadsTheGame))
    with pytest.raises(InputError, match=r"ReadsTheGame, which cannot be checked.* pass vecnormalize=False"):
        from_sb3(model)
    assert our_games(from_sb3(model, vecnormalize=False)) == own_games(model)[0]


def test_wrappers_in_other_processes_are_known_by_name():
    with closing(SubprocVecEnv([new_env], "fork")) as env:
        assert from_sb3(PPO("MlpPolicy", env)).rules == Rules(goal=3)
    env = SubprocVecEnv([lambda: blind(new_env())], "fork")
    with closing(env), pytest.raises(InputError, match="TransformObservation, which cannot be checked"):
        from_sb3(PPO("MlpPolicy", env))


def test_a_model_still_plays_once_its_workers_have_ended():
    with closing(SubprocVecEnv([new_env], "fork")) as env:
        model = PPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0).learn(64)
        games = our_games(from_sb3(model))
    assert our_games(from_sb3(model)) == games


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
        "rewards.pkl": "saw scaled observations",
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
        (RecurrentPPO("MlpLstmPolicy", vector(), **small, **ROLLOUT), "is recurrent.* single positions"),
        (trained(PPO, VecFrameStack(vector(), 2)), r"has observations .*\(16,\)"),
        (trained(PPO, FrameStackObservation(new_env(), 3)), r"has observations .*\(3, 8\)"),
    ):
        with pytest.raises(InputError, match=cause):
            load(f"{saved(model, tmp_path / 'model.zip')},vecnormalize=false", goal=3)
        with pytest.raises(InputError, match=f"{cause}|VecFrameStack"):
            from_sb3(model)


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

    for policy in (load(f"{path}{settings}"), from_sb3(model)):
        assert our_games(policy) == games(predict)[0]
    grade = exact.quick_grade(f"{path}{settings}", games=200, goal=2)
    assert grade == exact.quick_grade(in_its_environment, games=200, goal=2)
