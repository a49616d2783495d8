"""Past selves of a learner from elsewhere, whose policy may be any callable."""

import io
import pickle
from copy import deepcopy
from typing import Any

import cloudpickle
import numpy as np
import torch
from torch.nn.utils.parametrize import is_parametrized

from shapes_env.agents.foreign.fit import probes
from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.game.policies import Policy, ask, name_of
from shapes_env.rule_options import Rules

_ADVICE = "Hand over a policy that holds its weights, such as from_torch(network), or a closure over them."
_UNPICKLABLE = (torch.jit.ScriptModule, torch.fx.GraphModule)


class Snapshot:
    """A copy of a policy that goes on learning, to be a past self."""

    def __init__(self, policy: Policy, rules: Rules) -> None:
        try:
            self.policy: Policy = _copy_of(policy)
        except Exception as error:  # whatever the user's objects raise
            raise InputError(f"{name_of(policy)} cannot be copied to be a past self ({error}). {_ADVICE}") from None
        self._rules = rules
        self._answers = self._ask()
        self._draws_by_itself = not np.allclose(self._answers, self._ask())
        if self._draws_by_itself and self.policy is policy:
            raise InputError(f"{name_of(policy)} is an imported function, whose globals are not copied. {_ADVICE}")

    def check_unchanged(self) -> None:
        """A function of an imported module is not copied, so it follows the weights in that module's globals."""
        if not self._draws_by_itself and not np.allclose(self._answers, self._ask(), atol=1e-4):
            raise InputError(f"The copy of {name_of(self.policy)} went on learning, so it is no past self. {_ADVICE}")

    def _ask(self) -> Array:
        return ask(self.policy, self._rules, *probes(self._rules))


def _copy_of(policy: Policy) -> Any:
    """cloudpickle copies what a closure refers to, and `deepcopy` the modules that refuse to be pickled."""
    copies: list[Any] = []
    memo: dict[int, Any] = {}

    class Writer(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, part: object) -> int | None:
            if isinstance(part, _UNPICKLABLE) or (isinstance(part, torch.nn.Module) and is_parametrized(part)):
                copies.append(deepcopy(part, memo))
                return len(copies) - 1
            return None

    class Reader(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return copies[place]

    Writer(stream := io.BytesIO()).dump(policy)
    return Reader(io.BytesIO(stream.getvalue())).load()
