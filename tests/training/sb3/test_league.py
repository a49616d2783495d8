import json
import sys
import types
from copy import deepcopy

import numpy as np
import pytest
import torch
from sb3_contrib import ARS, QRDQN, TRPO, MaskablePPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.vec_env import VecNormalize

from shapes_agents import load
from shapes_agents.adapters import from_sb3, from_torch
from shapes_env import InputError, Mixture, Rules, exact
from shapes_env.agents.foreign.fit import probes
from shapes_env.engine.storage import GameStorage
from shapes_training import LeagueCallback, LeagueVecEnv, LuckAdjustment, Recorder, Run, ShapesVecEnv
from shapes_training.config.settings import LeagueConfig
from shapes_training.self_play.league import League

SMALL = {"policy_kwargs": {"net_arch": [8]}, "seed": 0, "device": "cpu"}


def roll(env, steps=1):
    for _ in range(steps):
        env.step(env.action_masks().argmax(axis=1))


def counting(calls, name):
    def policy(observations, masks):
        calls[name] = calls.get(name, 0) + len(masks)
        return masks.argmax(axis=1)

    return policy


def test_a_mixture_joins_a_league_with_its_members_and_cannot_be_the_self():
    mixture = Mixture({"trader": 1, "greedy": 3})
    env = LeagueVecEnv(8, {"self": 1, mixture: 2})
    assert env.settings.opponents == {"self": 1, "trader": 0.5, "greedy": 1.5}
    assert LeagueVecEnv(8, mixture).settings.opponents == {"trader": 1, "greedy": 3}
    with pytest.raises(InputError, match="set_policy needs a single policy"):
        env.set_policy(mixture)


def test_opponents_play_by_their_weights_and_two_functions_may_have_one_name():
    calls = {}
    env = LeagueVecEnv(4000, {"Self": 2, counting(calls, "a"): 1, counting(calls, "b"): 5}, seed=0, num_players=3)
    env.set_policy(counting(calls, "self"))
    env.reset()
    roll(env, 3)
    shares = {name: count / sum(calls.values()) for name, count in calls.items()}
    assert shares == pytest.approx({"self": 0.25, "a": 0.125, "b": 0.625}, abs=0.02)


@pytest.mark.parametrize("prices", [(3, 3, 3), (3, 5, 3)])
def test_wide_starts_deal_every_hoard_up_to_one_that_buys_the_missing_squares_and_some_larger(prices):
    rules = Rules.of(goal=4, prices=prices)
    settings = LeagueConfig(opponents={"self": 1}, starts={"opening": 1, "wide": 1})
    league = League(GameStorage(8000, rules, 500), settings, {})
    league.set_self(load("roller"))
    league.deal(league.games.all)
    observations, _ = league.games.observe(league.games.all)
    assert observations.any(axis=1).mean() == pytest.approx(0.5, abs=0.03)
    dealt = {(int(triangles), int(squares)) for triangles, squares in observations[:, 1:3]}
    assert dealt > {(triangles, squares) for squares in range(4) for triangles in range(prices[1] * (4 - squares) + 1)}
    to_spare = observations[:, 1] - prices[1] * (4 - observations[:, 2])
    assert 0.08 < np.mean(to_spare > 0) < 0.15
    assert to_spare.max() >= 4 * prices[1]


@pytest.mark.parametrize(("goal", "prices"), [(1, (3, 3, 3)), (20, (3, 2, 3))])
def test_late_starts_give_the_learner_the_move_and_the_triangles_for_its_last_squares(goal, prices):
    env = LeagueVecEnv(4000, {"trader": 1}, late_starts=1, num_players=3, goal=goal, prices=prices, seed=0)
    observations = env.reset()
    missing = goal - observations[:, 2]
    assert set(missing) == {1, min(2, goal)}
    assert set(observations[:, 1] - prices[1] * missing) == set(range(5 * prices[1]))
    assert set(observations[:, 6]) == set(range(goal))


def test_starts_are_dealt_by_their_weights():
    settings = LeagueConfig(opponents={"self": 1}, starts={"opening": 2, "exploring": 2, "late": 6})
    league = League(GameStorage(8000, Rules(), 500), settings, {})
    league.set_self(load("roller"))
    league.deal(league.games.all)
    observations, _ = league.games.observe(league.games.all)
    assert np.mean(~observations.any(axis=1)) == pytest.approx(0.2, abs=0.02)


FORMS = {
    "plain": lambda layer: layer,
    "scripted": torch.jit.script,
    "traced": lambda layer: torch.jit.trace(layer, torch.ones(2, 8)),
    "scripted inside": lambda layer: torch.nn.Sequential(torch.jit.script(layer)),
    "weight norm": lambda layer: torch.nn.Sequential(torch.nn.utils.parametrizations.weight_norm(layer)),
    "old weight norm": torch.nn.utils.weight_norm,
    "spectral norm": torch.nn.utils.parametrizations.spectral_norm,
    "compiled": lambda layer: torch.compile(layer, backend="eager"),
    "exported": lambda layer: torch.export.export(layer, (torch.ones(2, 8),)).module(),
}


