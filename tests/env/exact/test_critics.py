from dataclasses import astuple

import numpy as np
import pytest

from shapes_env import InputError, exact


def error_of(critic, **options):
    return exact.critic_error(critic, truth=exact.solve(goal=2), games=300, **options)


def test_the_solutions_own_values_have_no_error_under_its_own_rules():
    solution = exact.solve(goal=2)
    for critic in (solution, solution.values):
        error = error_of(critic)
        assert astuple(error)[:4] == (0, 0, 0, 0)
        assert error.positions > 2 * 300


@pytest.mark.parametrize("columns", [0, slice(1), slice(2)], ids=["(n,)", "(n, 1)", "(n, 2)"])
def test_a_known_offset_is_found(columns):
    solution = exact.solve(goal=2)
    error = error_of(lambda observations: solution.values(observations)[:, columns] - 0.25)
    assert astuple(error)[:4] == pytest.approx((-0.25, 0.25, 0.25, 0.25), abs=1e-6)


def test_an_error_counts_as_often_as_the_players_meet_its_position():
    solution, met = exact.solve(goal=2), []

    def wrong_with_triangles(observations):
        met.extend(observations[:, 1] >= 4)
        return solution.values(observations)[:, 0] + 0.5 * (observations[:, 1] >= 4)

    error = error_of(wrong_with_triangles, policy="roller", against="roller")
    share = np.mean(met)
    assert astuple(error)[:5] == pytest.approx((share / 2, share / 2, np.sqrt(share) / 2, 0.5, len(met)), abs=1e-6)
    assert error_of(wrong_with_triangles).bias < error.bias / 2


@pytest.mark.parametrize("options", [{"goal": 2}, {"goal": 1, "num_players": 3, "caps": exact.Caps(6, 6, 0)}])
def test_a_policys_own_critic_is_right_by_its_own_truth_at_its_own_turns(options):
    truth = exact.policy_values("roller", against="trader", gamma=0.9, **options)
    error = exact.critic_error(truth.values, truth=truth, games=3000)
    assert astuple(error)[:4] == (0, 0, 0, 0)
    assert (error.positions + error.left_out) / 3000 == pytest.approx(truth.visits()[1].sum(), rel=0.06)


def test_a_critic_is_judged_against_perfect_play_only_when_asked():
    truth = exact.policy_values("trader", against="random", goal=2)
    with pytest.raises(InputError, match=r"policy_values\(policy, against, goal=2\).*truth=exact.solve\(goal=2\)"):
        exact.critic_error(truth.values, policy="trader", against="random", goal=2)
    assert error_of(truth.estimates.values, policy="trader", against="random").bias > 0.05
    with pytest.raises(InputError, match="other rules: it differs in goal"):
        error_of(truth.values, goal=3)


@pytest.mark.slow
def test_the_shipped_critic_is_found_by_name_and_is_close():
    error = exact.critic_error("pretrained", truth=exact.solve())
    assert 0 < error.mean_absolute < 0.002
    assert 0 < error.left_out < error.positions / 20


@pytest.mark.parametrize(
    ("critic", "cause"),
    [
        ("trader", "trader has no critic"),
        (3, "A critic is a trained agent"),
        (lambda observations: observations, r"not float32 of shape \(\d+, 8\)"),
        (lambda observations: np.full(len(observations), np.nan), "NaN"),
    ],
)
def test_what_is_no_critic_is_refused(critic, cause):
    with pytest.raises(InputError, match=cause):
        error_of(critic)
