import numpy as np
import pytest

from shapes_env import InputError, exact


@pytest.mark.parametrize("players", [2, 3])
def test_a_finished_game_has_its_true_rewards_and_no_action(players):
    solution = exact.solve(num_players=players, goal=1)
    observations = np.zeros((players, solution.rules.observation_size), np.float32)
    for winner in range(players):
        observations[winner, 4 * winner + 2] = 1
    rewards = np.where(np.eye(players), 1, -1 / (players - 1))
    assert solution.values(observations).tolist() == rewards.tolist()
    assert solution.win_probabilities(observations).tolist() == np.eye(players)[0].tolist()
    assert np.isnan(solution.action_win_probabilities(observations)).all()


@pytest.mark.parametrize("method", ["values", "win_probabilities", "action_win_probabilities", "is_exact"])
@pytest.mark.parametrize("players", [2, 3])
def test_scaled_observations_are_refused(method, players):
    solution = exact.solve(num_players=players, goal=1)
    with pytest.raises(InputError, match="normalised"):
        getattr(solution, method)(np.full((1, solution.rules.observation_size), 1 / 9))
