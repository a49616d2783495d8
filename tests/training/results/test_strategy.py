from itertools import product

import numpy as np
import pytest
from PIL import Image

from shapes_env import exact
from shapes_training.results.strategy import draw_strategy


@pytest.mark.slow
def test_the_findings_agree_with_the_solution_position_by_position(tmp_path):
    solution = exact.solve(goal=4, caps=exact.Caps(3, 3, 1))
    findings = draw_strategy(solution, tmp_path / "charts")
    hands = list(product(range(4), range(4), range(4), range(2)))
    values = [solution.estimates.action_values(me, other) for me, other in product(hands, hands) if me[2] >= 3]
    gains = [each.pop(3) - max(each.values()) for each in values]
    assert findings["positions_where_an_octagon_can_be_bought"] == len(gains)
    assert findings["largest_gain_from_an_octagon"] == pytest.approx(max(gains), abs=1e-6)
    assert findings["largest_gain_from_an_octagon_in_an_open_game"] < 0
    first = solution.first_player_win_probability
    assert findings["worth_of_moving_first"] == pytest.approx(first - (1 - first))
    assert findings["score_seeing_none_of_the_other_hand"] < findings["score_seeing_its_squares_and_triangles"] <= 0.5
    charts = sorted((tmp_path / "charts").iterdir())
    assert [path.name for path in charts] == [f"strategy-{name}.png" for name in ("exchanges", "maps", "values")]
    assert all(np.array(Image.open(path)).std() > 10 for path in charts)


@pytest.mark.slow
def test_the_charts_show_the_octagon_where_house_rules_make_it_pay(tmp_path, monkeypatch):
    monkeypatch.setattr("shapes_training.results.strategy._GAMES", 500)
    solution = exact.solve(goal=5, doubles=["lose_squares"] * 6, prices=[3, 3, 1], caps=exact.Caps(3, 3, 1))
    findings = draw_strategy(solution, tmp_path)
    assert findings["largest_gain_from_an_octagon_in_an_open_game"] > 0
    assert findings["octagons_bought_by_a_player_in_a_game"] > 0
    with Image.open(tmp_path / "strategy-exchanges.png") as three_rows:
        assert three_rows.height > three_rows.width


def test_a_game_too_short_for_an_octagon_has_no_gain_to_report(tmp_path):
    findings = draw_strategy(exact.solve(goal=1), tmp_path)
    assert findings["positions_where_an_octagon_can_be_bought"] == 0
    assert "largest_gain_from_an_octagon" not in findings
    assert np.isfinite(list(findings.values())).all()
