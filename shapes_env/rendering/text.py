"""The table and its moves in plain words."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

from shapes_env.base.display import escaped
from shapes_env.game.messages import action_name, player_name, shape_name
from shapes_env.game.state import Move
from shapes_env.rule_options import OPTIONS, Rules
from shapes_env.rules import GIFT_OF_COST, GIVE, OCTAGON, PAID_IN, Position, Shape, cost_of, winner

_LONGEST_LABEL = 28


def printable(text: str, longest: int) -> str:
    """One line that cannot steer a terminal. Where it is too long, its middle goes: a path keeps both ends."""
    line = escaped(text).replace("\n", "\\n")
    head = (longest - 3) // 2
    return line if len(line) <= longest else f"{line[:head]}...{line[head + 3 - longest :]}"


def labels(names: Sequence[str]) -> list[str]:
    """Short names to show. Those that would look alike are told apart by their seats, counted from 1."""
    short = [printable(name, _LONGEST_LABEL) for name in names]
    uses = Counter(map(_look, short))
    return [f"{name} #{seat + 1}" if uses[_look(name)] > 1 else name for seat, name in enumerate(short)]


def _look(name: str) -> str:
    """The same text for names that differ only in their spacing or in invisible characters."""
    visible = "".join(letter for letter in name if unicodedata.category(letter) != "Cf")
    return " ".join(unicodedata.normalize("NFC", visible).split())


def seat_names(rules: Rules) -> list[str]:
    return [player_name(seat) for seat in range(rules.num_players)]


def rules_text(rules: Rules) -> str:
    """The size of the table, the goal, and each option that is not the standard one."""
    standard = Rules(rules.num_players, rules.goal)
    kinds: dict[str, Any] = {name: option.kind for name, option in OPTIONS.items()}
    changed = [
        f"{name}={kinds[name].words(value)}"
        for name, value in rules.as_dict().items()
        if value != getattr(standard, name)
    ]
    goal = "1 square" if rules.goal == 1 else f"{rules.goal} squares"
    return ", ".join([f"{rules.num_players} players", f"first to {goal}", *changed])


def choice_text(position: Position, action: int, names: Sequence[str]) -> str:
    """A legal action, with the receiver of a gift by name."""
    if action > GIVE:
        return f"give to {names[(position.to_move + action - GIVE) % len(names)]}"
    return action_name(action)


def move_text(rules: Rules, move: Move, after: Position, names: Sequence[str]) -> str:
    """A sentence on the move, with what it earned or cost."""
    return f"{names[move.before.to_move]} {deed_text(rules, move, after, names)}."


def deed_text(rules: Rules, move: Move, after: Position, names: Sequence[str]) -> str:
    """`move_text` without its subject."""
    if move.throw is not None:
        dice = move.throw.dice
        third = f", then {dice[2]}," if len(dice) > 2 else ""
        return f"rolled {dice[0]}-{dice[1]}{third} and {_outcome(rules, move, dice, after, names)}"
    if move.action > GIVE:
        return _gift(move.before, after, names)
    paid = PAID_IN[move.action]
    return f"exchanged {cards_text(rules.prices[paid], paid)} for {cards_text(1, paid + 1)}"


def table_text(
    rules: Rules, position: Position, last_move: Move | None = None, names: Sequence[str] | None = None
) -> str:
    from rich.cells import cell_len  # rich loads only when needed

    names = names or seat_names(rules)
    width = max(map(cell_len, names))
    lines = [" " * (width + 2) + "".join(f"{shape_name(shape) + 's':>11}" for shape in Shape)]
    over = winner(rules, position) is not None
    for seat, hand in enumerate(position.hands):
        marker = ">" if seat == position.to_move and not over else " "
        padding = " " * (width - cell_len(names[seat]))
        lines.append(f"{marker} {names[seat]}{padding}" + "".join(f"{count:>11}" for count in hand))
    if last_move is not None:
        lines.append(move_text(rules, last_move, position, names))
    if over or position.gift is not None:
        lines.append(status_text(rules, position, names))
    return "\n".join(lines)


def status_text(rules: Rules, position: Position, names: Sequence[str]) -> str:
    if (seat := winner(rules, position)) is not None:
        return f"{names[seat]} wins."
    return turn_text(position, names)


def turn_text(position: Position, names: Sequence[str]) -> str:
    task = "to move" if position.gift is None else f"must give away a {shape_name(position.gift)}"
    return f"{names[position.to_move]} {task}."


def cards_text(count: int, shape: int) -> str:
    if count > 1:
        return f"{count} {shape_name(shape)}s"
    return f"{'an' if shape == OCTAGON else 'a'} {shape_name(shape)}"


def _gift(before: Position, after: Position, names: Sequence[str]) -> str:
    receiver, shape = next(
        (seat, shape)
        for seat, hand in enumerate(after.hands)
        for shape in Shape
        if hand[shape] > before.hands[seat][shape]
    )
    return f"gave {cards_text(1, shape)} to {names[receiver]}"


def _outcome(rules: Rules, move: Move, dice: Sequence[int], after: Position, names: Sequence[str]) -> str:
    old, new = (position.hands[move.before.to_move] for position in (move.before, after))
    changes = [cards_text(abs(new[shape] - old[shape]), shape) for shape in Shape if new[shape] != old[shape]]
    changed = f"{', '.join(changes[:-1])} and {changes[-1]}" if len(changes) > 1 else "".join(changes)
    cost = cost_of(rules, dice[0], dice[1])
    if cost is None:
        return f"took {changed}"
    if after.gift is not None:
        return f"owes {cards_text(1, after.gift)}"
    if cost in GIFT_OF_COST:
        return _gift(move.before, after, names) if changes else f"had no {shape_name(GIFT_OF_COST[cost])} to give"
    if cost == "lose_squares" and old[OCTAGON] > 0:
        return "spent an octagon to lose nothing else" if changes else "was saved by an octagon"
    return f"lost {changed or 'nothing'}"
