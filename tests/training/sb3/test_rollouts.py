"""With the true values as the critic, each advantage has a known answer."""

from dataclasses import dataclass

import numpy as np
import pytest

from shapes_agents import load
from shapes_env import Rules, exact
from shapes_env.engine.outcomes import move_values
from shapes_env.engine.storage import GameStorage
from shapes_env.game.policies import probabilities
from shapes_training.algorithms.ppo import estimate
from shapes_training.config.settings import LeagueConfig, PPOConfig
from shapes_training.self_play.collector import collect
from shapes_training.self_play.league import League


@dataclass(frozen=True)
class WithTrueValues:
    """A built-in player that gives probabilities, with the solution's values."""

    rules: Rules
    name: str

    def __call__(self, observations, masks):
        answer = np.asarray(load(self.name, **self.rules.as_dict())(observations, masks))
        return probabilities(answer, self.rules).astype(np.float32)

    def values(self, observations):
        return exact.solve(**self.rules.as_dict()).estimates.values(observations).astype(np.float32)


def played(agent, opponents, every_seat=True, luck_adjustment=True, max_cycles=500, gae_lambda=0.8, impatience=0):
    settings = LeagueConfig(opponents=opponents, starts={"opening": 1})
    fixed = {name: load(name, **agent.rules.as_dict()) for name in opponents if name != "self"}
    league = League(GameStorage(300, agent.rules, max_cycles), settings, fixed, every_seat=every_seat)
    league.set_self(agent)
    league.reset(np.random.default_rng(0))
    ppo = PPOConfig(n_envs=300, n_steps=12, batch_size=300, gae_lambda=gae_lambda, impatience=impatience)
    rollout = collect(league, agent, agent.values, ppo.n_steps, luck_adjustment)
    return league, rollout, estimate(rollout, agent.values, ppo)


@pytest.mark.parametrize("max_cycles", [500, 2])
@pytest.mark.parametrize("every_seat", [True, False])
@pytest.mark.parametrize("rules", [Rules(goal=3), Rules(3, goal=1)], ids=["two", "three"])
def test_perfect_play_has_no_advantage_in_any_seat_whatever_the_dice_do(rules, every_seat, max_cycles):
    agent, opponents = WithTrueValues(rules, "optimal"), {"self": 1, "optimal": 1}
    _, rollout, estimates = played(agent, opponents, every_seat, max_cycles=max_cycles)
    assert rollout.dones.any()
    assert np.abs(estimates.returns - estimates.values).max() < 2e-3
    assert np.abs(estimates.advantages).max() < 2e-3
    *_, raw = played(agent, opponents, every_seat, luck_adjustment=False, max_cycles=max_cycles)
    assert raw.advantages.std() > 0.1


def test_a_moves_advantage_is_what_it_costs_the_one_who_makes_it():
    agent = WithTrueValues(Rules(goal=3), "random")
    _, rollout, estimates = played(agent, {"self": 1}, gae_lambda=0)
    observations, masks = rollout.observations[:-1].reshape(-1, 8), rollout.masks.reshape(-1, 4)
    reached = move_values(agent.rules, observations, rollout.actions.ravel(), agent.values)
    costs = (agent.values(observations) - reached)[:, 0]
    assert costs.max() > 0.1
    assert estimates.advantages.ravel() == pytest.approx(-costs, abs=1e-5)
    assert rollout.probabilities.ravel() == pytest.approx(1 / masks.sum(axis=1), abs=1e-7)


def test_impatience_makes_a_win_now_better_than_a_sure_win_later_and_leaves_the_critic_alone():
    agent = WithTrueValues(Rules(goal=3), "random")
    (_, rollout, patient), (_, _, impatient) = (
        played(agent, {"self": 1}, gae_lambda=0, impatience=each) for each in (0, 0.01)
    )
    np.testing.assert_array_equal(impatient.returns, patient.returns)
    sure = patient.returns[..., 0] > 0.9999
    now, later = sure & rollout.dones, sure & ~rollout.dones
    assert min(now.sum(), later.sum()) > 5
    assert patient.advantages[sure] == pytest.approx(0, abs=1e-3)
    assert impatient.advantages[now] == pytest.approx(0, abs=1e-3)
    assert impatient.advantages[later] == pytest.approx(-0.01, abs=1e-3)


@pytest.mark.parametrize(("every_seat", "turns"), [(True, 1), (False, 2)])
def test_in_self_play_every_turn_is_a_step_only_with_every_seat(every_seat, turns):
    league, rollout, _ = played(WithTrueValues(Rules(goal=3), "roller"), {"self": 1}, every_seat)
    unfinished = ~rollout.dones.any(axis=0)
    assert league.games.read("turns")[unfinished].min() == 12 * turns