@pytest.mark.filterwarnings("ignore:.*(torch.jit|weight_norm).*deprecated")
@pytest.mark.parametrize("closure", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_past_selves_keep_the_weights_that_they_had_and_the_oldest_makes_room(form, closure):
    layer = torch.nn.Linear(8, 4)
    network = FORMS[form](layer)
    network(torch.ones(2, 8))
    policy = inner = from_torch(network, illegal_action="mask")
    if closure:
        policy = lambda observations, masks: inner(observations, masks)  # noqa: E731
    env = LeagueVecEnv(10, {"past": 1}, pool_size=3, snapshot_every=20, seed=0)
    env.reset()
    for favourite in (0, 0, 1, 1, 2, 2, 3):
        layer.bias.detach()[:] = 100 * torch.eye(4)[favourite]
        env.set_policy(policy)
        roll(env)
    rich = np.full((1, 8), 3, np.float32), np.ones((1, 4), np.int8)
    assert [past(*rich)[0] for past in env.past_selves] == [1, 2, 3]


def test_a_past_self_that_follows_a_modules_globals_is_refused(monkeypatch):
    module = types.ModuleType("my_learner")
    exec("def policy(observations, masks):\n    return masks[:, favourite] * favourite", vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    env = LeagueVecEnv(10, {"past": 1}, snapshot_every=1)
    module.favourite = 1
    env.set_policy(module.policy)
    env.reset()
    roll(env)
    module.favourite = 2
    with pytest.raises(InputError, match="went on learning"):
        env.set_policy(module.policy)
    module.rng = np.random.default_rng(0)
    exec("def drawing(observations, masks):\n    return (rng.random(masks.shape) * masks).argmax(axis=1)", vars(module))
    with pytest.raises(InputError, match="globals are not copied"):
        LeagueVecEnv(10, {"past": 1}).set_policy(module.drawing)


@pytest.mark.parametrize("selves", ["self", "past"])
def test_self_play_is_refused_until_there_is_a_policy(selves):
    env = LeagueVecEnv(8, {selves: 1, "trader": 1})
    for _ in range(2):
        with pytest.raises(InputError, match=r"callback=LeagueCallback\(\)"):
            PPO("MlpPolicy", env, **SMALL).learn(8)
    env.set_policy("trader")
    roll(env)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"opponents": ["self"]}, "must give weights"),
        ({"opponents": {"self": 0}}, "a weight above 0"),
        ({"opponents": {"self": -1}}, "The weight of self"),
        ({"opponents": {"tradr": 1}}, "Did you mean 'trader'"),
        ({"pool_size": 0}, "pool_size"),
        ({"gaol": 3}, "goal"),
    ],
)
def test_a_bad_league_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        LeagueVecEnv(4, **arguments)


@pytest.mark.parametrize(
    "make",
    [
        lambda env: MaskablePPO("MlpPolicy", env, n_steps=4, n_epochs=1, **SMALL),
        lambda env: PPO("MlpPolicy", VecNormalize(env), n_steps=4, n_epochs=1, **SMALL),
        lambda env: DQN("MlpPolicy", env, buffer_size=1000, **SMALL),
    ],
    ids=["MaskablePPO", "PPO", "DQN"],
)
def test_any_model_gets_past_selves_and_rows_as_a_run_has(tmp_path, make):
    env = LeagueVecEnv(32, {"self": 3, "past": 1, "trader": 1}, snapshot_every=128, goal=2)
    callback = LeagueCallback(tmp_path / "mine", every=256, games=50)
    model = make(env).learn(384, callback=callback)
    rows = Run(tmp_path / "mine").metrics
    assert [row["steps"] for row in rows] == [256, 384]
    assert rows == callback.rows
    assert rows[-1]["exploitability"] == exact.exploitability(from_sb3(model), goal=2).exploitability
    assert rows[-1].keys() >= {"seconds", "score", "score_vs_optimal_low", "loss"}
    assert len(env.past_selves) == 3
    about = json.loads((tmp_path / "mine" / "recording.json").read_text())
    assert (about["label"], about["seed"], about["rules"]["goal"]) == (type(model).__name__, 0, 2)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("algorithm", [MaskablePPO, PPO, A2C, TRPO, ARS, DQN, QRDQN])
def test_a_row_grades_the_moves_that_the_model_makes_in_its_league(algorithm, normalize, monkeypatch):
    graded = []
    record = Recorder.record
    monkeypatch.setattr(Recorder, "record", lambda *given, **own: graded.append(given[1]) or record(*given, **own))
    games = LeagueVecEnv(64, exploring_starts=1, goal=3)
    env = LuckAdjustment(VecNormalize(games) if normalize else games, lambda observations: observations[:, [2, 6]])
    settings = {ARS: {"n_delta": 1}, DQN: {"buffer_size": 100}, QRDQN: {"buffer_size": 100}}
    model = algorithm("MlpPolicy", env, **settings.get(algorithm, {"n_steps": 2}), **deepcopy(SMALL))
    model.learn(128, callback=LeagueCallback(games=2, quick_grade=False, exploitability=False))
    seen, played = env.reset(), set()
    for _ in range(10):
        for weights in model.policy.parameters():
            torch.nn.init.normal_(weights)
        positions, masks = env.venv.get_original_obs() if normalize else seen, env.action_masks()
        actions, _ = model.predict(
            seen, deterministic=True, **{"action_masks": masks} if algorithm is MaskablePPO else {}
        )
        moves = actions * masks[np.arange(len(masks)), actions]
        np.testing.assert_array_equal(graded[-1](positions, masks), moves)
        seen, *_ = env.step(actions)
        played |= set(moves)
    assert len(played) > 1


