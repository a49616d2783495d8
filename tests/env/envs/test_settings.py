"""In every form, a setting that cannot take effect is refused."""

import gymnasium
import numpy as np
import pytest

import shapes_env
from shapes_env import InputError, Rules

FORMS = {
    "aec": shapes_env.env,
    "parallel": shapes_env.parallel_env,
    "single": lambda: gymnasium.make("Shapes-v0").unwrapped,
    "vector": lambda: gymnasium.make_vec("Shapes-v0", 2),
    "batch": lambda: shapes_env.Batch(2),
}
every_form = pytest.mark.parametrize("make", FORMS.values(), ids=FORMS)
every_setting = pytest.mark.parametrize(
    ("name", "value"),
    [("rules", Rules(goal=3)), ("goal", 3), ("num_players", 3), ("seat", 1), ("illegal_action", "lose")],
)


@every_form
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hand": [[0] * 4] * 2}, "'hand'. Did you mean 'hands'"),
        ({"to_move": 1, "goal": 3}, "'goal'. Known: hands, to_move, dice"),
        ({"options": {"to_move": 1}}, "'options'"),
    ],
)
def test_an_unknown_reset_option_is_refused(make, options, message):
    with pytest.raises(InputError, match=f"Unknown reset option {message}"):
        make().reset(options=options)


@every_form
@every_setting
def test_a_fixed_setting_cannot_be_set(make, name, value):
    env = make()
    with pytest.raises(AttributeError, match=f"{name} is fixed"):
        setattr(env, name, value)
    assert env.rules == Rules()


@every_setting
def test_a_fixed_setting_cannot_be_set_through_wrappers(name, value):
    with pytest.raises(AttributeError, match=f"{name} is fixed"):
        gymnasium.make("Shapes-v0").set_wrapper_attr(name, value)
    for mode in ("sync", "vector_entry_point"):
        with pytest.raises(AttributeError, match=f"{name} is fixed"):
            gymnasium.make_vec("Shapes-v0", 2, vectorization_mode=mode).set_attr(name, value)


def test_max_cycles_takes_effect_through_wrappers():
    env = gymnasium.make("Shapes-v0", seat=0)
    env.set_wrapper_attr("max_cycles", 1)
    env.reset(seed=0)
    assert env.step(0)[3]


def test_the_games_of_a_vector_environment_take_no_generators_of_their_own():
    with pytest.raises(AttributeError, match="set np_random on the vector environment"):
        FORMS["vector"]().set_attr("np_random", np.random.default_rng(0))
