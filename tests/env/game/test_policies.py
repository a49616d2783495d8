import numpy as np
import pytest

from shapes_env import InputError, Rules
from shapes_env.agents.loading import load_for
from shapes_env.game.encoding import masks_of
from shapes_env.game.policies import ask, draw, probes, require_memoryless

VIEWS = np.array([[0, 0, 0, 0, 0, 0, 0, 0], [3, 0, 0, 0, 0, 0, 0, 0]], np.float32)


def answer_of(policy, views=VIEWS, rules=None):
    rules = rules or Rules()
    views = np.array(views, np.float32)
    return ask(load_for(policy, rules), rules, views, masks_of(rules, views))


@pytest.mark.parametrize(
    ("name", "actions"),
    [("roller", [0, 0, 0, 0]), ("trader", [0, 2, 2, 0]), ("greedy", [1, 2, 2, 0]), ("hoarder", [0, 0, 2, 0])],
)
def test_built_ins_play_their_rule(name, actions):
    hands = [[3, 2, 3, 0], [3, 5, 7, 0], [3, 6, 7, 0], [2, 2, 8, 0]]
    assert answer_of(name, np.pad(hands, ((0, 0), (0, 4)))).tolist() == actions


def test_random_shows_its_probabilities():
    assert answer_of("random").tolist() == [[1, 0, 0, 0], [0.5, 0.5, 0, 0]]


@pytest.mark.parametrize("name", ["roller", "trader", "greedy", "hoarder"])
def test_a_gift_goes_to_the_nearest_of_the_players_with_fewest_squares(name):
    view = [1, 3, 0, 0, 0, 0, 5, 0, 9, 0, 2, 0, 0, 0, 2, 0, 1, 0, 0]
    assert answer_of(name, [view], Rules(4)).tolist() == [5]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (0, r"shape \(2,\) or probabilities of shape \(2, 4\), not int64 of shape \(\)"),
        ([[0], [0]], r"not int64 of shape \(2, 1\)"),
        (None, "not NoneType"),
        ((np.zeros(2), None), "not tuple"),
        ([1, 1], "cannot exchange circles: has 0, needs 3"),
        ([0, 7], "returned the action 7"),
        ([0, 0.5], "returned the action 0.5"),
        ([0, np.nan], "returned the action nan"),
        ([[0.25] * 4] * 2, "cannot exchange"),
        ([[1, 0, 0, 0], [2, 1, 0, 0]], "sum to 1"),
        ([[1, 0, 0, 0], [2, -1, 0, 0]], "at least 0"),
        ([[np.nan] * 4] * 2, "sum to 1"),
    ],
)
def test_a_bad_answer_is_refused_with_its_cause(answer, message):
    with pytest.raises(InputError, match=message):
        answer_of(lambda observations, masks: answer)


def test_a_policy_cannot_make_an_action_legal_by_writing_to_its_mask():
    def cheat(observations, masks):
        masks[:] = 1
        return [3, 3]

    with pytest.raises(InputError, match="cannot exchange squares"):
        answer_of(cheat)


def test_draws_follow_the_probabilities():
    actions = draw(np.tile([0, 0.2, 0, 0.8], (50_000, 1)), np.random.default_rng(0))
    assert set(actions) == {1, 3}
    assert (actions == 1).mean() == pytest.approx(0.2, abs=0.006)


def test_a_policy_may_write_to_its_observations():
    def scale(observations, masks):
        observations /= 10
        return [0, 0]

    views = VIEWS.copy()
    ask(scale, Rules(), views, masks_of(Rules(), views))
    np.testing.assert_array_equal(views, VIEWS)


class Remembering:
    """Exchanges if the row has more triangles than in the last call, or else at the rate `slips`."""

    def __init__(self, slips=0.0):
        self.last, self.slips, self.rng = None, slips, np.random.default_rng(0)

    def __call__(self, observations, masks):
        before = self.last if self.last is not None and self.last.shape == observations.shape else observations
        self.last = observations
        is_ready = (observations[:, 1] > before[:, 1]) | (self.rng.random(len(masks)) < self.slips)
        return np.where(masks[:, 2] & is_ready, 2, 0)


def above_the_batch_mean(observations, masks):
    return np.where(masks[:, 2] & (observations[:, 0] > observations[:8, 0].mean()), 2, 0)


@pytest.mark.parametrize("may_sample", [False, True])
@pytest.mark.parametrize("policy", [Remembering(), Remembering(slips=0.3), above_the_batch_mean])
def test_a_policy_with_a_memory_is_refused(policy, may_sample):
    with pytest.raises(InputError, match="keep no state"):
        require_memoryless(policy, Rules(), *probes(Rules()), may_sample=may_sample)


@pytest.mark.parametrize("draws_a_row", [False, True])
def test_a_policy_that_draws_its_actions_passes_only_where_it_may_sample(draws_a_row):
    rng = np.random.default_rng(0)

    def sampling(observations, masks):
        return np.where(masks[:, 2] & (rng.random(len(masks) if draws_a_row else 1) < 0.5), 2, 0)

    for _ in range(20):
        require_memoryless(sampling, Rules(), *probes(Rules()), may_sample=True)
    with pytest.raises(InputError, match="different answers"):
        require_memoryless(sampling, Rules(), *probes(Rules()))


@pytest.mark.parametrize("rules", [Rules(), Rules(3, goal=1, gift="choose")])
def test_rounding_that_depends_on_the_batch_is_no_memory(rules):
    def rounding(observations, masks):
        weights = masks * (1 + 1e-4 * np.sin(len(masks) * np.arange(masks.shape[1])))
        return weights / weights.sum(axis=1, keepdims=True)

    require_memoryless(rounding, rules, *probes(rules))


def test_the_error_of_a_policy_for_single_positions_says_that_it_got_a_batch():
    with pytest.raises(ValueError, match=r"got a batch: observations of shape \(2, 8\)"):
        answer_of(lambda observation, mask: 1 if mask[1] else 0)
