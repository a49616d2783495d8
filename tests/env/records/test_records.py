import json
import random
import re
from pathlib import Path

import numpy as np
import pytest

import shapes_env
from shapes_env import InputError, Rules, read_record
from shapes_env.agents.loading import load_for
from shapes_env.base.documents import yaml_text
from shapes_env.engine.playouts import play_games
from shapes_env.records.files import MAX_MOVES, record_text
from shapes_env.records.record import RecordedGame, agent_name, new_record, record_games

STORED = Path(__file__).parents[2] / "fixtures" / "game-v1.json"
TEXT = STORED.read_text()

TABLES = [
    Rules(goal=3),
    Rules(goal=4, shortfall="whole", octagon_spent=True),
    Rules(3, goal=3),
    Rules(4, goal=3, gift="random"),
    Rules(6, goal=2, gift="next"),
]


@pytest.fixture
def read(tmp_path):
    def read(content):
        content = json.dumps(content, indent=1) if isinstance(content, dict) else content
        path = tmp_path / "game.json"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_record(path)

    return read


def random_game(rules, seed):
    game = RecordedGame(rules, [f"p{seat}" for seat in range(rules.num_players)], seed)
    while not game.over:
        game.play_for(load_for("random", rules))
    return game.record


def test_a_version_1_record_still_reads():
    record = read_record(STORED)
    assert (record.rules, record.players, record.winner) == (Rules(goal=3), ("Zoë", "optimal"), 0)
    assert record.position.hands == ((1, 3, 3, 0), (2, 2, 1, 0))


def test_the_environment_replays_a_record_from_its_actions_and_dice():
    record, env = read_record(STORED), shapes_env.env(goal=3)
    env.reset(options={"dice": [die for move in json.loads(TEXT)["moves"] for die in move.get("dice", [])]})
    for move in record.moves:
        env.step(move.action)
    assert env.state()[:8].tolist() == [count for hand in record.position.hands for count in hand]
    assert env.rewards == {"player_0": 1, "player_1": -1}


@pytest.mark.parametrize("rules", TABLES)
def test_a_written_record_reads_back_as_the_same_game(rules, read):
    for seed in range(10):
        record = random_game(rules, seed)
        assert read(record_text(record)) == record


@pytest.mark.parametrize("name", ['"\\', "null", "  two  spaces ", "🎲 // x /* y */ # z", "\udc80\x1b\n", "x" * 999])
def test_any_name_survives_writing_and_reading(name, read):
    record = RecordedGame(Rules(), [name, "b"]).record
    assert read(record_text(record)) == record


@pytest.mark.parametrize("rules", TABLES)
def test_saved_games_are_the_first_games_of_their_match(rules, read):
    others = rules.num_players - 1
    lineup = [load_for("greedy", rules), *[load_for("random", rules)] * others]
    records = record_games(rules, lineup, ["mine", *["other"] * others], 24, seed=5)
    (match,) = play_games(rules, lineup, 500, seed=5)
    assert [record.players.index("mine") for record in records] == match.seats[:24].tolist()
    assert [record.players[record.winner] == "mine" for record in records] == (match.rewards[:24] > 0).tolist()
    assert [record.turns[-1] for record in records] == match.turns[:24].tolist()
    assert [read(record_text(record)) for record in records] == records


def test_a_seed_gives_the_same_dice_whatever_the_agents_draw():
    rules = Rules()
    games = [RecordedGame(rules, "ab", seed=3) for _ in range(2)]
    for _ in range(150):
        if not games[0].over:
            games[0].play(0)
            games[1].play_for(lambda observations, masks: np.array([[1.0, 0, 0, 0]]))
    assert games[0].record == games[1].record


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "  \r\n").encode("utf-16"),
        "// my best game\n" + TEXT.replace("  ", "\t"),
        re.sub(r"(?<=[ \[])(\d)(?=[,\]}])", r'"\1"', TEXT),
        TEXT.replace("spill", "SPILL").replace('"goal": 3', '"Goal": 3e0'),
        re.sub(r'"seat": \d, |"winner": 0,|"num_players": 2, ', "", TEXT),
        re.sub(r'"\w+":', lambda key: key[0].upper(), TEXT),
    ],
    ids=["byte-order mark", "windows", "comment and tabs", "quoted numbers", "letter case", "optional keys", "keys"],
)
def test_a_record_reads_the_same_however_it_was_saved(content, read):
    assert read(content) == read_record(STORED)


