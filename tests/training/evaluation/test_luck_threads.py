import threading

import numpy as np
import pytest

from shapes_agents import load
from shapes_agents.value_functions import ValueSource
from shapes_env import Rules
from shapes_env.agents.network import forward
from shapes_env.engine.outcomes import judge_rolls
from shapes_env.game.encoding import observations_of
from shapes_training import evaluate
from shapes_training.evaluation import luck, matches


@pytest.mark.parametrize("rules", [Rules(3), Rules(4, gift="random"), Rules(doubles="perilous")], ids=str)
def test_a_sample_of_doubles_gives_the_same_mean_on_average_and_the_same_value_reached(rules):
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(rules.observation_size, rules.num_players))
    views = np.repeat(observations_of(rules, (4, 2, 3, 0), (1, 0, 8, 0)), 20_000, axis=0)
    throws = rng.integers(1, [7, 7, 7, rules.num_players if rules.gifts_are_random else 2], (len(views), 4))
    (exact, exact_luck), (sampled, sampled_luck) = (
        judge_rolls(rules, views, throws, lambda observations: np.sin(observations @ weights), sample)
        for sample in (None, rng)
    )
    assert (sampled.std(axis=0) > 0.01).all()
    assert (np.abs(sampled.mean(axis=0) - exact[0]) < 4 * sampled.std(axis=0) / len(views) ** 0.5).all()
    np.testing.assert_allclose(sampled + sampled_luck, exact + exact_luck, atol=1e-12)


def test_a_match_is_the_same_on_any_number_of_cores(monkeypatch):
    def match(cores):
        for module in (matches, forward):
            monkeypatch.setattr(module, "usable_cores", lambda: cores)
        return evaluate("pretrained,sample=true", "trader", 400, num_players=3)

    assert match(1) == match(3)


def test_policies_are_called_from_the_callers_thread_only():
    callers = set()

    def policy(observations, masks):
        callers.add(threading.current_thread())
        return masks.argmax(axis=1)

    assert evaluate(policy, "trader", 300, num_players=3).luck_adjusted_by == "critic"
    assert callers == {threading.current_thread()}


def test_every_roll_is_counted_once_for_its_own_game_when_play_has_to_wait(monkeypatch):
    """Two rollers, to one square: the first player's chance is 18/31 whatever they hold, so no luck is left."""
    monkeypatch.setattr(luck, "_PIECES_AHEAD", 1)
    rules = Rules(goal=1)
    exact = ValueSource(lambda observations: np.tile([5 / 31, -5 / 31], (len(observations), 1)))
    waves = matches.game_scores(rules, [load("roller", goal=1)] * 2, 20_000, 0, exact)
    for wave, _, adjusted in waves:
        np.testing.assert_allclose(adjusted, np.where(wave.seats == 0, 18 / 31, 13 / 31), atol=1e-9)
