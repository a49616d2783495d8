import numpy as np
import pytest

from benchmarks.plain_solver import plain_values
from shapes_env import InputError, Rules, exact
from shapes_env.engine.playouts import play_games
from shapes_env.exact import Caps
from shapes_env.rule_options import COSTS
from shapes_env.solver.solving import solvability

ENDLESS = {"doubles": ["lose_squares"] * 6, "prices": (6, 6, 6), "octagon_spent": True, "goal": 13}


def drawn_rules(seed):
    rng = np.random.default_rng(seed)
    return Rules(
        goal=int(rng.integers(2, 4)),
        doubles=rng.choice(list(COSTS.meanings), 6).tolist(),
        prices=rng.integers(1, [7, 5, 4]).tolist(),
        shortfall=str(rng.choice(["spill", "whole"])),
        octagon_spent=bool(rng.integers(2)),
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_drawn_rules_are_solved_as_the_plain_solver_and_real_games_say(seed):
    rules = drawn_rules(seed)
    solution = exact.solve(**rules.as_dict())
    assert solution.error_estimate < 1e-4

    caps = Caps(solution.caps.circles + 6, solution.caps.triangles + 3, solution.caps.octagons + rules.octagon_spent)
    plain = plain_values(rules, caps, tolerance=1e-6)
    assert solution.first_player_win_probability == pytest.approx(plain.flat[0], abs=2e-5)
    drawn = np.random.default_rng(0).integers(0, plain.shape, (5000, 8))
    accepted = drawn[solution.is_exact(drawn)]
    assert len(accepted) > 1000
    assert solution.win_probabilities(accepted) == pytest.approx(plain[tuple(accepted.T)], abs=5e-4)

    waves = play_games(rules, [solution.policy] * 2, 1_000_000, seed)
    first_won = np.concatenate([(wave.rewards > 0) == (wave.seats == 0) for wave in waves])
    assert first_won.mean() == pytest.approx(solution.first_player_win_probability, abs=4 * 0.0005)


def test_caps_are_raised_until_they_cost_nothing(monkeypatch):
    options, low = {"goal": 3, "doubles": "perilous"}, Caps(3, 9, 1)
    true = exact.solve(**options).first_player_win_probability
    monkeypatch.setattr(Caps, "for_rules", lambda rules: low)
    fitted = exact.solve(**options)
    assert low.circles < fitted.caps.circles < 24
    assert fitted.first_player_win_probability == pytest.approx(true, abs=2e-5)
    assert exact.solve(caps=low, **options).first_player_win_probability != pytest.approx(true, abs=2e-5)


def test_games_that_are_too_long_are_refused():
    with pytest.raises(InputError, match=r"too long to solve.*shapes evaluate"):
        exact.solve(**ENDLESS)
    assert not solvability(Rules(**ENDLESS)).is_quick


@pytest.mark.slow
def test_the_perilous_game_has_its_known_value():
    solution = exact.solve(doubles="perilous")
    assert solution.first_player_win_probability == pytest.approx(0.512, abs=1e-3)
    assert solution.caps.circles > Caps.for_rules(solution.rules).circles
    assert solution.error_estimate < 1e-4
