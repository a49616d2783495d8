import io
import sys
from pathlib import Path

import pytest
from PIL import Image

from shapes_app.cli import main
from shapes_app.output import say, show
from shapes_env.base.display import Table

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def run_here(tmp_path, monkeypatch, capsys):
    """The command's exit status and standard error, which may hold a traceback."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["shapes", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["report", FIXTURES / "run-v1", "--curve", "mine.png"], "mine.png"),
        (["review", FIXTURES / "game-v1.json", "--gif", "mine.gif"], "mine.gif"),
        pytest.param(["solve", "--rule", "goal=1", "--charts", "."], "strategy-maps.png", marks=pytest.mark.slow),
    ],
)
def test_a_picture_replaces_a_file_only_when_asked(run_here, arguments, name):
    Image.new("RGB", (4, 4)).save(name)
    mine = Path(name).read_bytes()
    status, errors = run_here(*arguments)
    assert (status, [path.read_bytes() for path in Path().iterdir()]) == (2, [mine])
    assert "--overwrite" in errors
    assert run_here(*arguments, "--overwrite")[0] == 0
    assert Path(name).read_bytes() != mine
    assert run_here(*arguments)[0] == 2


@pytest.mark.parametrize("error", ["EOFError('no input')", "BrokenPipeError(32, 'my server left')", "SystemExit(0)"])
def test_an_error_in_a_users_policy_is_shown_as_theirs(run_here, error):
    Path("bot.py").write_text(f"def policy(observations, masks):\n    raise {error}")
    status, errors = run_here("evaluate", "bot.py:policy", "--raw", "--games", 2, "--rule", "goal=2")
    assert status == 1
    assert 'bot.py", line 2, in policy' in errors
    assert errors.splitlines()[-1].startswith(error.partition("(")[0])


def test_a_name_that_the_encoding_lacks_is_escaped(monkeypatch):
    monkeypatch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    say("Zoë and 李")
    show(Table("Scores", ["李", "score"], [["李", "1"]]))
    lines = stdout.buffer.getvalue().decode("cp1252").splitlines()
    assert lines[0] == r"Zoë and \u674e"
    assert lines[4].startswith(r"\u674e")
    assert len(lines[3]) == len(lines[4])
