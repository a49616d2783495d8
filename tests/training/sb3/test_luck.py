from itertools import product

import numpy as np
import pytest

from shapes_env import Rules, exact
from shapes_env.engine.outcomes import judge_rolls
from shapes_env.rendering.text import rules_text
from shapes_training import LuckAdjustment, ShapesVecEnv


def arbitrary_values(rules):
    weights = np.random.default_rng(0).normal(size=(rules.observation_size, rules.num_players))
    return lambda observations: 3 * np.sin(observations @ weights)


@pytest.mark.parametrize(
    "rules",
    [
        Rules(),
        Rules(3, shortfall="whole"),
        Rules(4, gift="random", octagon_spent=True),
        Rules(3, gift="random", doubles="perilous"),
    ],
    ids=rules_text,
)
def test_luck_has_mean_zero_over_all_throws_for_an_arbitrary_value_function(rules):
    receivers = range(1, rules.num_players if rules.gifts_are_random else 2)
    throws = np.array(list(product(range(1, 7), range(1, 7), range(1, 7), receivers)))
    rng = np.random.default_rng(0)
    for _ in range(40):
        view = np.zeros(rules.observation_size, np.float32)
        view[: 4 * rules.num_players] = rng.choice([0, 1, 2, 8], 4 * rules.num_players)
        view[0] = rng.choice([0, 1, 255])
        _, luck = judge_rolls(rules, np.tile(view, (len(throws), 1)), throws, arbitrary_values(rules))
        assert np.abs(luck).max() > 0.1
        assert np.abs(luck.mean(axis=0)).max() < 1e-12


@pytest.mark.parametrize("players", [2, 3])
def test_the_wrapper_changes_rewards_by_nothing_on_average(players):
    plain, inner = (ShapesVecEnv(2000, num_players=players, goal=3, seed=0) for _ in range(2))
    wrapped = LuckAdjustment(inner, arbitrary_values(plain.rules))
    assert np.array_equal(plain.reset(), wrapped.reset())
    changes = []
    for _ in range(40):
        actions = plain.action_masks().argmax(axis=1)
        changes.append(wrapped.step(actions)[1] - plain.step(actions)[1])
    assert np.std(changes) > 1
    assert abs(np.mean(changes)) < 3 * np.std(changes) / np.sqrt(np.size(changes))


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize("options", [{"goal": 3}, {"goal": 2, "doubles": "perilous", "prices": [4, 2, 1]}], ids=str)
def test_with_true_values_and_perfect_play_a_games_rewards_add_up_to_its_first_value(seat, options):
    solution = exact.solve(**options)
    envs = LuckAdjustment(ShapesVecEnv(200, "optimal", seat, seed=0, **options), solution.estimates.values)
    views = envs.reset()
    expected, totals, running = solution.estimates.values(views)[:, 0], np.zeros(200), np.ones(200, bool)
    while running.any():
        views, rewards, dones, _ = envs.step(solution.policy(views, None))
        totals += rewards * running
        running &= ~dones
    assert totals == pytest.approx(expected, abs=1e-3)
