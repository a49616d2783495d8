"""No move that was shown is lost: to a kill, to a full disk, or to another process."""

import json
import re
import resource
import signal
import threading
import time
from pathlib import Path

import httpx
import pytest

from shapes_app.saved_games import OvertakenError, SavedGame
from shapes_env import Rules, read_record
from shapes_env.records.record import new_record
from shapes_env.rendering.text import deed_text

STORED = Path(__file__).parents[1] / "fixtures" / "game-v1.json"
ENDLESS = {"goal": 30, "doubles": "lose_squares," * 5 + "lose_squares", "num_players": 4}
"""Rollers buy no octagon, so they keep losing their squares. Four seats, so that no solve starts."""
PEOPLE = ("human", "human", "--rule", "goal=30")


def deeds(path):
    record = read_record(path)
    pairs = zip(record.moves, record.positions[1:], strict=True)
    return [deed_text(record.rules, move, after, record.labels) for move, after in pairs]


def deeds_shown(text):
    return re.findall(r"^(?:human|roller) #\d (rolled .*)\.$", text, re.MULTILINE)


def printed_command(text):
    return re.search(r"(?:Play on with|For example): shapes (.*)", text)[1].split()


@pytest.mark.slow
def test_every_move_that_a_killed_terminal_showed_is_in_its_record(start_shapes, games, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    arguments, before = ["roller", "roller", *(f"--rule={key}={value}" for key, value in ENDLESS.items())], []
    for moment in range(12):
        game = start_shapes("play", *arguments)
        shown = "".join(game.stdout.readline() for _ in range(2 + moment))
        time.sleep(0.0003 * moment)
        game.send_signal((signal.SIGKILL, signal.SIGHUP, signal.SIGTERM)[moment % 3])
        shown = before + deeds_shown(shown + game.stdout.read())
        (path,) = games.glob("*.json")
        assert len(shown) > len(before)
        before = deeds(path)
        assert before[: len(shown)] == shown
        assert game.wait() < 0
        arguments = ["--resume", path]


@pytest.mark.slow
def test_every_move_that_a_killed_server_showed_is_in_its_record(start_shapes, games):
    shown = {}

    def keep_playing(address, id, going):
        with httpx.Client(base_url=f"{address}api/games/", timeout=120, trust_env=False) as client:
            try:
                game = client.get(id).json()
                while True:
                    game = client.post(f"{id}/moves", json={"at": game["at"], "action": 0}).raise_for_status().json()
                    shown[id] = [line["text"] for line in game["log"]]
                    going.set()
            except httpx.TransportError:
                return

    for moment in range(8):
        server = start_shapes("serve", "--port", 0)
        address = re.search(r"http://\S+", server.stdout.readline())[0]
        new = {"seats": [{}] * 4, "rules": ENDLESS | {"doubles": ["lose_squares"] * 6}}
        shown[httpx.post(f"{address}api/games", json=new, timeout=120, trust_env=False).json()["id"]] = []
        going = {id: threading.Event() for id in shown}
        players = [threading.Thread(target=keep_playing, args=(address, *each)) for each in going.items()]
        for player in players:
            player.start()
        assert all(each.wait(120) for each in going.values())
        time.sleep(0.007 * moment)
        server.kill()
        for player in players:
            player.join()
        assert {path.stem for path in games.glob("*.json")} == set(shown)
        for id, texts in shown.items():
            assert deeds(games / f"{id}.json")[: len(texts)] == texts


def test_the_printed_command_plays_on_in_the_same_file(shapes, tmp_path, games):
    (tmp_path / "bots").mkdir()
    (tmp_path / "bots/mine.py").write_text("def policy(observations, masks):\n    return masks.argmax(axis=1)\n")
    for flags, folder in [((), games), (("--games-dir", "mine"), "mine"), (("--record", "one/game.json"), "one")]:
        shown = shapes("play", tmp_path / "bots/mine.py:policy", *flags, input="r\n").stdout
        shapes(*printed_command(shown), input="r\n")
        (path,) = (tmp_path / folder).iterdir()
        assert (read_record(path).players, len(read_record(path).moves)) == (("human", "mine.py:policy"), 4)
        assert "bots" not in path.read_text()


def test_games_go_to_the_users_data_folder_by_default(shapes, tmp_path, monkeypatch):
    monkeypatch.delenv("SHAPES_GAMES_DIR")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    shapes("play", *PEOPLE, input="r\n")
    assert len(list((tmp_path / "shapes-env/games").iterdir())) == 1


def test_an_older_record_from_elsewhere_needs_its_seats_named_and_stays_as_it_is(shapes, tmp_path, games):
    data = json.loads(STORED.read_text())
    (path := tmp_path / "old.json").write_text(text := json.dumps(data | {"winner": None, "moves": data["moves"][:2]}))
    refusal = shapes("play", "--resume", path, status=2).stderr
    assert printed_command(refusal)[-2:] == ["human", "optimal"]
    shapes("play", "--resume", path, "human", "trader", input="r\n" * 200)
    (record,) = map(read_record, games.iterdir())
    assert (record.players, record.over, path.read_text()) == (("Zoë", "optimal, then trader"), True, text)
    assert record.moves[:2] == read_record(STORED).moves[:2]


def test_a_record_alone_runs_no_code_in_the_terminal(shapes, tmp_path):
    (tmp_path / "trap.py").write_text("open('ran', 'w')")
    SavedGame(new_record(Rules(), ["trap.py:policy", None], ["", ""]), tmp_path / "game.json").save()
    refusal = shapes("play", "--resume", "game.json", status=2).stderr
    assert "only built-in agents" in refusal
    assert printed_command(refusal)[-2:] == ["PATH/TO/trap.py:policy", "human"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("flags", "cause"), [([], "That game is over. Zoë wins."), (["--players", 3], "keeps its rules")]
)
def test_a_finished_game_or_other_rules_are_refused(shapes, flags, cause):
    assert cause in shapes("play", "--resume", STORED, *flags, status=2).stderr


def test_a_disk_that_fills_up_stops_no_game_and_loses_no_move(shapes, games):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (700, 700))

    result = shapes("play", *PEOPLE, input="r\n" * 20, status=2, preexec_fn=limit_files)
    assert result.stderr.count("File too large. It goes on") == 1
    (path,) = games.iterdir()
    assert 0 < len(deeds(path)) < 20
    path.write_text(result.stdout[result.stdout.index("{") :])
    assert deeds(path) == deeds_shown(result.stdout)
    assert len(deeds(path)) == 20


