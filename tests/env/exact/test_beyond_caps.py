"""Grades hold in the real game, where hands have no caps and a policy sees all of them."""

import numpy as np
import pytest

from shapes_env import InputError, Rules, exact
from shapes_env.engine.playouts import play_games
from shapes_env.exact import Caps
from shapes_env.game.encoding import hands_of
from shapes_env.rule_options import COSTS
from shapes_env.rules import CIRCLE, OCTAGON, SQUARE, TRIANGLE
from shapes_env.solver.three.grader import GraderOfThree
from shapes_env.solver.two.grader import GraderOfTwo

TO_NEXT = 4
GAMES = 30_000
CHEAP_OCTAGONS = {"goal": 3, "prices": (3, 3, 1)}


def trades(observations, masks):
    return np.where(masks[:, 0], 2 * masks[:, 2], TO_NEXT)


def dumps_squares(observations, masks):
    return np.where(masks[:, 3], 3, np.where(masks[:, 0], masks[:, 1], TO_NEXT))


def panics(*thresholds):
    """`trades`, until every `(seats on, shape, count)` is reached."""

    def policy(observations, masks):
        hands = hands_of(observations)
        reached = np.all([hands[:, seats_on, shape] >= count for seats_on, shape, count in thresholds], axis=0)
        return np.where(reached, dumps_squares(observations, masks), trades(observations, masks))

    return policy


def collects(shape, count):
    """`trades`, once it holds so many."""

    def policy(observations, masks):
        usual = trades(observations, masks)
        collecting = np.where(masks[:, 3], 3, usual) if shape == OCTAGON else np.where(masks[:, 0], 0, TO_NEXT)
        return np.where(observations[:, shape] < count, collecting, usual)

    return policy


def network(rules, rng):
    hidden, output = rng.normal(size=(rules.observation_size, 32)) / 3, rng.normal(size=(32, rules.num_actions))
    hidden, output = hidden.astype(np.float32), output.astype(np.float32)
    return lambda observations, masks: np.where(masks, np.tanh(observations @ hidden) @ output, -np.inf).argmax(axis=1)


def played(rules, policy, against):
    """The score in real games, and four standard errors of it."""
    players = rules.num_players
    waves = play_games(rules, [policy] + [against] * (players - 1), GAMES, seed=1, max_cycles=500)
    wins = (1 + (players - 1) * np.concatenate([wave.rewards for wave in waves], dtype=float)) / players
    return wins.mean(), 4 * np.sqrt((wins.var() + 1 / GAMES) / GAMES)


