import pytest

from shapes_env import InputError, Rules, exact
from shapes_env.solver.core import store
from shapes_env.solver.three.equilibrium import equilibrium_key


def test_choices_that_a_best_response_gains_from_are_refused_and_not_cached():
    rules, caps = Rules(3, goal=2), exact.Caps(3, 3, 0)
    with pytest.raises(InputError, match=r"No equilibrium was found.*Raise the caps"):
        exact.solve(caps=caps, **rules.as_dict())
    assert not store.is_cached(equilibrium_key(rules, caps))
