from functools import partial

import gymnasium
import numpy as np
import pytest

from benchmarks.plain_policy import plain_q_values
from benchmarks.plain_solver import plain_values
from benchmarks.plain_three import plain_win_probabilities
from shapes_agents import load
from shapes_env import InputError, Mixture, Rules, exact
from shapes_env.exact import Caps
from shapes_env.game.encoding import hands_of, masks_of, observations_of

HOUSE = {"goal": 2, "prices": (2, 2, 1), "doubles": "perilous", "octagon_spent": True}


def softmax(observations, masks, bias=(0, -1, 1, -4, 0, 0.5)):
    """It looks at every count, of every player."""
    weights = np.random.default_rng(0).normal(0, 0.5, (observations.shape[1], masks.shape[1]))
    unnormalised = np.exp(np.tanh(observations / 3) @ weights + bias[: masks.shape[1]]) * masks
    return unnormalised / unnormalised.sum(axis=1, keepdims=True)


def all_observations(rules, shape):
    return observations_of(rules, *np.indices(shape).reshape(rules.num_players, 4, -1).transpose(0, 2, 1))


@pytest.mark.parametrize(
    ("options", "caps", "gamma"),
    [({"goal": 2}, Caps(4, 4, 0), 1.0), ({"goal": 2}, Caps(4, 4, 0), 0.8), (HOUSE, Caps(3, 3, 1), 0.95)],
)
def test_values_and_q_values_are_those_of_a_plain_solver(options, caps, gamma):
    rules = Rules.of(**options)
    observations, values, q_values = plain_q_values(rules, caps, softmax, load("greedy", **options), gamma)
    truth = exact.policy_values(softmax, "greedy", gamma=gamma, caps=caps, **options).estimates
    np.testing.assert_allclose(truth.values(observations), np.column_stack((values, -values)), atol=3e-5)
    np.testing.assert_allclose(truth.q_values(observations), q_values, atol=3e-5)


@pytest.mark.slow
def test_the_values_of_perfect_play_are_those_of_plain_value_iteration():
    plain = plain_values(Rules(goal=2), Caps(30, 8, 0), 1e-6)[:9, :5, :, :, :9, :5]
    values = exact.policy_values("optimal", goal=2).values(all_observations(Rules(goal=2), plain.shape))
    np.testing.assert_allclose(values[:, 0], 2 * plain.ravel() - 1, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("gift", ["choose", "random"])
def test_three_players_values_are_those_of_a_plain_solver(gift):
    options, caps = {"num_players": 3, "goal": 2, "gift": gift}, Caps(3, 3, 0)
    rules, truth = Rules.of(**options), exact.policy_values(softmax, "greedy", caps=caps, **options).estimates
    own, other = softmax, load("greedy", **options)
    observations = all_observations(rules, (4, 4, 2, 1) * 3)
    # Each of the three players in turn is the first of the lineup, while the policy moves.
    for column, lineup in enumerate([(own, other, other), (other, other, own), (other, own, other)]):
        plain = plain_win_probabilities(rules, caps, lineup)[-column]
        np.testing.assert_allclose(truth.values(observations)[:, column], (3 * plain.ravel() - 1) / 2, atol=5e-5)


def real_games(games, gamma, options):
    """Of the policy's decisions, by observation: how many there are, and their discounted returns by action."""
    envs = gymnasium.make_vec("shapes_env:Shapes-v0", games, opponent="trader", autoreset_mode="NextStep", **options)
    (observations, info), rng = envs.reset(seed=0), np.random.default_rng(0)
    playing, steps, results, lengths = np.arange(games), [], np.zeros(games), np.zeros(games)
    while len(playing) > 0:
        totals = softmax(observations[playing], info["action_mask"][playing]).cumsum(axis=1)
        actions = info["action_mask"].argmax(axis=1)
        actions[playing] = (totals < rng.random((len(playing), 1)) * totals[:, -1:]).sum(axis=1)
        steps.append((playing, keys_of(observations[playing]), actions[playing], np.full(len(playing), len(steps))))
        observations, rewards, terminated, _, info = envs.step(actions)
        results[playing], lengths[playing] = rewards[playing], len(steps)
        playing = playing[~terminated[playing]]
    game, keys, actions, step = map(np.concatenate, zip(*steps, strict=True))
    return keys, actions, results[game] * gamma ** (lengths[game] - 1 - step)


def keys_of(observations):
    return observations.astype(np.int64) @ np.random.default_rng(0).integers(2**54, size=observations.shape[1])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("games", "options"), [(1_000_000, {"goal": 2}), (200_000, {"goal": 2, "num_players": 3})], ids=["two", "three"]
)
def test_visits_and_discounted_values_are_those_of_real_games(games, options):
    truth = exact.policy_values(softmax, "trader", gamma=0.9, **options)
    observations, counts = truth.visits()
    keys, actions, returns = real_games(games, 0.9, options)
    assert counts.sum() == pytest.approx(len(keys) / games, rel=4e-3)

    commonest = np.argsort(-counts)[:100]
    waiting_gifts = np.flatnonzero(masks_of(truth.rules, observations)[:, 0] == 0)
    for row in [*commonest, *waiting_gifts[np.argsort(-counts[waiting_gifts])[:20]]]:
        here, position = np.flatnonzero(keys == keys_of(observations[[row]])), observations[[row]]
        assert len(here) == pytest.approx(counts[row] * games, abs=5 * np.sqrt(counts[row] * games))
        assert returns[here].mean() == pytest.approx(truth.values(position)[0, 0], abs=4 / np.sqrt(len(here)))
        for action in np.unique(actions[here]):
            after = returns[here[actions[here] == action]]
            assert after.mean() == pytest.approx(truth.q_values(position)[0, action], abs=4 / np.sqrt(len(after)))

    estimates = truth.estimates
    played = softmax(observations[::50], masks_of(truth.rules, observations[::50]))
    backed_up = np.nansum(played * estimates.q_values(observations[::50]), axis=1)
    np.testing.assert_allclose(backed_up, estimates.values(observations[::50])[:, 0], atol=5e-5)


