"""What a policy is, and how its answers are checked and turned into actions."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.game.encoding import position_of
from shapes_env.game.messages import refusal
from shapes_env.game.mix import GameMix
from shapes_env.rule_options import Rules

Policy: TypeAlias = Callable[[Array, Array], ArrayLike]
"""`policy(observations, masks)` on batches. It returns `n` actions, or `(n, actions)` probabilities.

A policy may have a `rules` attribute: the `Rules` that it was made for. Under others it plays with a warning, or is
refused if they have other observations or actions.
"""


# Half precision, or a softmax over logits masked with a large finite number, stays inside these.
_SUM_TOLERANCE = 2e-3
_ILLEGAL_TOLERANCE = 1e-6
# bfloat16 rounds each number by up to 0.4%, and a softmax may round more than once.
_BFLOAT16_SUM_TOLERANCE = 2e-2


@runtime_checkable
class Adaptable(Protocol):
    """A policy that knows for itself which games it can play, as a model from a file does."""

    @property
    def rules(self) -> Rules | None:
        """The game that it is set up for, if it records one."""

    @property
    def trained_for(self) -> GameMix | None:
        """The games that it learned, where they are more than `rules`, or others."""

    def under(self, rules: Rules) -> Policy:
        """The same player under these rules. Raises InputError if it cannot play them."""


def name_of(policy: Policy) -> str:
    return str(getattr(policy, "__name__", type(policy).__name__))


def rules_of(policy: object) -> Rules | None:
    rules = getattr(policy, "rules", None)
    return rules if isinstance(rules, Rules) else None


def rules_for(policies: Iterable[object], **options: Any) -> Rules:
    """The rules that `options` ask for. What they leave open comes from the first policy with rules."""
    if options.get("num_players", 0) is None:
        del options["num_players"]
    own = next(filter(None, map(rules_of, policies)), Rules())
    return Rules.of(**own.as_dict() | options)


def under(policy: Policy, rules: Rules) -> Policy:
    """The policy as it plays under these rules. Raises InputError if it cannot."""
    if isinstance(policy, Adaptable):
        return policy.under(rules)
    check_fits(policy, rules)
    return policy


def untrained_note(policy: Policy, rules: Rules) -> str | None:
    """A sentence on how these rules differ from the policy's own, if it records any and they do."""
    trained_for = policy.trained_for if isinstance(policy, Adaptable) else None
    games = trained_for or GameMix.of(rules_of(policy) or rules)
    if not (options := games.lacks(rules)):
        return None
    known, asked = (", ".join(map(mix.words, options)) for mix in (games, GameMix.of(rules)))
    verb = "trained" if trained_for else "made"
    return f"{name_of(policy)} was {verb} for {known}, so it may play badly with {asked}."


def check_fits(policy: Policy, rules: Rules) -> None:
    """Refuse a policy that was made for other observations or actions than those of `rules`."""
    own = rules_of(policy) or rules
    if own.num_players != rules.num_players:
        raise InputError(
            f"{name_of(policy)} was made for {own.num_players} players, and this game has {rules.num_players}."
        )
    if own.gifts_are_chosen != rules.gifts_are_chosen:
        raise InputError(
            f"{name_of(policy)} was made for gift={own.gift!r}, "
            f"which has other observations and actions than gift={rules.gift!r}."
        )


def ask(policy: Policy, rules: Rules, observations: Array, masks: Array) -> Array:
    """The policy's checked answer: int64 actions, or float64 probabilities of legal actions only."""
    # The policy gets its own masks, so that nothing it writes can make an illegal action pass.
    answer = policy(observations, masks.copy())
    who = f"The policy {name_of(policy)}"
    count = len(masks)
    bfloat16 = _is_bfloat16(answer)
    if hasattr(answer, "detach"):  # a torch tensor
        tensor = answer.detach().cpu()
        answer = tensor.float() if bfloat16 else tensor
    try:
        array = np.asarray(answer, np.float32 if bfloat16 else None)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "iuf" or array.shape not in ((count,), masks.shape):
        got = type(answer).__name__ if array.dtype == object else f"{array.dtype} of shape {array.shape}"
        raise InputError(
            f"{who} must return actions of shape ({count},) or probabilities of shape {masks.shape}, not {got}."
        )

    def refuse(row: int, action: int) -> InputError:
        return InputError(refusal(rules, position_of(rules, observations[row]), int(action), who))

    if array.ndim == 1:
        actions = as_actions(array, rules, f"{who} returned")
        legal = masks.reshape(-1)[np.arange(0, masks.size, rules.num_actions) + actions]
        if not legal.all():
            row = int(legal.argmin())
            raise refuse(row, actions[row])
        return actions

    given = array.astype(np.float64)
    ones = np.ones(rules.num_actions)
    sound = np.abs(given @ ones - 1) <= (_BFLOAT16_SUM_TOLERANCE if bfloat16 else _SUM_TOLERANCE)
    if not sound.all() or given.min(initial=0) < 0:
        row = int((sound & (given >= 0).all(axis=1)).argmin())
        raise InputError(f"{who} returned {array[row].tolist()}: probabilities are at least 0 and sum to 1.")
    allowed = given * masks
    stray = given - allowed
    if stray.max(initial=0) > _ILLEGAL_TOLERANCE:
        raise refuse(*divmod(int(stray.argmax()), rules.num_actions))
    allowed /= (allowed @ ones)[:, None]
    return allowed


def _is_bfloat16(answer: object) -> bool:
    """NumPy has no such type: torch has its own, and JAX adds one of the kind "V"."""
    dtype = getattr(answer, "dtype", None)
    return getattr(dtype, "kind", "V") == "V" and "bfloat16" in str(dtype)  # naming a NumPy dtype is slow


def as_actions(numbers: Array, rules: Rules, source: str) -> Array:
    """`numbers` as int64, if each is an action of the space. `source` starts the error message."""
    inside = (numbers >= 0) & (numbers < rules.num_actions)
    if numbers.dtype.kind == "f":
        inside &= numbers == np.floor(numbers)
    if not inside.all():
        raise InputError(
            f"{source} the action {numbers[inside.argmin()]}: "
            f"actions are whole numbers from 0 to {rules.num_actions - 1}."
        )
    return numbers.astype(np.int64, copy=False)


def draw(answer: Array, rng: np.random.Generator) -> Array:
    """Actions from what `ask` returned."""
    if answer.ndim == 1:
        return answer
    totals = answer.cumsum(axis=1)
    actions: Array = (totals <= rng.random((len(answer), 1)) * totals[:, -1:]).sum(axis=1)
    return actions


def probabilities(answer: Array, rules: Rules) -> Array:
    """`(n, actions)` probabilities from what `ask` returned."""
    return np.eye(rules.num_actions)[answer] if answer.ndim == 1 else answer
