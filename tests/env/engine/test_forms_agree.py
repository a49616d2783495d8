"""The rules module, the AEC environment and the compiled code give the same game."""

from collections import defaultdict
from itertools import cycle, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shapes_env
from shapes_env import Rules, rules
from shapes_env.engine.outcomes import outcomes_of
from shapes_env.game.encoding import action_mask, observe
from shapes_env.rules import SQUARE, Position, Throw

THROWS = list(product(range(1, 7), repeat=3))
TABLES = [(2, "choose"), (2, "random"), (3, "choose"), (4, "next"), (5, "random"), (6, "choose")]
LOSSES = [("spill", False), ("whole", True), ("spill", True), ("whole", False)]


def options_of(pairs):
    return [
        {"num_players": players, "gift": gift, "shortfall": shortfall, "octagon_spent": spent}
        for (players, gift), (shortfall, spent) in pairs
    ]


OPTIONS = options_of(product(TABLES, LOSSES))
# Any two settings meet in one of these: each table has both shortfalls, and octagons both kept and spent.
PAIRWISE = options_of([*product(TABLES[::2], LOSSES[:2]), *product(TABLES[1::2], LOSSES[2:])])
# The quick tests take four, which between them have each kind of gift and of loss.
SOME_SLOW = [
    pytest.param(options, marks=() if place in (0, 3, 4, 9) else pytest.mark.slow)
    for place, options in enumerate(PAIRWISE)
]
HANDS = [*product((0, 1, 3, 7), (0, 1, 2, 6), (0, 1, 3, 6, 8), (0, 1, 2)), (300, 256, 2, 0)]


def positions(players, hands=HANDS):
    rng = np.random.default_rng(0)
    for hand in hands:
        table = [HANDS[index] for index in rng.integers(len(HANDS), size=players)]
        mover = int(rng.integers(players))
        table[mover] = hand
        yield Position(tuple(table), mover)


def allowed(table, before, dice):
    """The positions that the rules allow: one, or one for each receiver of a random gift."""
    receivers = range(1, table.num_players if table.gifts_are_random and dice[0] == dice[1] else 2)
    return {after.hands: after for after in (rules.roll(table, before, Throw(dice, each)) for each in receivers)}


def as_tuples(hands):
    return tuple(map(tuple, hands))


@pytest.mark.parametrize("options", SOME_SLOW, ids=str)
def test_the_batch_follows_the_rules_on_all_216_throws(options):
    table, starts = Rules(**options), list(positions(options["num_players"]))
    cases = list(product(starts, THROWS))
    batch = shapes_env.Batch(len(cases), seed=0, **options)
    hands = np.repeat([start.hands for start in starts], len(THROWS), axis=0)
    movers = np.repeat([start.to_move for start in starts], len(THROWS))
    batch.reset(options={"hands": hands, "to_move": movers, "dice": np.tile(THROWS, (len(starts), 1))})
    rewards, terminated, _ = batch.step(np.zeros(len(cases), int))

    hands = np.where(terminated[:, None, None], batch.final_hands, batch.hands).tolist()
    distinct = {}  # most throws lead where another does
    reached = [
        distinct.setdefault(allowed(table, *case)[as_tuples(each)], len(distinct))
        for case, each in zip(cases, hands, strict=True)
    ]
    winners = [rules.winner(table, after) for after in distinct]
    shown = [after if winner is None else rules.opening(table) for after, winner in zip(distinct, winners, strict=True)]
    for found, expected in [
        (np.where(terminated, rewards.argmax(axis=1), None), winners),
        (batch.to_move, [after.to_move for after in shown]),
        (batch.observations, [observe(table, after, after.to_move) for after in shown]),
        (batch.masks, [action_mask(table, after, after.to_move) for after in shown]),
    ]:
        np.testing.assert_array_equal(found, np.array(expected)[reached])


# It calls `rules.roll` itself, so what is left to check is how each table passes the dice and the turn.
@pytest.mark.parametrize("options", options_of(zip(TABLES, cycle(LOSSES))), ids=str)
def test_the_aec_environment_follows_the_rules_on_all_216_throws(options):
    table, env = Rules(**options), shapes_env.env(**options)
    for before, dice in product(positions(table.num_players, HANDS[::17]), THROWS):
        env.reset(options={"hands": before.hands, "to_move": before.to_move, "dice": dice})
        env.step(0)
        after = allowed(table, before, dice)[env.game.position.hands]
        assert env.game.position == after
        assert env.agent_selection == f"player_{after.to_move}"


@pytest.mark.parametrize("options", SOME_SLOW, ids=str)
def test_compiled_outcomes_are_those_of_the_rules(options):
    table = Rules(**options)
    small = [before for before in positions(table.num_players) if np.max(before.hands) < 200]
    views = np.array([observe(table, before, before.to_move) for before in small])
    found = [defaultdict(float) for _ in small]
    for view, parent, probability, passed in zip(*shapes_env.roll_outcomes(views, **options), strict=True):
        found[parent][tuple(view), passed] += probability
    for row, before in enumerate(small):
        reached = rules.outcomes(table, before)
        expected = {
            (tuple(observe(table, after, after.to_move)), after.gift is None): probability
            for after, probability in reached.items()
        }
        assert found[row] == pytest.approx(expected)
        for position in (before, *reached):
            for action in set(rules.legal_actions(table, position)) - {0}:
                (after,) = rules.outcomes(table, position, action)
                chosen = outcomes_of(table, observe(table, position, position.to_move)[None], np.array([action]))
                assert np.array_equal(chosen.observations[0], observe(table, after, after.to_move))


@settings(max_examples=60)
@given(options=st.sampled_from(OPTIONS), goal=st.integers(1, 9), seed=st.integers(0, 2**32))
def test_whole_games_keep_the_invariants_and_agree(options, goal, seed):
    options = options | {"goal": goal, "gift": options["gift"].replace("random", "next")}
    table, rng = Rules(**options), np.random.default_rng(seed)
    env, batch = shapes_env.env(max_cycles=60, **options), shapes_env.Batch(1, max_cycles=60, **options)
    for each in (env, batch):
        each.reset(options={"dice": np.random.default_rng(seed).integers(1, 7, 1100)})
    while not env.game.over:
        seen, position = env.last()[0], env.game.position
        assert np.min(position.hands) >= 0
        assert np.flatnonzero(seen["action_mask"]).tolist() == rules.legal_actions(table, position)
        assert np.array_equal(seen["observation"], batch.observations[0])
        assert np.array_equal(seen["action_mask"], batch.masks[0])
        odds = seen["action_mask"] * np.array([1, 1, 3, 0.1, 1, 1, 1, 1, 1])[: table.num_actions]
        action = rng.choice(table.num_actions, p=odds / odds.sum())
        env.step(action)
        rewards, terminated, truncated = batch.step([action])
        assert rewards[0] == pytest.approx(list(env.rewards.values()))
        assert (terminated[0], truncated[0]) == (env.terminations["player_0"], env.truncations["player_0"])
    assert as_tuples(batch.final_hands[0].tolist()) == env.game.position.hands
    assert sum(env.rewards.values()) == pytest.approx(0)
    winners = [hand[SQUARE] >= goal for hand in env.game.position.hands]
    assert sum(winners) == terminated[0]
    assert [reward == 1 for reward in env.rewards.values()] == winners
