"""The agents that a config names, loaded and tried out before a run begins."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shapes_env.agents.identity import Identity, identify
from shapes_env.agents.loading import AgentSpec, load, names_no_game
from shapes_env.agents.specs import Spec
from shapes_env.base.errors import InputError, UntrainedRulesWarning, without_rule_warnings
from shapes_env.game.encoding import masks_of, observations_of
from shapes_env.game.mix import DRAWABLE, RANDOM
from shapes_env.game.policies import Policy, ask, untrained_note
from shapes_env.rule_options import Rules
from shapes_training.config.settings import PAST, SELF, Config

_HOUSE_GAMES_TRIED = 20


class NamedAgents(NamedTuple):
    opponents: Callable[[Rules], dict[str, Policy]]
    """The league's fixed opponents, for one of the run's games."""
    eval_opponent: Policy
    eval_identity: Identity


def load_agents(config: Config) -> NamedAgents:
    """An opponent that was not trained for some of the games gives one warning, about the first of them."""
    main = config.game.rules
    specs = [spec for spec in config.league.opponents if spec not in (SELF, PAST)]
    is_drawn = any(config.game.mix.values_of(option) == [RANDOM] for option in DRAWABLE)
    if is_drawn and any(Spec.parse(spec).name == "optimal" for spec in specs):
        raise InputError(f"league.opponents: with {RANDOM} rules, optimal would have to solve thousands of games.")
    in_main = {spec: _tried("league.opponents", spec, main) for spec in specs}
    # A file is read once. A name stands for another player in each game.
    sources: dict[str, AgentSpec] = {spec: spec if names_no_game(spec) else in_main[spec] for spec in specs}

    def opponents(rules: Rules) -> dict[str, Policy]:
        if rules == main:
            return in_main
        with without_rule_warnings():
            return {spec: _tried("league.opponents", source, rules) for spec, source in sources.items()}

    notes = {spec: untrained_note(policy, main) for spec, policy in in_main.items()}
    for rules in _games_to_try(config):
        for spec, policy in opponents(rules).items():
            if notes[spec] is None and (note := untrained_note(policy, rules)) is not None:
                notes[spec] = note
                warnings.warn(note, UntrainedRulesWarning, stacklevel=1)
    against = _tried("monitor.against", config.monitor.against, main)
    return NamedAgents(opponents, against, identify(config.monitor.against, against, main))


def _games_to_try(config: Config) -> list[Rules]:
    """Every table, and a sample of any house rules."""
    mix, rng = config.game.mix, np.random.default_rng(0)
    drawn = [mix.draw(rng) for _ in range(_HOUSE_GAMES_TRIED)] if mix.house_rules else []
    return list(dict.fromkeys([*mix.tables(), *drawn]))


def _tried(key: str, spec: AgentSpec, rules: Rules) -> Policy:
    # The opening, and hands that allow each exchange and all of them.
    circles, triangles, squares = rules.prices
    squares = min(squares, rules.goal - 1)
    hands = [
        [0, 0, 0, 0],
        [circles, 0, 0, 0],
        [0, triangles, 0, 0],
        [0, 0, squares, 0],
        [circles, triangles, squares, 0],
    ]
    observations = observations_of(rules, hands)
    try:
        policy = load(spec, **rules.as_dict())
        ask(policy, rules, observations.copy(), masks_of(rules, observations))
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
    return policy
