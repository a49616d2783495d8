import pytest

from shapes_env.game.messages import COMPILED
from shapes_training import train
from shapes_training.runs.summary import summarise


@pytest.mark.parametrize("game", [{"game.gift": "next", "game.goal": 4}, {"game.doubles": "perilous"}])
def test_a_larger_table_closes_against_pretrained(tmp_path, game):
    settings = {"total_steps": 1, "report": False, "monitor.games": 30, "game.num_players": 3}
    run = train("smoke", tmp_path / "run", overrides=settings | game, progress=False)
    assert [match.against for match in summarise(run)["matches"]] == [*COMPILED, "pretrained"]