def drawn_case(seed):
    """Rules, a policy, and some responses. The seeds take each count of either hand in turn, and then a network."""
    rng = np.random.default_rng(seed)
    doubles = rng.choice(list(COSTS.meanings), 6).tolist() if rng.random() < 0.5 else Rules().doubles
    prices = [*rng.integers(2, 4, 2).tolist(), 1]
    rules = Rules(goal=int(rng.integers(2, 4)), doubles=doubles, prices=prices, octagon_spent=bool(rng.integers(2)))
    most = {CIRCLE: 30, TRIANGLE: 14, SQUARE: rules.goal - 1, OCTAGON: 3}
    counts = {shape: int(rng.integers(highest // 2, highest)) + 1 for shape, highest in most.items()}
    responses = [
        trades,
        network(rules, rng),
        *(collects(shape, counts[shape]) for shape in (CIRCLE, TRIANGLE, OCTAGON)),
    ]
    if seed % 10 >= 8:
        return rules, network(rules, rng), responses
    seats_on, shape = divmod(seed % 10, 4)
    return rules, panics((seats_on, shape, counts[shape])), responses


def check(rules, policy, responses):
    options, even = rules.as_dict(), 1 / rules.num_players
    grade = exact.grade(policy, **options)
    score, noise = played(rules, policy, exact.solve(**options).policy)
    assert grade.score_vs_optimal == pytest.approx(score, abs=noise + grade.error_estimate)
    assert grade.losses.total == pytest.approx(even - grade.score_vs_optimal, abs=2e-4)

    most = even + grade.exploitability + grade.error_estimate
    for response in responses:
        score, noise = played(rules, response, policy)
        assert score - noise < most
    score, noise = played(rules, grade.best_response, policy)
    assert even + grade.exploitability == pytest.approx(score, abs=noise + grade.error_estimate)

    found, (score, noise) = exact.score(responses[-1], policy, **options), played(rules, responses[-1], policy)
    assert found.score == pytest.approx(score, abs=noise + found.error_estimate)
    assert found.score - found.error_estimate < most
    return max(grade.error_estimate, found.error_estimate)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [*range(10), 17, 27])
def test_grades_of_drawn_policies_hold_in_real_games(seed, monkeypatch):
    monkeypatch.setattr(GraderOfTwo, "most_positions", 15e6)  # to be quick. What is left out must be in the error
    assert check(*drawn_case(seed)) < 0.01


@pytest.mark.slow
def test_a_grade_for_three_holds_against_a_response_with_two_octagons(monkeypatch):
    monkeypatch.setattr(GraderOfThree, "most_positions", 12e6)
    rules = Rules(3, goal=3, prices=(1, 2, 1), gift="next", doubles=["nothing"] * 6)

    def policy(observations, masks):
        is_afraid = hands_of(observations)[:, 1:, OCTAGON].max(axis=1) >= 2
        return np.where(is_afraid, 3 * masks[:, 3], 0)

    assert check(rules, policy, [collects(OCTAGON, 2)]) < 0.01


@pytest.mark.slow
@pytest.mark.parametrize("thresholds", [[(1, OCTAGON, 2)], [(1, OCTAGON, 1), (1, CIRCLE, 6)]], ids=str)
def test_the_response_finds_the_hand_that_the_policy_fears(thresholds):
    policy, options = panics(*thresholds), {"goal": 3, "prices": (6, 4, 1)}
    found, wide = (exact.exploitability(policy, caps=caps, **options) for caps in (None, Caps(12, 8, 3)))
    assert wide.exploitability > exact.exploitability(trades, **options).exploitability + 0.005
    assert found.exploitability == pytest.approx(wide.exploitability, abs=2e-3)
    assert found.error_estimate < 1e-4


def test_what_the_caps_cannot_cover_goes_into_the_error():
    policy = panics((1, OCTAGON, 2))
    narrow = exact.exploitability(policy, caps=Caps(12, 9, 1), **CHEAP_OCTAGONS)
    score, _ = played(Rules(**CHEAP_OCTAGONS), collects(OCTAGON, 2), policy)
    assert 0.05 < score - 0.5 - narrow.exploitability < narrow.error_estimate
    assert str(narrow).startswith(f"Exploitability {narrow.exploitability:.1f} (error")


@pytest.mark.slow
def test_a_second_octagon_is_scored_in_the_standard_game():
    found = exact.score(collects(OCTAGON, 2), panics((1, OCTAGON, 2)))
    assert found.score == pytest.approx(0.8125, abs=1e-3)  # 600,000 real games give 0.8125 ± 0.0005
    assert found.error_estimate < 1e-4


@pytest.mark.slow
def test_the_losses_add_up_for_a_policy_that_loses_anyway():
    grade = exact.grade(lambda observations, masks: 3 * masks[:, 3], goal=4, prices=(3, 3, 1))
    assert grade.losses.total == pytest.approx(0.5 - grade.score_vs_optimal, abs=2e-5)


@pytest.mark.parametrize("table", [{"goal": 2}, {"num_players": 3, "goal": 1}], ids=str)
def test_a_policy_may_write_to_its_observations(table):
    def scales(observations, masks):
        observations /= 10
        return trades(observations, masks)

    plain, scaling = (exact.grade(policy, **table) for policy in (trades, scales))
    assert str(scaling) == str(plain)
    assert scaling.error_estimate == plain.error_estimate < 1e-4


@pytest.mark.parametrize("measure", [exact.score, exact.exploitability, exact.grade])
def test_a_policy_with_a_memory_is_refused(measure):
    last = {}

    def waits_for_a_rise(observations, masks):
        before, last[len(masks)] = last.get(len(masks), observations), observations.copy()
        return 2 * (masks[:, 2] & (observations[:, 1] > before[:, 1]))

    with pytest.raises(InputError, match="different answers"):
        measure(waits_for_a_rise, goal=2)
