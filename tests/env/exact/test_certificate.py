import pytest

from shapes_env import InputError, Rules, exact
from shapes_env.solver.core import store
from shapes_env.solver.three.equilibrium import equilibrium_key, has_stalled


def test_choices_that_a_best_response_gains_from_are_refused_and_not_cached():
    rules, caps = Rules(3, goal=2), exact.Caps(3, 3, 0)
    with pytest.raises(InputError, match=r"No equilibrium was found.*Raise the caps"):
        exact.solve(caps=caps, **rules.as_dict())
    assert not store.is_cached(equilibrium_key(rules, caps))


def test_changes_that_rise_at_first_have_not_stalled():
    changes = [0.06, 0.12, 0.11, 0.09, 0.06, 0.03, 0.01, 5e-5, 5e-5, 5e-5, 5e-5, 5e-5]
    assert [has_stalled(changes[: rounds + 1]) for rounds in range(12)] == [False] * 11 + [True]
