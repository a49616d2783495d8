import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from shapes_agents.value_functions import judge_for
from shapes_env import Rules, read_record
from shapes_env.rules import Position

STORED = Path(__file__).parents[1] / "fixtures" / "game-v1.json"


def test_a_review_prints_each_move_and_the_totals_and_draws_the_game(shapes, tmp_path):
    (tmp_path / "a gamé.json").write_text(STORED.read_text().replace("optimal", r"[red]\u001b[2J"))
    shown = shapes("review", "a gamé.json", "--gif", "pictures/game.gif").stdout
    lines = [" ".join(line.split()) for line in shown.splitlines()]
    assert "7 Zoë exchanged 3 circles for a triangle 5.15 63.4 blunder (best: roll)" in lines
    start = lines.index("start 54.10% 45.90%")
    assert lines[start + 1 : start + 7] == [
        "own rolls +22.06 -29.00",
        "others' rolls +29.00 -22.06",
        "own errors -5.15 0.00",
        "others' errors 0.00 +5.15",
        "rounding -0.01 +0.01",
        "result 100.00% 0.00%",
    ]
    assert {"Zoë 0 0 1", r"[red]\x1b[2J 0 0 0"} <= set(lines)
    assert "\x1b" not in shown
    with Image.open(tmp_path / "pictures" / "game.gif") as gif:
        assert gif.n_frames == 14


def test_evaluate_saves_games_that_can_be_reviewed(shapes, tmp_path):
    match = ("greedy", "--against", "trader", "--players", 3, "--rule", "goal=4", "--games", 6, "--raw", "--json")
    score = json.loads(shapes("evaluate", *match, "--save", "kept").stdout)["score"]
    paths = sorted((tmp_path / "kept").iterdir())
    records = [read_record(path) for path in paths]
    assert len(records) == 6
    assert np.mean([record.players[record.winner] == "greedy" for record in records]) == pytest.approx(score)
    assert "not empty" in shapes("evaluate", *match, "--save", "kept", status=2).stderr

    review = json.loads(shapes("review", paths[0], "--json").stdout)
    assert not review["exact"]
    assert [player["result"] for player in review["players"]] == [seat == records[0].winner for seat in range(3)]


def test_the_saved_games_of_a_sampling_policy_are_those_that_were_played(shapes, tmp_path):
    (tmp_path / "coin.py").write_text(
        "import numpy as np\n"
        "rng = np.random.default_rng()\n"
        "def policy(observations, masks):\n"
        "    return np.where(masks[:, 2] & (rng.random(len(masks)) < 0.2), 2, 0)\n"
    )
    match = (f"{tmp_path}/coin.py:policy", "--against", "roller", "--rule", "goal=4", "--games", 200, "--raw", "--json")
    played = json.loads(shapes("evaluate", *match, "--save", "kept", "--save-games", 200).stdout)
    records = [read_record(path) for path in sorted((tmp_path / "kept").iterdir())]
    assert np.mean([record.players[record.winner] != "roller" for record in records]) == pytest.approx(played["score"])
    assert np.mean([record.turns[-1] for record in records]) == pytest.approx(played["mean_turns"])


def test_an_impossible_record_is_refused_with_its_turn(shapes, tmp_path):
    (tmp_path / "bad.json").write_text(STORED.read_text().replace("[5, 3]", "[5, 7]"))
    assert "bad.json, line 12, turn 5" in shapes("review", "bad.json", "--gif", "game.gif", status=2).stderr
    assert not (tmp_path / "game.gif").exists()


def test_a_gif_never_replaces_a_file_of_another_kind(shapes, tmp_path):
    (tmp_path / "game.json").write_bytes(STORED.read_bytes())
    assert "ends in .gif" in shapes("review", "game.json", "--gif", "game.json", status=2).stderr
    assert (tmp_path / "game.json").read_bytes() == STORED.read_bytes()


@pytest.mark.parametrize("rules", [Rules(3, goal=5), Rules(3, goal=30), Rules(3, gift="next")])
def test_the_critic_judges_a_game_under_its_own_rules(rules):
    def endgame(goal):
        return [Position(((1, 2, goal - 1, 0), (4, 0, goal - 4, 0), (0, 1, goal - 2, 0)), to_move=1)]

    own = judge_for(rules).win_probabilities(endgame(rules.goal))
    standard = judge_for(Rules(3)).win_probabilities(endgame(9))
    assert own == pytest.approx(standard, abs=0.05)  # the distances to the goal are the same
    assert own != pytest.approx(standard, abs=1e-5)
