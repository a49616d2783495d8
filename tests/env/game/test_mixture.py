import copy
import pickle
from dataclasses import replace

import gymnasium
import numpy as np
import pytest

from shapes_env import InputError, Mixture, Rules, UntrainedRulesWarning
from shapes_env.agents.loading import load
from shapes_env.engine.playouts import play_games
from shapes_env.game.encoding import hands_of
from shapes_env.rules import EXCHANGE_CIRCLES, ROLL


def rolls(observations, masks):
    return masks.argmax(axis=1)


def exchanges(observations, masks):
    return np.where(masks[:, EXCHANGE_CIRCLES], EXCHANGE_CIRCLES, masks.argmax(axis=1))


BOTH = Mixture({rolls: 1, exchanges: 3})


def rich(players):
    """The learner is first, and each opponent can exchange circles in each of its next turns."""
    return {"hands": [[0, 0, 0, 0]] + [[30, 0, 0, 0]] * (players - 1), "to_move": 0, "dice": [1, 2] * 4 * players}


def exchanges_in_two_rounds(envs, seed, players=2):
    """`(games, opponents)`: how many times each has paid circles."""
    envs.reset(seed=seed, options=rich(players))
    counts = []
    for _ in range(2):
        observations, *_ = envs.step(np.full(getattr(envs, "num_envs", ()), ROLL))
        counts.append(hands_of(np.atleast_2d(observations))[:, 1:, 0])
    first, second = counts
    return (first < 30).astype(int) + (second < first)


def vector(count, opponent=BOTH, **options):
    return gymnasium.make_vec("shapes_env:Shapes-v0", count, opponent=opponent, seat=0, **options)


def test_the_single_environment_draws_a_member_for_the_whole_game():
    env = gymnasium.make("shapes_env:Shapes-v0", opponent=BOTH, seat=0)
    paid = np.concatenate([exchanges_in_two_rounds(env, seed) for seed in range(300)])
    assert set(paid.ravel()) == {0, 2}
    assert paid.mean() / 2 == pytest.approx(0.75, abs=0.08)
    assert [exchanges_in_two_rounds(env, seed).item() for seed in range(20)] == paid[:20, 0].tolist()


def test_each_seat_of_each_game_has_its_own_draw():
    paid = exchanges_in_two_rounds(vector(4000, num_players=3), 0, players=3)
    assert set(paid.ravel()) == {0, 2}
    shares = np.bincount((paid // 2) @ [2, 1]) / 4000
    assert shares == pytest.approx(np.array([1, 3, 3, 9]) / 16, abs=0.025)


def test_a_game_with_its_own_seed_draws_the_same_member_in_any_batch():
    few, many = (exchanges_in_two_rounds(vector(count), list(range(count))) for count in (30, 50))
    assert np.array_equal(few, many[:30])
    assert set(few.ravel()) == {0, 2}


@pytest.mark.parametrize("copied", [lambda envs: envs, copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
def test_a_mixture_can_be_set_later_and_goes_with_a_copy(copied):
    envs = vector(200, rolls)
    envs.reset(seed=0)
    envs.set_attr("opponent", [BOTH] * 100 + [rolls] * 100)
    paid = exchanges_in_two_rounds(copied(envs), 0)
    assert (set(paid[:100, 0]), set(paid[100:, 0])) == ({0, 2}, {0})


def test_both_sides_of_a_match_keep_to_their_own_members():
    def count_choices(moves, seats):
        could = hands_of(moves.observations)[:, 0, 0] >= 3
        counts = np.zeros((len(seats), 2, 2))
        np.add.at(counts, (moves.games[could], moves.seats[could], moves.actions[could]), 1)
        return counts

    (wave,) = play_games(Rules(), [BOTH, BOTH], 2000, 0, count_choices)
    played = wave.measured > 0
    assert not played.all(axis=2).any()
    first, second = played[played.any(axis=2).all(axis=1), :, EXCHANGE_CIRCLES].T
    assert (first & second).mean() == pytest.approx(9 / 16, abs=0.04)


def test_members_are_loaded_as_any_agent_is_and_supply_the_rules():
    short = load("heuristic", goal=3)
    loaded = load(Mixture({"trader": 2, Mixture({short: 1, "greedy": 3}): 2}))
    assert [member.rules.goal for member in loaded.members] == [3, 3, 3]
    assert loaded.probabilities.tolist() == [0.5, 0.125, 0.375]
    assert repr(loaded) == "Mixture(0.5 trader + 0.125 heuristic + 0.375 greedy)"
    with pytest.warns(UntrainedRulesWarning, match="goal=3"):
        load(Mixture({short: 1}), goal=4)
    with pytest.raises(InputError, match="Name the game"):
        load(Mixture(zip([short, replace(short, rules=Rules(goal=4))], np.ones(2), strict=True)))
    with pytest.raises(InputError, match="Did you mean 'trader'"):
        load(Mixture({"tradr": 0, "greedy": 1}))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({}, "a weight above 0"),
        ({"trader": 0}, "a weight above 0"),
        ({"trader": 1e308, "greedy": 1e308}, "a finite sum"),
        ({"trader": -1}, "The weight of trader"),
        ({rolls: float("nan")}, "The weight of rolls"),
        ({"trader": "1"}, "The weight of trader"),
        ({1: "trader"}, "An agent is"),
        (["trader", "greedy"], "must give weights"),
        ("trader", "must give weights"),
        (rolls, "must give weights"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(InputError, match=message):
        Mixture(weights)


def test_a_mixture_is_never_asked_for_one_move():
    with pytest.raises(InputError, match="needs a single policy"):
        BOTH(np.zeros((1, 8)), np.ones((1, 4)))
