"""Each environment, and what is drawn or stored of its games, plays by the house rules that it is given."""

import gymnasium
import numpy as np
import pytest

import shapes_env
from shapes_env import InputError, Rules, exact
from shapes_env.engine.built_ins import BuiltIn
from shapes_env.game.encoding import masks_of, observations_of
from shapes_env.records.files import record_text
from shapes_env.records.record import record_games
from shapes_env.records.review import Judge, review_game
from shapes_env.rendering.rulebook import rulebook

HOUSE = {"doubles": "perilous", "prices": [4, 2, 1]}
# Seat 0 buys a square for two triangles, seat 1 rolls, and then a 1-1 takes two squares from seat 0.
START = {"hands": [[3, 2, 4, 0], [0, 0, 0, 0]], "dice": [1, 2, 1, 1, 2, 1, 2]}
FIRST_MASK, LAST_HAND = [1, 0, 1, 1], [3, 0, 3, 0]


def test_the_aec_environment():
    env = shapes_env.env(render_mode="ansi", **HOUSE)
    env.reset(options=START)
    assert env.last()[0]["action_mask"].tolist() == FIRST_MASK
    with pytest.raises(InputError, match="has 3, needs 4"):
        env.step(1)
    env.step(2)
    assert "exchanged 2 triangles for a square" in env.render()
    env.step(0)
    env.step(0)
    assert "rolled 1-1, then 2, and lost 2 squares" in env.render()
    assert env.observe("player_0")["observation"][:4].tolist() == LAST_HAND


def test_the_parallel_environment():
    env = shapes_env.parallel_env(**HOUSE)
    views, _ = env.reset(options=START)
    assert views["player_0"]["action_mask"].tolist() == FIRST_MASK
    for action in (2, 0, 0):
        views, *_ = env.step({"player_0": action, "player_1": 0})
    assert views["player_0"]["observation"][:4].tolist() == LAST_HAND


def test_the_gymnasium_environment_and_its_stored_spec():
    spec = gymnasium.make("Shapes-v0", opponent="roller", seat=0, **HOUSE).spec.to_json()
    env = gymnasium.make(gymnasium.envs.registration.EnvSpec.from_json(spec))
    assert env.reset(options=START)[1]["action_mask"].tolist() == FIRST_MASK
    env.step(2)
    assert env.step(0)[0][:4].tolist() == LAST_HAND


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_the_vector_environment(mode):
    envs = gymnasium.make_vec("Shapes-v0", 2, mode, opponent="roller", seat=0, **HOUSE)
    assert envs.reset(options=START)[1]["action_mask"].tolist() == [FIRST_MASK] * 2
    envs.step(np.array([2, 2]))
    assert envs.step(np.array([0, 0]))[0][:, :4].tolist() == [LAST_HAND] * 2


@pytest.mark.parametrize(
    ("name", "hand", "action"),
    [
        ("trader", (0, 2, 0, 0), 2),
        ("trader", (9, 1, 5, 0), 0),
        ("greedy", (3, 1, 0, 0), 0),
        ("greedy", (4, 1, 0, 0), 1),
        ("hoarder", (0, 5, 6, 0), 0),
        ("hoarder", (0, 6, 6, 0), 2),
    ],
)
def test_the_built_ins_know_the_prices(name, hand, action):
    rules = Rules(**HOUSE)
    seen = observations_of(rules, hand)
    assert BuiltIn(name, rules)(seen, masks_of(rules, seen)).tolist() == [action]


def test_the_picture_groups_cards_by_their_price():
    def cards(**options):
        env = shapes_env.env(render_mode="rgb_array", **options)
        env.reset(options={"hands": [[0, 6, 0, 0], [0, 0, 0, 0]]})
        return env.render()[:224]  # without the words below

    assert not np.array_equal(cards(prices=[3, 2, 3]), cards())
    assert np.array_equal(cards(prices=[2, 3, 3]), cards())


def test_the_rulebook_joins_the_doubles_that_cost_the_same():
    words = rulebook(Rules(octagon_spent=True, **HOUSE))
    assert [dice for dice, _ in words["doubles"]] == [["1-1", "2-2", "4-4", "6-6"], ["3-3"], ["5-5"]]
    assert words["doubles"][0][1].startswith("One octagon")
    assert words["exchanges"] == ["4 circles for a triangle", "2 triangles for a square", "a square for an octagon"]


@pytest.mark.parametrize("gift", ["choose", "random"])
def test_records_replay_under_their_own_rules(tmp_path, gift):
    doubles = ["lose_shape", "lose_squares", "nothing", "give_square", "give_circle", "give_circle"]
    rules = Rules(3, 4, gift, doubles=doubles, prices=[2, 4, 1])
    path = tmp_path / "game.json"
    for record in record_games(rules, [BuiltIn("random", rules)] * 3, "abc", 10, seed=0):
        path.write_text(record_text(record))
        assert shapes_env.read_record(path) == record


def test_a_reviews_luck_and_costs_add_up_to_the_result():
    rules = Rules(goal=2, **HOUSE)
    judge = Judge.of(exact.solve(**rules.as_dict()))
    for record in record_games(rules, [BuiltIn("random", rules)] * 2, "ab", 5, seed=0):
        review = review_game(record, judge)
        mine, theirs = review.players
        assert mine.start + mine.luck - mine.cost + theirs.cost == pytest.approx(int(record.winner == 0), abs=1e-3)
