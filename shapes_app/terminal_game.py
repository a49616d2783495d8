"""A game in the terminal, between any mix of people and agents."""

import os
import re
import select
import sys
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shapes_agents.value_functions import judge_for
from shapes_app.output import note, plain, say
from shapes_app.saved_games import OvertakenError, SavedGame
from shapes_env.game.messages import action_name, shape_name
from shapes_env.game.policies import Policy
from shapes_env.records.review import Judge
from shapes_env.rendering.text import choice_text, move_text, rules_text, table_text
from shapes_env.rules import GIVE, PAID_IN, Position, legal_actions

_SECONDS_BETWEEN_LOOKS = 0.1
_WHY_AN_ESTIMATE = {
    "critic": "",
    "solution": ", since a hand is too large for the solution",
    "equilibrium": ", since a hand is too large for the equilibrium, or it did not settle here",
}
_SAVED = "The game is saved again, with all its moves."


def _read_line(prompt: str) -> str:
    """As `input`, which misses a Ctrl-C that comes just before it blocks, or that another thread receives.

    Python acts on such a signal only when the main thread next runs, so this one never waits for long.
    """
    try:
        descriptor = sys.stdin.fileno()
        select.select([descriptor], [], [], 0)
    except (AttributeError, OSError, ValueError):  # input that is no file, or Windows, which selects only sockets
        return input(prompt)
    print(prompt, end="", flush=True)
    line = bytearray()
    while not line.endswith(b"\n"):
        if select.select([descriptor], [], [], _SECONDS_BETWEEN_LOOKS)[0]:
            # Byte by byte, since select cannot see lines that wait in a buffer.
            if byte := os.read(descriptor, 1):
                line += byte
            elif line:
                break
            else:
                raise EOFError
    return line.decode(sys.stdin.encoding, sys.stdin.errors or "strict").removesuffix("\n")


class TerminalGame:
    def __init__(self, game: SavedGame, seats: Sequence[Policy | None]) -> None:
        """A seat without a policy is a person's."""
        self.game, self.seats = game, seats
        self.rules, self.names = game.record.rules, game.record.labels

    def play(self) -> None:
        """Until the game is over, a person quits, or the input ends."""
        say(f"{rules_text(self.rules)}. Every move is saved in {self.game.path}.")
        while not self.game.over:
            before, problem = self.game.record, self.game.problem
            try:
                if (policy := self.seats[before.position.to_move]) is not None:
                    self.game.play_for(policy)
                elif (action := self._ask(before.position)) is not None:
                    self.game.play(action)
                else:
                    return
            except OvertakenError as error:
                say(str(error))
            if self.game.problem != problem:
                note(f"{self.game.problem} It goes on, and each move tries again." if self.game.problem else _SAVED)
            self._tell_moves(len(before.moves))
        say(f"\n{table_text(self.rules, self.game.record.position, None, self.names)}")

    def _tell_moves(self, first: int) -> None:
        record = self.game.record
        for move, after in zip(record.moves[first:], record.positions[first + 1 :], strict=True):
            say(move_text(self.rules, move, after, self.names))

    def _ask(self, position: Position) -> int | None:
        legal = legal_actions(self.rules, position)
        menu = "  ".join(f"[{action}] {choice_text(position, action, self.names)}" for action in legal)
        say(f"\n{table_text(self.rules, position, None, self.names)}")
        while True:
            try:
                typed = _read_line(plain(f"{menu}  [h] hint  [q] quit\n{self.names[position.to_move]}> "))
            except EOFError:
                say()
                return None
            except UnicodeDecodeError:
                typed = "\ufffd"
            if not sys.stdin.isatty():
                say(typed)  # nobody's keyboard has shown it
            words = " ".join(typed.lower().split())
            if words in ("q", "quit", "exit"):
                return None
            if words in ("h", "hint", "?"):
                self._hint(position)
            elif (action := self._understand(position, words)) in legal:
                return action
            else:
                say(self._objection(position, action, typed))

    def _understand(self, position: Position, words: str) -> int | None:
        """An action's number, its words, or their start. At a gift, a player's name too."""
        actions = range(self.rules.num_actions)
        if re.fullmatch(r"[0-9]", words):
            return int(words) if int(words) in actions else None
        wanted = re.sub(r"^(exchange|give to|give) ", "", words)
        spellings = {
            action: re.sub(r"^(exchange|give to) ", "", choice_text(position, action, self.names).lower())
            for action in actions
            if (action > GIVE) == (position.gift is not None)
        }
        exactly = [action for action, spelling in spellings.items() if spelling == wanted]
        fitting = exactly or [action for action, spelling in spellings.items() if spelling.startswith(wanted)]
        return fitting[0] if len(fitting) == 1 else None

    def _objection(self, position: Position, action: int | None, typed: str) -> str:
        if position.gift is not None:
            return f"Choose who gets the {shape_name(position.gift)}, by number or by name."
        if action is not None and action in PAID_IN:
            held = position.hands[position.to_move][PAID_IN[action]]
            return f"You cannot {action_name(action)}: you have {held}, and need {self.rules.prices[PAID_IN[action]]}."
        return f"{typed.strip()[:40]!r} is not a move here. Type one of these:"

    @cached_property
    def _judge(self) -> Judge:
        return judge_for(self.rules)

    def _hint(self, position: Position) -> None:
        values = self._judge.action_win_probabilities([position])[0, :, position.to_move]
        best = int(self._judge.best_actions([position])[0])
        if self._judge.actions_are_exact([position])[0]:
            play = "perfect" if self._judge.source == "solution" else "equilibrium"
            say(f"Your win probability, with {play} play from here on:")
        else:
            say(f"Your win probability, as an estimate{_WHY_AN_ESTIMATE[self._judge.source]}:")
        for action in np.flatnonzero(np.isfinite(values)).tolist():
            mark = "  <- best" if action == best else ""
            say(f"  {values[action]:7.2%}  {choice_text(position, action, self.names)}{mark}")
