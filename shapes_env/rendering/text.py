"""The table and the last move in plain text."""

from shapes_env.game import Move
from shapes_env.options import Rules
from shapes_env.rules import GIVE, ROLL, Position, Shape, winner
from shapes_env.wording import action_name, player_name, shape_name


def move_text(move: Move) -> str:
    mover = player_name(move.before.to_move)
    if move.action == ROLL and move.throw is not None:
        first, second, *third = move.throw.dice
        return f"{mover} rolled {first}-{second}{f', then {third[0]}' if third else ''}."
    if move.before.gift is not None:
        receiver = (move.before.to_move + move.action - GIVE) % len(move.before.hands)
        return f"{mover} gave a {shape_name(move.before.gift)} to {player_name(receiver)}."
    return f"{mover} chose to {action_name(move.action)}."


def table_text(rules: Rules, position: Position, last_move: Move | None = None) -> str:
    lines = [" " * 10 + "".join(f"{shape_name(shape) + 's':>11}" for shape in Shape)]
    won = winner(rules, position)
    for seat, hand in enumerate(position.hands):
        marker = ">" if seat == position.to_move and won is None else " "
        lines.append(f"{marker} {player_name(seat)}" + "".join(f"{count:>11}" for count in hand))
    if last_move is not None:
        lines.append(move_text(last_move))
    if won is not None:
        lines.append(f"{player_name(won)} wins.")
    elif position.gift is not None:
        lines.append(f"{player_name(position.to_move)} must give away a {shape_name(position.gift)}.")
    return "\n".join(lines)
