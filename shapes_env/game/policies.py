"""What a policy is, and how its answers are checked and turned into actions."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.game.encoding import HAND_SIZE, flags_of, hands_of, masks_of, observations_of, position_of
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

_FEWEST_PROBES, _MOST_PROBES = 256, 4096
_BATCH_TOLERANCE = 1e-3
"""Rounding depends on the batch, and may tip a near tie. On average it moves less of a row's probability than this."""
_TRIALS = 8
"""A policy that samples fails one trial for memory by bad luck, but not so many in a row."""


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


@runtime_checkable
class Tabulable(Protocol):
    """A policy that has a quicker form for the grader, which asks it about millions of positions.

    Several threads may call either form at once.
    """

    def for_tabulating(self, largest: Array) -> Callable[[Array, Array], Array]:
        """The same player for hands with no count above those of `largest`. Its answers are not checked."""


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
    who = f"The policy {name_of(policy)}"
    try:
        answer = policy(observations.copy(), masks.copy())  # it may write to them
    except (IndexError, RuntimeError, TypeError, ValueError) as error:  # as code for other shapes raises
        error.add_note(f"{who} got a batch: observations of shape {observations.shape}, and masks of {masks.shape}.")
        if not isinstance(error, InputError):
            error.add_note("If it learned with observe_rules=True, wrap it in shapes_env.observing_rules.")
        raise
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
        illegal = refuse(*divmod(int(stray.argmax()), rules.num_actions))
        raise InputError(f"{illegal} It has the probability {stray.max():.2g}: mask the illegal actions first.")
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


def probes(rules: Rules, games: int = _MOST_PROBES) -> tuple[Array, Array]:
    """Observations and masks of varied positions, the same ones every time. Checking a few `games` takes fewer."""
    count = min(max(games, _FEWEST_PROBES), _MOST_PROBES)
    rng = np.random.default_rng(0)
    many = max(10, 2 * max(rules.prices))
    hands = rng.integers(0, [many, many, rules.goal, 1], (rules.num_players, count, HAND_SIZE))
    observations = observations_of(rules, *hands)
    if rules.gifts_are_chosen:  # in every other row, a card that the mover holds is waiting
        rows, shapes = np.arange(0, count, 2), rng.integers(0, 3, (count + 1) // 2)
        flags_of(observations)[rows, shapes] = hands_of(observations)[rows, 0, shapes] > 0
    return observations, masks_of(rules, observations)


def require_memoryless(
    policy: Policy, rules: Rules, observations: Array, masks: Array, *, may_sample: bool = False
) -> None:
    """Refuse a policy whose answer depends on earlier calls, or on the rest of the batch.

    A policy that draws its own actions is refused too, unless it `may_sample`: a match can play it, but no table can
    stand for it.
    """
    rng = np.random.default_rng(0)

    def answers(rows: Array) -> Array:
        return probabilities(ask(policy, rules, observations[rows], masks[rows]), rules)

    def changes(order: Array) -> Array:
        """`(3, n, actions)`: how the answers change when asked again, in another order, and in smaller batches."""
        first, again = (answers(np.sort(order)) for _ in range(2))
        shuffled = answers(order)
        in_parts = np.concatenate([answers(rows) for rows in np.array_split(order, 3) if len(rows) > 0])
        back = np.argsort(order)
        return np.stack([again - first, shuffled[back] - again, in_parts[back] - again])

    for _ in range(_TRIALS):
        order = rng.permutation(len(masks))
        changed = changes(order)
        if not may_sample and np.abs(changed[0]).max() > 1e-5:
            raise InputError(
                f"The policy {name_of(policy)} gave different answers to the same positions. "
                "A policy that plays at random must return its probabilities, and keep no state. "
                "One that draws its own actions can play matches, and gets a quick grade."
            )
        if (np.abs(changed).sum(axis=2).mean(axis=1) / 2).max() <= _BATCH_TOLERANCE:
            return
        if not may_sample:
            break
        # Independent draws change the answers differently each time. A memory changes them in the same way again.
        agreement = (changed * changes(order)).sum(axis=2)
        if (np.abs(agreement.sum(axis=1)) <= 2 * np.linalg.norm(agreement, axis=1)).all():
            return
    raise InputError(
        f"The policy {name_of(policy)} gave different answers to the same positions in another order or batch size. "
        "A row is not the same game from call to call, so answer each row from its observation alone: "
        "keep no state, and put a torch module in eval() mode."
    )
