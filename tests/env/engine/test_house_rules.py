"""Under any drawn rules, the plain and the compiled form are the same game."""

from collections import defaultdict
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shapes_env
from shapes_env import Rules, rules
from shapes_env.base.option_kinds import Choice, Count, Switch
from shapes_env.engine.built_ins import BuiltIn
from shapes_env.engine.outcomes import outcomes_of
from shapes_env.game.encoding import action_mask, masks_of, observe
from shapes_env.rule_options import OPTIONS
from shapes_env.rules import Position, Throw

THROWS = list(product(range(1, 7), repeat=3))


def values_of(kind):
    if isinstance(kind, Count):
        return st.integers(kind.low, kind.high)
    if isinstance(kind, Choice):
        return st.sampled_from(list(kind.meanings))
    if isinstance(kind, Switch):
        return st.booleans()
    return st.tuples(*[values_of(kind.item)] * len(kind.places))


# Made from the list of options, so that a new one is drawn too.
ANY_RULES = st.builds(Rules, **{name: values_of(option.kind) for name, option in OPTIONS.items()})


def some_positions(table, seed, count):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        hands = rng.integers([9, 9, min(table.goal, 9), 3], size=(table.num_players, 4))
        hands *= rng.random(hands.shape) < 0.7
        yield Position(tuple(map(tuple, hands.tolist())), int(rng.integers(table.num_players)))


@settings(max_examples=60)
@given(table=ANY_RULES, seed=st.integers(0, 2**32))
def test_the_batch_follows_any_rules_on_every_throw(table, seed):
    cases = list(product(some_positions(table, seed, 4), THROWS))
    batch = shapes_env.Batch(len(cases), **table.as_dict())
    starts, dice = zip(*cases, strict=True)
    batch.reset(options={"hands": [p.hands for p in starts], "to_move": [p.to_move for p in starts], "dice": dice})
    _, terminated, _ = batch.step(np.zeros(len(cases), int))
    hands = np.where(terminated[:, None, None], batch.final_hands, batch.hands).tolist()
    receivers = range(1, table.num_players if table.gifts_are_random else 2)
    for game, (before, thrown) in enumerate(cases):
        allowed = {after.hands: after for after in (rules.roll(table, before, Throw(thrown, r)) for r in receivers)}
        after = allowed[tuple(map(tuple, hands[game]))]
        assert terminated[game] == (rules.winner(table, after) is not None)
        if not terminated[game]:
            assert batch.observations[game].tolist() == observe(table, after, after.to_move).tolist()
            assert np.flatnonzero(batch.masks[game]).tolist() == rules.legal_actions(table, after)


@settings(max_examples=100)
@given(table=ANY_RULES, seed=st.integers(0, 2**32))
def test_outcomes_and_masks_follow_any_rules(table, seed):
    for before in some_positions(table, seed, 3):
        found = defaultdict(float)
        outcomes = shapes_env.roll_outcomes([observe(table, before, before.to_move)], **table.as_dict())
        for observation, probability in zip(outcomes.observations, outcomes.probabilities, strict=True):
            found[tuple(observation)] += probability
        expected = rules.outcomes(table, before)
        assert found == pytest.approx({tuple(observe(table, p, p.to_move)): chance for p, chance in expected.items()})
        for position in (before, *(after for after in expected if after.gift is not None)):
            seen, legal = observe(table, position, position.to_move)[None], rules.legal_actions(table, position)
            assert np.flatnonzero(masks_of(table, seen)).tolist() == legal
            for action in set(legal) - {rules.ROLL}:
                (after,) = rules.outcomes(table, position, action)
                reached = outcomes_of(table, seen, np.array([action])).observations[0]
                assert reached.tolist() == observe(table, after, after.to_move).tolist()


@settings(max_examples=60)
@given(table=ANY_RULES, seed=st.integers(0, 2**32), name=st.sampled_from(["greedy", "hoarder", "trader"]))
def test_a_whole_game_uses_the_same_dice_in_both_forms(table, seed, name):
    options = table.as_dict() | {"gift": table.gift.replace("random", "next"), "max_cycles": 25}
    env, batch = shapes_env.env(**options), shapes_env.Batch(1, **options)
    for each in (env, batch):
        each.reset(options={"dice": np.random.default_rng(seed).integers(1, 7, 500)})
    player = BuiltIn(name, env.rules)
    while not env.game.over:
        position = env.game.position
        assert batch.observations[0].tolist() == observe(env.rules, position, position.to_move).tolist()
        assert batch.masks[0].tolist() == action_mask(env.rules, position, position.to_move).tolist()
        actions = player(batch.observations, batch.masks)
        env.step(actions[0])
        rewards, *_ = batch.step(actions)
    assert rewards[0] == pytest.approx(list(env.rewards.values()))
    assert batch.final_hands[0].tolist() == list(map(list, env.game.position.hands))
