import signal
import sys

import pytest

from shapes_env import exact, read_record

SHORT = ("--rule", "goal=3", "--seed", "1")

# Another thread gets the signal. That leaves the main one as a signal just before its read does: flagged, and asleep.
UNWOKEN = """
import signal, threading
from shapes_app.cli import main
threading.Thread(target=threading.Event().wait, daemon=True).start()
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
main()
"""


def test_a_person_plays_an_agent_to_the_end_with_a_hint_and_some_slips(shapes, games):
    typed = "hint\nnonsense\n\n2\n\x1b[2J\nROLL\n" + "r\n0\n" * 100
    shown = shapes("play", "optimal", *SHORT, input=typed).stdout
    (path,) = games.iterdir()
    record = read_record(path)
    assert record.players == ("human", "optimal")
    assert f"{record.players[record.winner]} wins." in shown
    assert f"{exact.solve(goal=3).first_player_win_probability:.2%}  roll  <- best" in shown
    assert "'nonsense' is not a move" in shown
    assert "cannot exchange triangles: you have 0, and need 3" in shown
    assert f"shapes review {path}" in shown
    assert "\x1b" not in shown


def test_people_share_a_table_with_an_agent_and_give_gifts_by_name(shapes, tmp_path):
    seats = ("human,name=[bold]Ada", "trader", "Human, name=Zoë")
    typed = "roll\ngive to trader\n" * 200
    shown = shapes("play", *seats, "--seed", 1, "--record", "ours.json", input=typed).stdout
    record = read_record(tmp_path / "ours.json")
    assert record.players == ("[bold]Ada", "trader", "Zoë")
    gifts = [move for move in record.moves if move.action > 3 and move.before.to_move != 1]
    assert {(move.before.to_move + move.action - 3) % 3 for move in gifts} == {1}
    assert "[bold]Ada gave a" in shown


def test_agents_alone_need_no_input_and_the_last_fills_the_table(shapes, tmp_path):
    shapes("play", "greedy", "trader", "--players", 6, *SHORT, "--record", "six.json", input="")
    record = read_record(tmp_path / "six.json")
    assert record.players == ("greedy", *["trader"] * 5)
    assert record.winner is not None


def test_the_end_of_input_saves_the_game_so_far(shapes, tmp_path):
    shown = shapes("play", "trader", "--record", "cut.json", input="r").stdout
    assert len(read_record(tmp_path / "cut.json").moves) == 2
    assert "no winner" in shown


def test_ctrl_c_saves_the_game_so_far_even_if_it_does_not_wake_the_read(start_process, tmp_path):
    game = start_process(sys.executable, "-c", UNWOKEN, "play", "trader", "human", "--record", "cut.json")
    assert any("[q] quit" in line for line in game.stdout)
    game.send_signal(signal.SIGINT)
    assert (game.wait(), game.stderr.read()) == (130, "")
    assert len(read_record(tmp_path / "cut.json").moves) == 1


def test_lines_typed_ahead_are_played_while_the_input_stays_open(start_shapes, tmp_path):
    game = start_shapes("play", "human", "human", "--record", "cut.json")
    game.stdin.buffer.write(b"r\n\xff\nr\r\nq\n")
    game.stdin.flush()
    assert game.wait() == 0
    assert "is not a move here" in game.stdout.read()
    assert len(read_record(tmp_path / "cut.json").moves) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["trader", "--record", "taken.json"], "exists: pass --overwrite"),
        (["trader", "--record", "taken.json/game.json"], "not a folder"),
        (["human", "trader", "trader", "--players", "2"], "3 seats are named"),
    ],
)
def test_a_game_that_cannot_be_played_or_saved_does_not_start(arguments, cause, shapes, tmp_path):
    (tmp_path / "taken.json").write_text("precious")
    result = shapes("play", *arguments, status=2, input="r\n")
    assert cause in result.stderr
    assert (result.stdout, (tmp_path / "taken.json").read_text()) == ("", "precious")


def test_a_record_replaces_a_file_only_when_asked(shapes, tmp_path):
    (path := tmp_path / "game.json").write_text("precious")
    command = ("play", "roller", "trader", "--rule", "goal=1", "--record", "game.json")
    assert "--overwrite" in shapes(*command, status=2).stderr
    assert path.read_text() == "precious"
    shapes(*command, "--overwrite")
    assert read_record(path).players == ("roller", "trader")
    assert list(tmp_path.iterdir()) == [path]
