import numpy as np
import pytest
import torch

from shapes_agents import load
from shapes_agents.features import feature_layer
from shapes_agents.transfer import transferred
from shapes_env import InputError, Rules, UntrainedRulesWarning, exact
from shapes_env.agents.loading import PRETRAINED
from shapes_env.game.encoding import flags_of, hands_of
from shapes_env.rules import ROLL
from shapes_training import evaluate, resume, train
from shapes_training.algorithms.ppo import PPOLearner
from shapes_training.config.files import load_config
from shapes_training.networks.torch_state import torch_for_training

TINY = {
    "total_steps": 1024,
    "report": False,
    "ppo": {"n_envs": 64, "n_steps": 4, "batch_size": 128},
    "monitor": {"games": 20, "every": 512, "quick_grade": False},
    "league": {"snapshot_every": 256},
}
NARROW = {"network.actor": [8, 8], "network.critic": [8]}
MIX = NARROW | {"game.num_players": [2, 4], "game.goal": [2, 3], "game.gift": ["choose", "next"]}


def trained(out, overrides, **others):
    return train(TINY, out, overrides=overrides, progress=False, **others)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("mixed"), MIX)


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("single"), {"game.goal": 2})


@pytest.mark.parametrize("written", [[3, 9], "3,9", "[3, 9]", ["3", 9.0]])
def test_the_main_game_has_the_standard_value_if_it_is_listed(written):
    game = load_config({}, {"game.goal": written, "game.num_players": [5, 4]}).game
    assert game.rules == Rules(5, 9)
    assert {(rules.num_players, rules.goal) for rules in game.mix.tables()} == {(4, 3), (4, 9), (5, 3), (5, 9)}


def test_a_list_of_one_value_is_that_value():
    assert load_config({}, {"game.goal": [4]}) == load_config({}, {"game.goal": 4})


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"game.goal": []}, "game.goal: takes one value or a list of up to 100, not a list of 0"),
        ({"game.goal": [3, 31]}, "game.goal: must be a whole number from 1 to 30, not 31"),
        ({"game.gift": ["next", "left"]}, "game.gift: must be one of"),
        ({"game.goal": [3, 4], "algorithm": "dqn"}, "mixes games needs the algorithm ppo"),
        ({"game.goal": [3, 4], "network.actor": []}, "needs a hidden layer"),
        ({"game.goal": list(range(1, 31)), "game.num_players": [3, 4, 5], "ppo.n_envs": 262_144}, "90 games of a mix"),
    ],
)
def test_a_bad_mix_is_refused_with_its_cause(overrides, cause):
    with pytest.raises(InputError, match=cause):
        load_config({}, overrides)


def test_each_game_is_played_as_often_as_it_is_listed():
    config = load_config(
        TINY, NARROW | {"game.goal": [2, 2, 2, 3], "game.num_players": [2, 3], "league.opponents": "self"}
    )
    with torch_for_training(1):
        leagues = PPOLearner(config, lambda _: {}, None).leagues
    drawn = [league.rules for steps in (0, 256) for league, _ in leagues.drawn(steps)]
    assert sorted((rules.num_players, rules.goal) for rules in drawn) == [(2, 2)] * 3 + [(2, 3)] + [(3, 2)] * 3 + [
        (3, 3)
    ]


