import numpy as np
import pytest
import torch

from shapes_agents import load
from shapes_agents.export import write_onnx
from shapes_env import InputError, Rules, UntrainedRulesWarning, exact
from shapes_env.game.mix import split_of
from shapes_env.game.policies import probes
from shapes_training import load_config, resume, train
from shapes_training.algorithms.ppo import PPOLearner
from shapes_training.config.files import config_text
from shapes_training.networks.torch_state import torch_for_training

TINY = {
    "total_steps": 2048,
    "report": False,
    "game": {"goal": [2, 3], "num_players": [2, 3], "prices": "random", "doubles": "random"},
    "network": {"actor": [8, 8], "critic": [8]},
    "ppo": {"n_envs": 16, "n_steps": 16, "batch_size": 128},
    "monitor": {"games": 20, "every": 1024, "quick_grade": False},
    "league": {"snapshot_every": 256},
}
UNSEEN = Rules(goal=3, prices=(2, 4, 2), doubles=["lose_squares"] * 2 + ["nothing"] * 4)


def trained(out, overrides=None, config=TINY, **others):
    return train(config, out, overrides=overrides, progress=False, **others)


def learner(overrides=None):
    with torch_for_training(1):
        return PPOLearner(load_config(TINY, {"league.opponents": "self"} | (overrides or {})), lambda _: {}, None)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("house"))


@pytest.mark.parametrize(
    ("key", "written", "values"),
    [
        ("prices", "2,3,4", None),
        ("prices", [[2, 3, 4]], None),
        ("prices", "[[1,1,1], [2,2,2]]", ((1, 1, 1), (2, 2, 2))),
        ("prices", [" Random", "1,2,3"], ("random", (1, 2, 3))),
        ("doubles", "standard,perilous", (Rules().doubles, Rules(doubles="perilous").doubles)),
        ("octagon_spent", "true, false", (True, False)),
        ("shortfall", ["whole", "spill"], ("whole", "spill")),
    ],
)
def test_any_option_may_be_a_list_and_is_stored_as_one(tmp_path, key, written, values):
    config = load_config({}, {f"game.{key}": written})
    assert (dict(config.game.mix.house_rules).get(key), config.reads_rules) == (values, values is not None)
    (tmp_path / "config.yaml").write_text(config_text(config))
    assert load_config(tmp_path / "config.yaml").game == config.game


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"game.goal": "random"}, "game.goal: must be a whole number"),
        ({"game.prices": [[1, 2, 3], [1, 2]]}, "game.prices"),
        ({"game.prices": ["random", 3]}, "game.prices"),
        ({"algorithm": "dqn"}, "mixes games needs the algorithm ppo"),
        ({"league.opponents": "optimal"}, "thousands of games"),
        ({"league.opponents": ["heuristic,circles=3"]}, "league.opponents: .*circles must be at least"),
    ],
)
def test_a_bad_mix_is_refused_before_anything_is_written(tmp_path, overrides, cause):
    with pytest.raises(InputError, match=cause):
        trained(tmp_path / "run", overrides)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("fixed", [{}, {"game.prices": [3, 3, 3]}, {"game.doubles": "perilous"}])
def test_random_rules_are_many_and_never_a_test_game(fixed):
    leagues = learner(fixed).leagues
    drawn = {league.rules for steps in range(0, 256 * 48, 256) for league, _ in leagues.drawn(steps)}
    assert len(drawn) > 120
    assert {split_of(rules) for rules in drawn} == {"train"}


def test_the_folded_network_is_the_one_that_learns_and_depends_on_the_doubles():
    policy = learner().policy
    for parameter in policy.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    games = [UNSEEN, Rules(goal=3, prices=(2, 4, 2)), Rules(5, 30, "next", "whole", True, prices=(6, 1, 1))]
    values = []
    for rules in games:
        observations, agent = probes(rules, 300)[0], policy.to_agent().under(rules)
        learned = [each.detach().numpy() for each in policy.outputs(rules, torch.from_numpy(observations))]
        np.testing.assert_allclose(agent.forward(observations)[0], learned[0], rtol=1e-3, atol=1e-3)
        np.testing.assert_allclose(agent.values(observations), learned[1], atol=1e-3)
        values.append(learned[1])
    assert np.abs(values[0] - values[1]).mean() > 0.01


def test_a_blind_network_gives_the_same_outputs_under_any_house_rules():
    agent, observations = learner({"network.reads_rules": False}).agent, probes(UNSEEN)[0]
    assert np.array_equal(agent.under(UNSEEN).values(observations), agent.under(Rules(goal=3)).values(observations))


def test_a_stopped_run_ends_with_the_same_weights(run, tmp_path):
    stopped = trained(tmp_path, on_row=lambda _: True)
    assert stopped.metrics[-1]["steps"] == 1024
    resumed = resume(stopped.path, progress=False).agent.tensors()
    for name, array in run.agent.tensors().items():
        np.testing.assert_array_equal(resumed[name], array)


@pytest.mark.filterwarnings("error::shapes_env.UntrainedRulesWarning")
def test_its_files_know_which_rules_it_learned(run, tmp_path):
    agent, positions = load(run.path, **UNSEEN.as_dict()), probes(UNSEEN)
    write_onnx(agent, tmp_path / "agent.onnx")
    assert np.mean(load(tmp_path / "agent.onnx")(*positions) == agent(*positions)) > 0.995
    with pytest.warns(UntrainedRulesWarning, match="may play badly with octagon_spent=true"):
        load(run.path, octagon_spent=True)
    with pytest.warns(UntrainedRulesWarning, match="may play badly with doubles=perilous"):  # it is folded for one game
        load(tmp_path / "agent.onnx", doubles="perilous")


def test_a_run_starts_from_an_agent_that_reads_the_rules(run, tmp_path):
    bare = {key: value for key, value in TINY.items() if key not in ("network", "game")} | {"total_steps": 1}
    still = {"ppo.learning_rate": 0, "start_from": str(run.path), "game.goal": 2, "game.prices": [1, 5, 2]}
    for name, array in trained(tmp_path / "a", still, bare).agent.tensors().items():
        np.testing.assert_array_equal(run.agent.tensors()[name], array)
    shipped = trained(tmp_path / "b", {"start_from": "pretrained", "game.prices": "random"}, bare)
    assert shipped.agent.general.reads_rules
    with pytest.raises(InputError, match="reads_rules is True there and False here"):
        trained(tmp_path / "c", still | {"network.reads_rules": False}, bare)


@pytest.mark.slow
def test_a_run_learns_to_play_by_the_prices(tmp_path):
    overrides = {"game.num_players": 2, "game.goal": 3, "game.doubles": "standard", "league.opponents": "self"}
    overrides |= {"total_steps": 300_000, "ppo": {"n_envs": 1024, "n_steps": 8, "batch_size": 1024}}
    run = trained(tmp_path, overrides | {"network": {"actor": [16], "critic": [16]}, "monitor.every": 10**6})
    games = [Rules(goal=3, prices=(first, second, 3)) for first in (1, 2, 4, 5) for second in (1, 2, 3)]
    unseen = [rules for rules in games if split_of(rules) == "test"]
    own, trader = (np.mean(exact.grade_suite(each, unseen).gaps) for each in (run.path, "trader"))
    assert own < trader / 3
