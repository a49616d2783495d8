import numpy as np
import pytest
import torch

from shapes_env import exact
from shapes_env.game.encoding import masks_of, observations_of
from shapes_training import load_config, train
from shapes_training.algorithms.dqn import DQNLearner
from shapes_training.networks.torch_state import torch_for_training

SMALL = {
    "game.goal": 3,
    "league.opponents": "self",
    "network.actor": 16,
    "network.critic": 16,
    "monitor.quick_grade": False,
}


def replayed(overrides, updates=6):
    with torch_for_training(1):
        learner = DQNLearner(load_config("dqn", SMALL | overrides), lambda _: {}, None)
        for _ in range(updates):
            learner.update()
    buffer, rules = learner.model.replay_buffer, learner.leagues.main.rules
    observations = buffer.observations[: buffer.pos].reshape(-1, rules.observation_size)
    return learner, observations, masks_of(rules, observations), buffer.actions[: buffer.pos].ravel()


@pytest.mark.parametrize("players", [2, 3])
def test_exploration_draws_evenly_from_the_legal_actions(players):
    _, _, masks, actions = replayed({"dqn.exploration_rate": 1, "game.num_players": players}, updates=3)
    assert masks[np.arange(len(actions)), actions].all()
    expected = (masks / masks.sum(axis=1, keepdims=True)).mean(axis=0)
    assert np.bincount(actions, minlength=len(expected)) / len(actions) == pytest.approx(expected, abs=0.02)


def test_the_targets_maximum_is_over_legal_actions_and_is_the_agents_value():
    learner, observations, masks, _ = replayed({"league.starts": {"opening": 1}}, updates=2)
    model = learner.model
    with torch.no_grad():
        learner.policy.action_net.bias[3] = 100  # never legal at this goal
        model.q_net_target.load_state_dict(model.q_net.state_dict())
        best, actions = model.q_net_target(torch.from_numpy(observations)).max(dim=1)
    assert not masks[:, 3].any()
    assert np.array_equal(actions, learner.agent(observations, masks))
    assert best.numpy() == pytest.approx(learner.agent.values(observations)[:, 0], abs=1e-5)


def test_with_three_players_the_critic_learns_which_of_the_waiting_players_is_ahead():
    learner, *_ = replayed({"game.num_players": 3, "dqn.learning_rate": 5e-3}, updates=15)
    behind, ahead = (0, 0, 0, 0), (0, 3, 2, 0)
    positions = observations_of(learner.agent.rules, behind, [ahead, behind], [behind, ahead])
    (_, first, second), (_, third, fourth) = learner.agent.values(positions)
    assert min(first, fourth) > max(second, third) + 0.5


@pytest.mark.slow
def test_the_preset_is_less_exploitable_than_trader(tmp_path):
    overrides = {"game.goal": 3, "total_steps": 400_000, "monitor.exploitability": True, "monitor.every": 10**6}
    run = train("dqn", tmp_path / "run", overrides=overrides)
    assert run.metrics[-1]["exploitability"] < exact.exploitability("trader", goal=3).exploitability / 2
    assert run.report_file.exists()