@pytest.mark.parametrize("make", [ShapesVecEnv, LeagueVecEnv])
def test_a_model_saved_from_either_environment_knows_its_game(tmp_path, make):
    PPO("MlpPolicy", make(2, goal=3, doubles="perilous"), **SMALL).save(tmp_path / "model")
    assert load(tmp_path / "model.zip").rules == Rules.of(goal=3, doubles="perilous")


def test_a_model_that_goes_on_in_another_league_is_saved_with_that_game(tmp_path):
    PPO("MlpPolicy", LeagueVecEnv(16, goal=2), n_steps=4, **SMALL).save(tmp_path / "model")
    model = PPO.load(tmp_path / "model", LeagueVecEnv(16, goal=3))
    model.learn(64, callback=LeagueCallback(every=None)).save(tmp_path / "model")
    assert load(tmp_path / "model.zip").rules == Rules(goal=3)


@pytest.mark.parametrize("use_masking", [False, True])
def test_rows_and_selves_have_masks_only_if_the_learner_has(use_masking):
    env = LeagueVecEnv(8, goal=3)
    model = MaskablePPO("MlpPolicy", env, n_steps=8, n_epochs=1, learning_rate=0.0, **SMALL)
    torch.nn.init.zeros_(model.policy.action_net.weight)
    model.policy.action_net.bias.detach()[:] = torch.tensor([0.0, 30, 60, -30])  # a square, or else a triangle
    callback = LeagueCallback(games=10, quick_grade=False)
    model.learn(64, callback=callback, use_masking=use_masking)

    def expected(observations, masks):
        return np.where(masks[:, 2], 2, masks[:, 1] * use_masking)

    assert callback.rows[-1]["exploitability"] == exact.exploitability(expected, goal=3).exploitability
    positions = probes(env.rules)
    np.testing.assert_array_equal(env.past_selves[0](*positions).argmax(axis=1), expected(*positions))


def test_seeds_have_the_same_settings_and_a_second_learn_adds_rows(tmp_path):
    settings = []
    for seed in (1, 2):
        callback = LeagueCallback(tmp_path / str(seed), games=10)
        env = LeagueVecEnv(16, num_players=4, goal=2)
        model = MaskablePPO("MlpPolicy", env, lambda left: 1e-3 * left, 4, n_epochs=1, **SMALL | {"seed": seed})
        model.learn(64, callback=callback).learn(64, callback=callback, reset_num_timesteps=False)
        assert [(row["steps"], "exploitability" in row) for row in callback.rows] == [(64, False), (128, False)]
        settings.append(json.loads((tmp_path / str(seed) / "recording.json").read_text())["settings"])
    assert settings[0] == settings[1]
    with pytest.raises(InputError, match="reset_num_timesteps=False"):
        model.learn(64, callback=callback)
    with pytest.raises(InputError, match="already exists"):
        model.learn(64, callback=LeagueCallback(tmp_path / "2"))
    with pytest.raises(InputError, match="learns in a LeagueVecEnv"):
        PPO("MlpPolicy", ShapesVecEnv(2), **SMALL).learn(1, callback=LeagueCallback())


def test_a_recorder_grades_any_policy_under_its_own_rules(tmp_path):
    recorder = Recorder(tmp_path / "mine", games=100, goal=2)
    row = recorder.record(load("trader", goal=2), 10, loss=torch.tensor(0.5))
    assert (row["steps"], row["loss"]) == (10, 0.5)
    assert row["exploitability"] == exact.exploitability("trader", goal=2).exploitability > 0
    for steps, own, message in [(10, {}, "must rise"), (20, {"loss": np.nan}, "finite"), (20, {"score": 1}, "its own")]:
        with pytest.raises(InputError, match=message):
            recorder.record("trader", steps, **own)
    assert Run(tmp_path / "mine").metrics == [row]
    with pytest.raises(InputError, match="two or three players"):
        Recorder(tmp_path / "large", exploitability=True, num_players=4)
    assert not (tmp_path / "large").exists()


def test_the_league_env_has_its_documented_defaults():
    opponents = {"self": 0.8, "past": 0.1, "trader": 0.05, "heuristic": 0.05}
    starts = {"opening": 0.8, "exploring": 0.2}
    documented = LeagueConfig(opponents=opponents, pool_size=4, snapshot_every=250_000, starts=starts)
    assert LeagueVecEnv(2).settings == documented