@pytest.mark.parametrize(
    ("turn", "move", "cause"),
    [
        (3, {"action": 2}, "Zoë cannot exchange triangles: has 0, needs 3"),
        (3, {"action": 4}, "actions are 0 to 3"),
        (3, {"action": 0, "dice": [7, 1]}, "a die shows 1 to 6"),
        (3, {"action": 0, "dice": [2.5, 1]}, "dice.0: must be a whole number"),
        (3, {"action": 0, "dice": [1, 2, 3]}, "1-2 takes no third die"),
        (2, {"action": 0, "dice": [6, 6]}, "6-6 takes a third die"),
        (3, {"action": 0}, "a roll needs a list of two or three dice"),
        (3, {"seat": 1, "action": 0, "dice": [1, 2]}, "seat 0 is to move"),
        (3, {"action": 0, "dice": [1, 1], "receiver": 1}, "has a receiver"),
        (7, {"action": 1, "dice": [1, 2]}, "only a roll has dice"),
        (3, {"action": 0, "die": [1, 2]}, "Did you mean 'dice'"),
        (3, "roll", "must hold keys and values"),
        (14, {"action": 0, "dice": [1, 2]}, "Zoë has already won"),
    ],
)
def test_a_move_that_cannot_have_happened_is_refused_with_its_turn(turn, move, cause, read):
    data = json.loads(TEXT)
    data["moves"][turn - 1 : turn] = [move]
    with pytest.raises(InputError, match=rf"game.json, line \d+, turn {turn}: .*{cause}"):
        read(data)


def test_choosing_a_gift_belongs_to_the_turn_of_its_roll(read):
    moves = [{"action": 0, "dice": dice} for dice in ([1, 2], [1, 2], [1, 2], [1, 1])]
    data = {"format": "shapes-game", "version": 1, "players": ["a", "b", "c"]}
    assert read(data | {"moves": [*moves, {"action": 5}]}).turns == [1, 2, 3, 4, 4]
    with pytest.raises(InputError, match="turn 4: a cannot roll: must first give away a circle"):
        read(data | {"moves": [*moves, moves[0]]})
    with pytest.raises(InputError, match="turn 4: the receiver must be another player's seat"):
        read(data | {"rules": {"gift": "random"}, "moves": [*moves[:3], moves[3] | {"receiver": 0}]})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 4}, "from a newer release"),
        ({"format": "run"}, "not a game record"),
        ({"winner": 1}, "by the moves seat 0 wins"),
        ({"moves": []}, "by the moves nobody wins"),
        ({"players": ["a", "b", "c"]}, "for 2 players, and 3 are named"),
        ({"players": ["a", "b" * 201]}, "at most 200 characters"),
        ({"agents": ["human"]}, "one item for each of the 2 seats"),
        ({"rules": {"gaol": 3}}, "Did you mean 'goal'"),
        ({"moves": [0] * (MAX_MOVES + 1)}, "limit of 150,000"),
    ],
)
def test_a_record_that_does_not_hold_together_is_refused(change, cause, read):
    with pytest.raises(InputError, match=cause):
        read(json.loads(TEXT) | change)


def test_a_damaged_record_is_refused_or_is_still_a_legal_game(read):
    rng, refused = random.Random(0), 0
    scraps = [b"", b"[]", b"{}", b"null", b"9", b"-1", b"1e999", b'"x"', b"\xff", b"\0", b",", b"[[1]]", b'{"a": 1}']
    for _ in range(600):
        place = rng.choice(list(re.finditer(rb'\d|"\w*"|\[[^\[\]]*\]|\{[^{}]*\}|\W', TEXT.encode())))
        try:
            record = read(TEXT.encode()[: place.start()] + rng.choice(scraps) + TEXT.encode()[place.end() :])
        except InputError:
            refused += 1
        else:
            assert record.moves == read_record(STORED).moves
    assert refused > 450


def test_a_record_is_written_at_the_newest_version_with_every_rule_option():
    written = json.loads(record_text(read_record(STORED)))
    assert (written["version"], list(written["rules"])) == (3, list(Rules().as_dict()))


def test_a_record_may_be_yaml_if_its_name_says_so(tmp_path):
    (tmp_path / "game.yaml").write_text(yaml_text(json.loads(TEXT)), encoding="utf-8")
    assert read_record(tmp_path / "game.yaml") == read_record(STORED)


def test_a_record_cut_off_anywhere_is_refused(read):
    for end in range(0, len(TEXT.rstrip()), 7):
        with pytest.raises(InputError):
            read(TEXT[:end])


def test_a_record_tells_a_person_from_an_agent_of_the_same_name(read):
    record = new_record(Rules(3), [None, "Trader", None], ["trader", "", " "])
    assert (record.players, record.agents) == (("trader", "trader", "human"), ("human", "trader", "human"))
    assert read(record_text(record)) == record
    assert read_record(STORED).agents == (None, "optimal")


@pytest.mark.parametrize(
    ("spec", "name"),
    [
        ("/home/ada/bots.py:policy", "bots.py:policy"),
        ("runs/mine,sample=true", "mine,sample=true"),
        ("runs/trader", "./trader"),
        ("runs/human", "./human"),
    ],
)
def test_an_agents_name_has_no_folders_and_is_no_built_ins(spec, name):
    assert agent_name(spec) == name


@pytest.mark.parametrize("seed", [None, 3])
def test_a_resumed_game_does_not_throw_its_dice_again(seed):
    def throws(game):
        return [game.play(0).throw for _ in range(12)]

    first, second, third = (RecordedGame(Rules(goal=30), "ab", seed) for _ in range(3))
    earlier = throws(first)
    for game in (second, third):
        game.resume(first.record)
    later = throws(second)
    assert later not in (earlier, throws(first))
    assert (later == throws(third)) == (seed is not None)