@pytest.mark.parametrize("rules", [Rules(2, 1), Rules(3, 30), Rules(5, 4, "next"), Rules(6, 9, "random")], ids=str)
def test_the_folded_network_is_the_one_that_learns(rules):
    with torch_for_training(1):
        policy = PPOLearner(load_config(TINY, MIX | {"league.opponents": "self"}), lambda _: {}, None).policy
        for parameter in policy.parameters():
            torch.nn.init.normal_(parameter, std=0.3)
    rng = np.random.default_rng(0)
    observations = np.zeros((300, rules.observation_size), np.float32)
    hands_of(observations)[:] = rng.integers((60, 60, rules.goal, 3), size=(300, rules.num_players, 4))
    flags_of(observations)[:] = rng.integers(2, size=flags_of(observations).shape)
    agent = policy.to_agent().under(rules)
    learned = [each.detach().numpy() for each in policy.outputs(rules, torch.from_numpy(observations))]
    for own, folded in zip(learned, agent.forward(observations), strict=True):
        np.testing.assert_allclose(folded, own, rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(agent.values(observations), learned[1], atol=1e-3)


def test_a_mixed_run_learns_each_of_its_games(tmp_path):
    overrides = {"game.goal": [1, 2], "game.num_players": [2, 3], "total_steps": 60_000, "ppo.n_envs": 256}
    overrides |= {"ppo.batch_size": 512, "network.actor": [16], "network.critic": [16]}
    run = trained(tmp_path, overrides | {"monitor.every": 10**6, "league.opponents": "self"})
    for goal in (1, 2):
        learned, trader, random = (exact.score(each, goal=goal).score for each in (run.agent, "trader", "random"))
        assert learned > trader - 0.001 > random + 0.01
    assert exact.score(run.agent, against="trader", num_players=3, goal=1).score > 0.33


def test_its_agent_plays_any_table_and_says_which_it_never_saw(mixed, recwarn):
    assert load(mixed.path).rules == Rules(2, 2)
    assert evaluate(mixed, games=20, num_players=4, goal=3, gift="next").games == 20
    assert not [each for each in recwarn if each.category is UntrainedRulesWarning]
    with pytest.warns(UntrainedRulesWarning, match="num_players=2 or 4, goal=2 to 3, so it may play badly"):
        evaluate(mixed, games=20, num_players=3, goal=4, luck_adjustment=False)


def test_a_stopped_mixed_run_ends_with_the_same_weights(mixed, tmp_path):
    stopped = trained(tmp_path, MIX, on_row=lambda _: True)
    assert stopped.metrics[-1]["steps"] == 512
    resumed = resume(stopped.path, progress=False).agent.tensors()
    for name, array in mixed.agent.tensors().items():
        np.testing.assert_array_equal(resumed[name], array)


def test_a_league_opponent_must_fit_every_game(single, mixed, tmp_path):
    with pytest.raises(InputError, match=r"league\.opponents: .* made for 2 players, and this game has 4"):
        trained(tmp_path, MIX | {"league.opponents": [str(single.path)]})
    with pytest.warns(UntrainedRulesWarning, match="with goal=3") as shown:
        trained(tmp_path, NARROW | {"game.goal": [2, 3, 4], "league.opponents": [str(single.path)]})
    assert len(shown) == 1
    trained(tmp_path / "next", MIX | {"league.opponents": [str(mixed.path), "pretrained"]})


def test_a_general_agent_starts_a_run_on_other_games(mixed, tmp_path):
    still = {"ppo.learning_rate": 0, "start_from": str(mixed.path)}
    run = trained(tmp_path, still | {"game.num_players": 5, "game.goal": 4})
    assert run.config.network.general
    assert run.config.network.actor == (8, 8)
    assert run.agent.rules == Rules(5, 4)
    for name, array in mixed.agent.tensors().items():
        np.testing.assert_array_equal(run.agent.tensors()[name], array)


@pytest.mark.parametrize("game", [{"game.num_players": 3}, {"game.goal": [8, 9]}, {"network.general": True}])
def test_pretrained_starts_a_run_whose_config_names_no_network(tmp_path, game):
    assert trained(tmp_path, game | {"start_from": "pretrained"}).agent.general is not None


@pytest.mark.parametrize(
    "game", [{"goal": 4}, {"num_players": 4, "goal": 3}, {"num_players": 3, "gift": "next", "goal": 2}]
)
def test_an_ordinary_agent_starts_a_run_on_another_game(single, tmp_path, game):
    assert trained(tmp_path, {"start_from": str(single.path), "game": game}).agent.rules == Rules(**game)


def test_a_run_takes_the_features_of_the_specialist_that_starts_it(tmp_path):
    run = trained(tmp_path, {"start_from": "pretrained", "game.doubles": "perilous"})
    assert (run.agent.general, run.config.network.features.triangles) == (None, 27)


def test_an_agent_that_never_could_buy_an_octagon_does_not_start_by_buying_them(single):
    assert single.agent.rules.goal <= 3
    longer = transferred(single.agent, Rules(goal=6), feature_layer(Rules(goal=6)))
    observations = np.zeros((500, 8), np.float32)
    hands_of(observations)[:] = np.random.default_rng(0).integers((0, 0, 3, 0), (9, 9, 6, 1), (500, 2, 4))
    roll_or_octagon = np.tile([True, False, False, True], (500, 1))
    assert set(longer(observations, roll_or_octagon)) == {ROLL}


def test_a_carried_agent_keeps_its_skill():
    specialist = load(PRETRAINED / "players2.safetensors")
    shorter = transferred(specialist, Rules(goal=3), feature_layer(Rules(goal=3)))
    with pytest.warns(UntrainedRulesWarning):
        as_it_was = exact.score(specialist, goal=3).score
    assert exact.score(shorter).score > exact.score("trader", goal=3).score > as_it_was
    larger = transferred(specialist, Rules(3, 3, "next"), feature_layer(Rules(3, 3, "next")))
    assert evaluate(larger, "trader", 4000).score > 0.32


@pytest.mark.parametrize(
    ("source", "overrides", "cause"),
    [
        ("single", {"network.actor": [32]}, r"network\.actor is \[32, 32\] there and \[32\] here\.$"),
        ("single", {"network.activation": "relu"}, "network.activation is silu there and relu here"),
        ("single", {"network.features.circles": 5}, "network.features is .*'circles': 12.* there"),
        ("single", {"game.goal": [2, 3]}, "it is for one game, and this run needs a general one"),
        (
            "mixed",
            {"network.actor": [8, 8]},
            "general is True there and False here; network.critic is.*Leave `network` out",
        ),
        ("mixed", {"game.prices": [3, 2, 3]}, r"count 3 triangles a square, and game.prices has 2\.$"),
        ("mixed", {"algorithm": "dqn", "dqn.n_envs": 8}, "needs the algorithm ppo"),
    ],
)
def test_start_from_names_what_differs(request, tmp_path, source, overrides, cause):
    with pytest.raises(InputError, match=f"^start_from: .*{cause}"):
        trained(tmp_path / "run", overrides | {"start_from": str(request.getfixturevalue(source).path)})
    assert not (tmp_path / "run").exists()