@pytest.mark.slow
def test_the_gradient_is_that_of_the_score():
    bias, step = np.array([0, -1, 1, -4]), 0.1
    truth = exact.policy_values(softmax, "trader", goal=3)
    observations, counts = truth.visits()
    masks = masks_of(truth.rules, observations)
    advantages = np.where(masks, truth.q_values(observations) - truth.values(observations)[:, :1], 0)
    gradient = counts @ (softmax(observations, masks) * advantages) / 2  # from rewards to the score
    for action in range(3):
        up, down = (partial(softmax, bias=bias + sign * step * np.eye(4)[action]) for sign in (1, -1))
        difference = exact.score(up, "trader", goal=3).score - exact.score(down, "trader", goal=3).score
        assert gradient[action] == pytest.approx(difference / (2 * step), rel=0.01)


@pytest.mark.parametrize("gamma", [1.0, 0.9])
def test_a_value_that_the_caps_have_moved_is_nan_and_the_others_are_right(gamma):
    low, high = (
        exact.policy_values(softmax, "greedy", gamma=gamma, caps=caps, goal=2) for caps in (Caps(10, 7, 0), None)
    )
    observations = all_observations(low.rules, (13, 9, 2, 1) * 2)
    for name in ("values", "q_values"):
        found, estimated, true = (getattr(each, name)(observations) for each in (low, low.estimates, high.estimates))
        assert np.nanmax(np.abs(found - true)) < 1e-3 < np.nanmax(np.abs(estimated - true))
        assert np.isfinite(found[0, 0])
        assert np.isnan(found[(hands_of(observations)[:, :, :2] > [10, 7]).any(axis=(1, 2))]).all()


def test_an_octagon_that_the_policy_never_buys_has_its_q_value():
    options, position = {"goal": 2, "prices": (3, 3, 1)}, np.array([[0, 0, 1, 0, 0, 0, 0, 0]])
    q_value = exact.policy_values("trader", "trader", **options).q_values(position)[0, 3]
    roomy = exact.policy_values("trader", "trader", caps=Caps(8, 12, 3), **options)
    assert q_value == pytest.approx(roomy.q_values(position)[0, 3], abs=1e-4)
    assert np.isnan(exact.policy_values("trader", "trader", caps=Caps(8, 12, 0), **options).q_values(position)).all()


def test_the_score_is_not_discounted_and_a_finished_game_has_its_result():
    truth, score = exact.policy_values("trader", "greedy", gamma=0.5, goal=2), exact.score("trader", "greedy", goal=2)
    assert truth.score == pytest.approx(score.score, abs=truth.error_estimate + score.error_estimate)
    assert "trader against greedy" in str(truth)
    finished = np.array([[0, 0, 2, 0, 0, 0, 0, 0], [99, 0, 0, 0, 0, 0, 2, 0]])
    assert truth.values(finished).tolist() == [[1, -1], [-1, 1]]
    assert np.isnan(truth.q_values(finished)).all()
    assert truth.values(finished[:0]).shape == (0, 2)


def test_games_that_never_end_have_no_visits():
    def never_wins(observations, masks):
        return 3 * masks[:, 3]

    truth = exact.policy_values(never_wins, never_wins, caps=Caps(3, 3, 0), goal=4, prices=(3, 3, 1))
    with pytest.raises(InputError, match="too long to count"):
        truth.visits()


@pytest.mark.parametrize("gamma", [0, 1.5, float("nan"), "0.9", True])
def test_what_is_no_discount_is_refused(gamma):
    with pytest.raises(InputError, match="gamma must be"):
        exact.policy_values("trader", gamma=gamma, goal=2)


def test_a_mixture_has_no_values_by_position_and_no_mdp():
    for function in (partial(exact.policy_values, "trader"), exact.mdp):
        with pytest.raises(InputError, match=r"(?i)mixture"):
            function(Mixture({"trader": 1, "greedy": 1}), goal=2)
