"""`shapes_env` takes an agent's name or path wherever it takes a built-in's."""

from dataclasses import replace

import gymnasium
import pytest

from shapes_agents import load
from shapes_env import InputError, Rules, exact
from shapes_env.agents.network.agent_file import write_agent
from shapes_env.envs.opponents import seat_opponents


@pytest.fixture
def agent_file(tmp_path):
    write_agent(replace(load("pretrained", goal=2), general=None, trained_for=None), tmp_path / "agent.safetensors")
    return tmp_path / "agent.safetensors"


def views_against(opponent):
    env = gymnasium.make("shapes_env:Shapes-v0", opponent=opponent, goal=30)
    env.reset(seed=0)
    return [env.step(0)[0].tolist() for _ in range(20)]


@pytest.mark.parametrize("name", ["pretrained", "heuristic,circles=3"])
def test_an_agents_name_is_an_opponent(name):
    assert views_against(name) == views_against(load(name, goal=30)) != views_against("roller")


def test_an_agents_name_is_graded():
    by_name = exact.quick_grade("pretrained", games=100, goal=2)
    assert by_name == exact.quick_grade(load("pretrained", goal=2), games=100, goal=2)


def test_an_agent_file_is_graded_under_its_own_rules(agent_file):
    assert exact.quick_grade(agent_file, games=100) == exact.quick_grade("pretrained", games=100, goal=2)


def test_an_agent_file_supplies_the_rules_that_are_not_given(agent_file):
    assert seat_opponents(agent_file, num_players=None)[0].first == Rules(goal=2)
    assert seat_opponents(str(agent_file.parent), octagon_spent=True)[0].first == Rules(goal=2, octagon_spent=True)
    rules, (agent,) = seat_opponents([agent_file], goal=4)
    assert rules.first == agent.rules == Rules(goal=4)


def test_names_and_policies_share_a_table():
    rules, policies = seat_opponents(["pretrained", "trader", load("heuristic", 4)])
    assert [policy.rules for policy in policies] == [rules.first] * 3 == [Rules(4)] * 3


@pytest.mark.parametrize(
    ("opponent", "message"),
    [
        ("pretraind", "Did you mean 'pretrained'"),
        ("tradr", "Did you mean 'trader'"),
        ("runs/none", "no agent file or run folder at runs/none"),
        (7, "An agent is a name, a path or a policy, not 7"),
    ],
)
def test_a_mistyped_opponent_is_refused_with_its_cause(opponent, message):
    with pytest.raises(InputError, match=message):
        seat_opponents(opponent)
    with pytest.raises(InputError, match=message):
        exact.quick_grade(opponent, goal=2)