def test_a_terminal_follows_the_moves_of_another_process(shapes, start_shapes, games):
    waiting = start_shapes("play", *PEOPLE)
    print("r", file=waiting.stdin, flush=True)
    lines = iter(waiting.stdout)
    first = next(line for line in lines if deeds_shown(line))
    (path,) = games.iterdir()
    shapes("play", "--resume", path, input="r\nr\n")
    others = deeds(path)
    print("r\nr\nq", file=waiting.stdin, flush=True)
    shown = first + "".join(lines)
    assert "That move was not played" in shown
    assert (deeds(path)[:3], deeds_shown(shown), len(deeds(path))) == (others, deeds(path), 4)


def two_on_one_file(path):
    one = SavedGame(new_record(Rules(goal=30), [None, None], ["", ""]), path, seed=1)
    one.play(0)
    return one, SavedGame(one.record, path, seed=2, stored=path.read_bytes())


def test_of_two_moves_for_one_turn_only_the_first_is_played(tmp_path):
    one, other = two_on_one_file(tmp_path / "game.json")
    one.play(0)
    with pytest.raises(OvertakenError):
        other.play(0)
    assert one.record == other.record == read_record(one.path)


def test_moves_that_were_shown_while_the_disk_was_full_go_beside_those_of_another_process(tmp_path, fill_disk):
    one, other = two_on_one_file(tmp_path / "game.json")
    with fill_disk():
        for _ in range(3):
            other.play(0)
    one.play(0)
    other.play(0)
    assert [read_record(tmp_path / name) for name in ("game.json", "game-2.json")] == [one.record, other.record]


def test_a_file_that_someone_else_wrote_is_never_replaced(tmp_path):
    one, _ = two_on_one_file(path := tmp_path / "game.json")
    late = SavedGame(new_record(Rules(goal=30), [None, None], ["", ""]), path)
    late.play(0)
    path.write_text("precious")
    one.play(0)
    assert [read_record(tmp_path / name) for name in ("game-2.json", "game-3.json")] == [late.record, one.record]
    assert path.read_text() == "precious"


def test_the_saved_games_of_a_match_name_no_folder(shapes, tmp_path):
    (bot := tmp_path / "mine.py").write_text("def policy(observations, masks):\n    return masks.argmax(axis=1)\n")
    shapes(
        "evaluate", f"{bot}:policy", "--against", "trader", "--rule", "goal=2", "--games", 2, "--raw", "--save", "kept"
    )
    assert read_record(tmp_path / "kept/match1-game1.json").players == ("mine.py:policy", "trader")


def test_a_missing_record_says_where_the_saved_games_are(shapes, games):
    assert f"Saved games are in {games}" in shapes("play", "--resume", "gone.json", status=2).stderr
