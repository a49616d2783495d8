import random
import sys

import numpy as np
import pytest
import torch

from shapes_agents import load
from shapes_env import InputError, Rules
from shapes_env.game.encoding import masks_of
from shapes_training import evaluate

SOURCE = "def policy(observations, masks):\n    return masks.argmax(axis=1)\n\nnumber = 3\n"


def actions_of(spec, hands):
    views = np.pad(np.array(hands, np.float32), ((0, 0), (0, 4)))
    return load(spec)(views, masks_of(Rules(), views)).tolist()


def test_names_and_settings_may_have_any_letter_case():
    assert load(" Heuristic, Circles=6").circles == 6
    assert load("TRADER") == load("trader")


def test_the_heuristic_follows_its_thresholds():
    hands = [[6, 0, 0, 0], [5, 4, 0, 0], [0, 5, 0, 0], [0, 0, 4, 0], [0, 0, 4, 1], [0, 3, 8, 0]]
    assert actions_of("heuristic,circles=6,triangles=5,squares=4", hands) == [1, 0, 2, 3, 0, 2]
    assert actions_of("heuristic,endgame=2", [[3, 2, 7, 0], [3, 2, 6, 0]]) == [1, 0]


@pytest.mark.parametrize(
    ("spec", "players", "goal", "games"),
    [("heuristic", 2, 4, 20_000), ("lookahead", 2, 4, 20_000), ("lookahead", 4, 9, 600)],
)
def test_the_hand_written_players_beat_trader(spec, players, goal, games):
    match = evaluate(spec, "trader", games, num_players=players, goal=goal)
    assert match.interval[0] > 1 / players


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_the_lookahead_takes_a_win_and_gives_nobody_one(depth):
    views = np.array([[9, 3, 8, 0] + [0, 3, 8, 0] * 2 + [0, 0, 0], [0, 0, 1, 0, 0, 0, 8, 0, 0, 0, 7, 0, 0, 0, 1]])
    assert load(f"lookahead,depth={depth}", 3)(views, masks_of(Rules(3), views)).tolist() == [2, 5]


def test_a_function_loads_from_a_file_or_a_module_of_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "my bots").mkdir()
    for path in (tmp_path / "my bots" / "é.py", tmp_path / "own_bot.py"):
        path.write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for spec in ("my bots/é.py:policy", "~/own_bot.py:policy", "own_bot:policy"):
        assert actions_of(spec, [[3, 3, 3, 0]]) == [0]
    del sys.modules["own_bot"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("tradr", "Unknown agent 'tradr'.*Did you mean 'trader'"),
        ("runs/none", "no agent file or run folder at runs/none"),
        (".", "no agent.safetensors"),
        ("bot.py", "bot.py:policy"),
        ("bot.py:polcy", "Did you mean 'policy'"),
        ("bot.py:number", "must be a policy"),
        ("gone.py:policy", "no file gone.py"),
        ("no_such_module:policy", "No module named"),
        ("trader,depth=2", "It takes none"),
        ("heuristic circles=4", "write each setting as ,key=value"),
        ("heuristic,circles=1,5", "write each setting as ,key=value"),
        ("Pretrained,sample", "write each setting as ,key=value"),
        ("heuristic,circle=4", "Did you mean 'circles'"),
        ("heuristic,circles=many", "must be a whole number"),
        ("heuristic,circles=2", "at least 3"),
        ("heuristic,circles=4,circles=5", "given twice"),
        ("lookahead,depth=9", "from 1 to 4"),
        ("", "An agent is"),
        (7, "An agent is"),
    ],
)
def test_a_bad_spec_is_refused_with_its_cause(tmp_path, monkeypatch, spec, message):
    (tmp_path / "bot.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        load(spec)


def test_agents_of_different_games_meet_only_in_a_game_that_is_named():
    short, long = load("pretrained", goal=3), load("pretrained", goal=5)
    for agents, first in (((short, long), 3), ((long, short), 5)):
        for options in ({}, {"num_players": 2}, {"shortfall": "spill"}):
            with pytest.raises(InputError, match=f"Name the game, as in goal={first} .* --rule goal={first}"):
                evaluate(*agents, games=10, **options)
        assert evaluate(*agents, games=10, goal=4).rules.goal == 4
    assert evaluate(short, load("pretrained", goal=3, gift="next"), games=10).rules.goal == 3


def test_loading_changes_no_generator():
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002

    before = states()
    for spec in ("pretrained", "pretrained,sample=true", "lookahead", "random"):
        actions_of(spec, [[3, 3, 3, 0]])
    assert states() == before


def test_a_name_without_its_zip_gets_a_hint(tmp_path):
    (tmp_path / "model.zip").touch()
    with pytest.raises(InputError, match=r"Did you mean .*model\.zip"):
        load(str(tmp_path / "model"))
