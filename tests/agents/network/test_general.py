import warnings
from dataclasses import replace

import numpy as np
import pytest

from shapes_agents import load
from shapes_agents.export import write_onnx
from shapes_agents.value_functions import best_values
from shapes_env import InputError, Rules, draw_rules, exact
from shapes_env.agents.loading import PRETRAINED
from shapes_env.agents.network.agent_file import read_agent, write_agent
from shapes_env.base.tensor_file import read_tensors, write_tensors
from shapes_env.game.encoding import flags_of, hands_of, masks_of, observations_of
from shapes_env.rules import EXCHANGE_TRIANGLES, GIVE, SQUARE, TRIANGLE

GAMES = [Rules(2, 1), Rules(2, 30), Rules(3, 3), Rules(4, 12, "next"), Rules(5, 7, "random"), Rules(6, 9)]
GAMES += [Rules(2, 6, prices=(1, 1, 1)), Rules(3, 20, "next", "whole", True, "perilous", (6, 5, 2))]


def drawn(rules, count=500):
    rng = np.random.default_rng(0)
    observations = np.zeros((count, rules.observation_size), np.float32)
    hands = hands_of(observations)
    hands[:] = rng.integers((16, 16, rules.goal, 2), size=hands.shape)
    return observations


@pytest.mark.parametrize("rules", GAMES, ids=str)
def test_the_compiled_critic_gives_chances_that_add_up(rules):
    agent, observations = load("pretrained", **rules.as_dict()), drawn(rules)
    values = agent.values(observations)
    np.testing.assert_allclose(values, agent.forward(observations)[1], atol=2e-5)
    np.testing.assert_allclose(values.sum(axis=1), 0, atol=1e-5)
    assert values.max() <= 1 + 1e-6
    assert values.min() >= -1 / (rules.num_players - 1) - 1e-6


@pytest.mark.parametrize("rules", [*GAMES, Rules(2, 3), Rules(4, 3), Rules(2, 9), Rules(doubles="perilous")], ids=str)
def test_pretrained_takes_an_immediate_win(rules):
    observations = drawn(rules, 2000)
    mover = hands_of(observations)[:, 0]
    mover[:, SQUARE], mover[:, TRIANGLE] = rules.goal - 1, mover[:, TRIANGLE].clip(rules.prices[TRIANGLE])
    actions = load("pretrained", **rules.as_dict())(observations, masks_of(rules, observations))
    assert np.mean(actions == EXCHANGE_TRIANGLES) >= 0.995


@pytest.mark.parametrize("goal", [1, 2, 3, 4])
def test_pretrained_is_near_perfect_in_short_games(goal):
    assert exact.score("pretrained", goal=goal).score >= 0.499


def test_pretrained_is_near_perfect_in_short_games_that_it_never_saw():
    assert max(exact.grade_suite("pretrained", draw_rules(5, split="test", goal=3, octagon_spent=False)).gaps) < 0.001


@pytest.mark.parametrize("players", [3, 4, 5, 6])
def test_pretrained_gives_a_square_to_the_player_far_behind(players):
    rules = Rules(players)
    for behind in range(1, players):
        hands = [[0, 0, 1 if seat == behind else 7, 0] for seat in range(players)]
        observations = observations_of(rules, *hands)
        flags_of(observations)[:, SQUARE] = 1
        assert load("pretrained", players)(observations, masks_of(rules, observations)) == [GIVE + behind]


def test_the_critic_that_stands_in_for_a_solution_knows_the_goal():
    source = best_values(Rules(4, 3))
    assert source.name == "critic"
    assert source.values(observations_of(Rules(4, 3), [0, 3, 2, 0]))[0, 0] > 0.97


def test_a_player_s_critic_is_used_only_under_rules_that_it_learned():
    standard, house = Rules(4, 3), Rules(4, 3, prices=(1, 1, 1))
    own = replace(load("pretrained", 4), name="mine")
    assert best_values(standard, [own.under(standard)]).values.__self__.name == "mine"
    assert best_values(house, [own.under(house)]).values.__self__.general.reads_rules


def test_the_critic_is_close_to_the_solution():
    rules = Rules(2, 4)
    observations = observations_of(
        rules, [[0, 0, 0, 0], [2, 4, 1, 0], [1, 0, 3, 0]], [[0, 0, 0, 0], [5, 1, 2, 0], [0] * 4]
    )
    truth = exact.solve(goal=4).values(observations)
    np.testing.assert_allclose(load("pretrained", goal=4).values(observations), truth, atol=0.03)


def test_a_loaded_general_agent_moves_to_any_table_without_a_warning():
    agent = load("pretrained", 3)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        moved = load(agent, 5, goal=4, gift="next")
        assert exact.score(agent, num_players=2, goal=2).score == exact.score("pretrained", goal=2).score
    direct, observations = load("pretrained", 5, goal=4, gift="next"), drawn(moved.rules)
    np.testing.assert_array_equal(moved.values(observations), direct.values(observations))


def test_the_file_of_a_general_agent_holds_every_table(tmp_path):
    agent = load("pretrained", 6, goal=2)
    write_agent(agent, tmp_path / "agent.safetensors")
    again = load(tmp_path / "agent.safetensors")
    assert (again.rules, again.trained_for) == (Rules(), agent.trained_for)
    observations = drawn(agent.rules)
    np.testing.assert_array_equal(again.under(agent.rules).values(observations), agent.values(observations))


def test_a_folded_agent_keeps_its_kind_of_critic_in_a_file(tmp_path):
    agent = replace(load("pretrained", 3), general=None, trained_for=None)
    write_agent(agent, tmp_path / "agent.safetensors")
    again, observations = read_agent(tmp_path / "agent.safetensors"), drawn(agent.rules)
    np.testing.assert_array_equal(again.values(observations), agent.values(observations))
    with pytest.raises(InputError, match="made for 3 players"):
        load(again, 4)


@pytest.mark.parametrize(
    "change", [{"network": "other"}, {"games": {"goal": [31]}}, {"games": {"size": [1]}}, {"games": 1}]
)
def test_a_general_file_with_impossible_details_is_called_damaged(tmp_path, change):
    tensors, details = read_tensors(PRETRAINED / "general.safetensors", "agent", 3)
    write_tensors(tmp_path / "agent.safetensors", "agent", 3, tensors, details | change)
    with pytest.raises(InputError, match="is damaged"):
        load(tmp_path / "agent.safetensors")


@pytest.mark.parametrize("rules", GAMES[2:], ids=str)
def test_an_export_plays_and_values_as_the_agent_does(tmp_path, rules):
    import onnxruntime

    agent, observations = load("pretrained", **rules.as_dict()), drawn(rules)
    write_onnx(agent, tmp_path / "agent.onnx")
    actions, _, values = onnxruntime.InferenceSession(tmp_path / "agent.onnx").run(None, {"observations": observations})
    assert np.mean(actions == agent(observations, masks_of(rules, observations))) > 0.995
    np.testing.assert_allclose(values, agent.values(observations), atol=1e-4)


def test_all_shipped_weights_stay_under_3_mb():
    assert 0 < sum(path.stat().st_size for path in PRETRAINED.iterdir()) < 3_000_000
