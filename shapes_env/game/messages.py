"""Opponents, players, actions and refusals in words."""

from shapes_env.rule_options import Rules
from shapes_env.rules import GIVE, PAID_IN, ROLL, Position, Shape, legal_actions

COMPILED = ("random", "roller", "trader", "greedy", "hoarder")
"""These play inside the compiled loop, where each is known by its index here."""

NAMES = (*COMPILED, "optimal")


def player_name(seat: int) -> str:
    return f"player_{seat}"


def shape_name(shape: int) -> str:
    return Shape(shape).name.lower()


def action_name(action: int) -> str:
    if action == ROLL:
        return "roll"
    if action in PAID_IN:
        return f"exchange {shape_name(PAID_IN[action])}s"
    seats_on = action - GIVE
    return f"give to the player {seats_on} seat{'s' * (seats_on > 1)} on"


def refusal(rules: Rules, position: Position, action: int, who: str | None = None) -> str:
    """Why an action of the space is illegal in this position, and what is legal."""
    hand = position.hands[position.to_move]
    if position.gift is not None:
        reason = f"must first give away a {shape_name(position.gift)}"
    elif action in PAID_IN:
        reason = f"has {hand[PAID_IN[action]]}, needs {rules.prices[PAID_IN[action]]}"
    else:
        reason = "owes no gift"
    legal = ", ".join(f"{action_name(choice)} ({choice})" for choice in legal_actions(rules, position))
    return (
        f"{who or player_name(position.to_move)} cannot {action_name(action)}: {reason}. "
        f"Legal: {legal}. Got action {action} with the hand {hand}."
    )
