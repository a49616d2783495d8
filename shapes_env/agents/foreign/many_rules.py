"""A policy that learned in an environment of many rules, and may have seen them in its observations."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from shapes_env.agents.foreign.fit import TABLES, ForeignModel
from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.game.mix import GameMix
from shapes_env.game.policies import Policy, check_fits, name_of, rules_of
from shapes_env.game.rule_list import with_rules
from shapes_env.game.stamp import Stamp
from shapes_env.rule_options import Rules

_PLAIN_SIZES = {table.observation_size for table in TABLES}


@dataclass(frozen=True, eq=False)
class ManyRulesPolicy:
    """It takes plain observations, as every policy does. If `policy` observes the rules, this appends them."""

    policy: Policy
    observes_rules: bool
    rules: Rules | None = None
    trained_for: GameMix | None = None

    @property
    def __name__(self) -> str:
        return name_of(self.policy)

    def under(self, rules: Rules) -> Self:
        check_fits(self if self.trained_for is None else replace(self, rules=self.trained_for.main), rules)
        return self if rules == self.rules else replace(self, rules=rules)

    def __call__(self, observations: Array, masks: Array) -> ArrayLike:
        # With the rules appended, no table's observations have the size of plain ones.
        if not self.observes_rules or np.shape(observations)[-1] not in _PLAIN_SIZES:
            return self.policy(observations, masks)
        if self.rules is None:
            raise InputError(
                f"{name_of(self)} reads the rules, and got observations without them. If a function of yours calls it, "
                "decorate that with shapes_env.observing_rules. Or tell it its game: "
                "shapes_agents.load(policy, **rules.as_dict())."
            )
        return self.policy(with_rules(self.rules, np.asarray(observations, np.float32)), masks)


class _Model(ManyRulesPolicy, ForeignModel):
    """If it learned several games, it plays only in one that the user names."""


def observing_rules(policy: Policy) -> Policy:
    """An ordinary policy, from one that takes the observations of `observe_rules=True`.

    Wherever it is graded or seated, it appends the rules of that game. `from_sb3` and each `as_policy` do so unasked.
    """
    if not callable(policy):
        raise InputError(f"observing_rules takes a policy(observations, masks), not {policy!r:.60}.")
    is_done = isinstance(policy, ManyRulesPolicy) and policy.observes_rules
    return policy if is_done else ManyRulesPolicy(policy, observes_rules=True)


def as_stamped(model: Policy, stamp: Stamp | None) -> Policy:
    """A model of one plain game stays as it is."""
    if stamp is None or stamp.games.is_plain:
        return model
    return _Model(model, stamp.games.observed, None if stamp.games.is_several else rules_of(model), stamp.games.mix)
