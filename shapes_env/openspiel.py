"""Shapes as an OpenSpiel game. Importing this registers it for `pyspiel.load_game("shapes", {"goal": 5})`."""

# ruff: noqa: E402
from shapes_env.base.errors import InputError, require_extra, whole_number

require_extra("openspiel", "open_spiel")

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
import pyspiel
from open_spiel.python import policy as spiel_policy
from open_spiel.python import rl_agent, rl_environment

from shapes_env.base.arrays import Array
from shapes_env.game.arguments import MAX_CYCLES, check_max_cycles
from shapes_env.game.encoding import observe, position_of
from shapes_env.game.messages import action_name, player_name, refusal, shape_name
from shapes_env.game.mix import GameMix
from shapes_env.game.policies import Policy, check_fits
from shapes_env.rule_options import MAX_PLAYERS, OPTIONS, STANDARD, Rules
from shapes_env.rules import FACES, ROLL, Hand, Position, Throw, legal_actions, opening, outcomes, roll, throws, winner

__all__ = ["as_policy"]

_CHANCE, _TERMINAL = int(pyspiel.PlayerId.CHANCE), int(pyspiel.PlayerId.TERMINAL)

_THROWS = (
    *(Throw(dice) for dice in product(FACES, FACES)),
    *(Throw((face, face, third)) for face, third in product(FACES, FACES)),
    *(Throw((face, face), receiver) for face, receiver in product(FACES, range(2, MAX_PLAYERS))),
)
"""A chance outcome is an index into these."""


def _parameters(rules: Rules, max_cycles: int) -> dict[str, Any]:
    """OpenSpiel's parameters cannot be lists, and its game strings split at commas. So a list is text with spaces."""
    options = rules.as_dict()
    lists = {name: " ".join(map(str, value)) for name, value in options.items() if isinstance(value, tuple)}
    return options | lists | {"max_cycles": max_cycles}


def _rules(parameters: Mapping[str, Any]) -> Rules:
    options = {name: parameters[name] for name in OPTIONS}
    texts = {name: ",".join(text.replace(",", " ").split()) for name, text in options.items() if isinstance(text, str)}
    return Rules.of(**options | texts)


_GAME_TYPE = pyspiel.GameType(
    short_name="shapes",
    long_name="Shapes",
    dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
    information=pyspiel.GameType.Information.PERFECT_INFORMATION,
    utility=pyspiel.GameType.Utility.ZERO_SUM,
    reward_model=pyspiel.GameType.RewardModel.TERMINAL,
    max_num_players=MAX_PLAYERS,
    min_num_players=2,
    provides_information_state_string=True,
    provides_information_state_tensor=True,
    provides_observation_string=True,
    provides_observation_tensor=True,
    parameter_specification=_parameters(STANDARD, MAX_CYCLES),
)


class ShapesGame(pyspiel.Game):
    def __init__(self, parameters: Mapping[str, Any]) -> None:
        rules, max_cycles = _rules(parameters), check_max_cycles(parameters["max_cycles"])
        turns = max_cycles * rules.num_players
        info = pyspiel.GameInfo(
            num_distinct_actions=rules.num_actions,
            max_chance_outcomes=len(_THROWS),
            num_players=rules.num_players,
            min_utility=-1 / (rules.num_players - 1),
            max_utility=1.0,
            utility_sum=0.0,
            max_game_length=turns * (2 if rules.gifts_are_chosen else 1),
        )
        super().__init__(_GAME_TYPE, info, _parameters(rules, max_cycles))
        self.rules, self.max_cycles = rules, max_cycles
        self.root = _Node(rules, opening(rules), turns, player=0)

    def new_initial_state(self) -> "ShapesState":
        return ShapesState(self, self.root)

    def max_chance_nodes_in_history(self) -> int:
        return self.root.turns_left

    def make_py_observer(self, kind: Any = None, params: Mapping[str, Any] | None = None) -> "_Observer":
        if params:
            raise InputError(f"The observers of Shapes take no parameters, and got {params}.")
        # Where no kind is asked for, OpenSpiel passes the parameters in its place.
        return _Observer(self.rules, kind or pyspiel.IIGObservationType(perfect_recall=False))

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickling then imports this module, so a worker process finds the game."""
        return ShapesGame, (self.get_parameters(),)


class _Node(NamedTuple):
    """All that a state knows besides its history. `player` is a seat, or OpenSpiel's code for chance or the end."""

    rules: Rules
    position: Position
    turns_left: int
    player: int
    has_history: bool = True

    def __deepcopy__(self, memo: object) -> Self:
        """OpenSpiel clones a state by deep copies, which a search would spend much of its time on."""
        return self


class ShapesState(pyspiel.State):
    def __init__(self, game: ShapesGame, node: _Node) -> None:
        super().__init__(game)
        self.node = node

    @property
    def position(self) -> Position:
        return self.node.position

    def current_player(self) -> int:
        return self.node.player

    def is_terminal(self) -> bool:
        return self.node.player == _TERMINAL

    def returns(self) -> list[float]:
        players, won = self.node.rules.num_players, winner(self.node.rules, self.position)
        if won is None:
            return [0.0] * players
        return [1.0 if seat == won else -1 / (players - 1) for seat in range(players)]

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return list(_chance_outcomes(self.node.rules, self.position.hands[self.position.to_move]).items())

    def _legal_actions(self, player: int) -> list[int]:
        return legal_actions(self.node.rules, self.position)

    def _apply_action(self, action: int) -> None:
        rules, position, turns_left, player, has_history = self.node
        if player == _TERMINAL:
            raise InputError("The game is over.")
        if player == _CHANCE:
            if action not in (possible := _chance_outcomes(rules, position.hands[position.to_move])):
                raise InputError(f"{action} is no outcome of this chance node. Its outcomes: {list(possible)}.")
            position = roll(rules, position, _THROWS[action])
        elif action not in legal_actions(rules, position):
            raise InputError(refusal(rules, position, whole_number("An action", action, 0, rules.num_actions - 1)))
        elif action == ROLL:
            self.node = _Node(rules, position, turns_left, _CHANCE, has_history)
            return
        else:
            (position,) = outcomes(rules, position, action)
        turns_left -= position.gift is None
        is_over = turns_left == 0 or winner(rules, position) is not None
        self.node = _Node(rules, position, turns_left, _TERMINAL if is_over else position.to_move, has_history)

    def _action_to_string(self, player: int, action: int) -> str:
        if player != _CHANCE:
            return action_name(action)
        dice, receiver = _THROWS[action]
        return "-".join(map(str, dice)) + f", any gift going {receiver} seats on" * (receiver > 1)

    def __str__(self) -> str:
        return f"{_position_text(self.node)}, {self.node.turns_left} turns left"


@lru_cache(maxsize=2**16)
def _chance_outcomes(rules: Rules, hand: Hand) -> dict[int, float]:
    """Throws with the same effect are one outcome, named after the first of them. That keeps search trees narrow."""
    position = Position((hand, *opening(rules).hands[1:]))
    firsts: dict[Position, int] = {}
    probabilities: dict[int, float] = defaultdict(float)
    for probability, throw in throws(rules, hand):
        probabilities[firsts.setdefault(roll(rules, position, throw), _THROWS.index(throw))] += probability
    return dict(sorted(probabilities.items()))


def _position_text(node: _Node) -> str:
    hands, mover, gift = node.position
    doing = "rolls" if node.player == _CHANCE else "to move" if gift is None else f"to give a {shape_name(gift)}"
    return f"{' '.join(map(str, hands))}, " + ("over" if node.player == _TERMINAL else f"{player_name(mover)} {doing}")


class _Observer:
    """Nothing is hidden and the position is Markov, so one tensor serves as observation and as information state.

    The information state's string is the history, since OpenSpiel's tree solvers need perfect recall.
    """

    def __init__(self, rules: Rules, kind: Any) -> None:
        self._kind = kind
        players = rules.num_players
        sizes = {"observation": rules.observation_size, "seat": players, "to_move": players, "rolling": 1}
        self.tensor = np.zeros(sum(sizes.values()), np.float32)
        self.dict = dict(zip(sizes, np.split(self.tensor, np.cumsum([*sizes.values()])[:-1]), strict=True))

    def set_from(self, state: ShapesState, player: int) -> None:
        self.tensor.fill(0)
        if self._kind.public_info:
            self.dict["observation"][:] = observe(state.node.rules, state.position, player)
            self.dict["seat"][player] = self.dict["to_move"][state.position.to_move] = 1
            self.dict["rolling"][0] = state.node.player == _CHANCE

    def string_from(self, state: ShapesState, player: int) -> str:
        if not self._kind.public_info:
            return ""
        if not self._kind.perfect_recall:
            return _position_text(state.node)
        if not state.node.has_history:
            raise InputError(
                "This player reads information_state_string, which is the game's history, and a policy is shown only "
                "the position. Have it read observation_string or a tensor."
            )
        return str(state.history_str())


pyspiel.register_game(_GAME_TYPE, ShapesGame)


def as_policy(bot: Any, game: Any = None, *, seat: int = 0, samples: int | None = 1) -> Policy:
    """An OpenSpiel bot, `Policy` or RL agent as a `policy(observations, masks)`, which can be graded or played.

    It is shown each position as the start of a game, with the mover at `seat`. It is not asked about forced moves.

    Args:
        bot: A `pyspiel.Bot`, a Python or C++ `Policy`, or an `rl_agent.AbstractAgent`.
        game: The game that it was made for. Without one, here or in the bot, it plays by the rules that a grade or a
            match is given.
        seat: The `player_id` that it was made with.
        samples: A bot may draw its moves, as MCTS does, and an exact grade needs a function of the position. So a bot
            is asked this often in each position, and the policy keeps the mean answer for good. With None it is asked
            anew at every move, which matches and `quick_grade` allow.
    """
    if not isinstance(bot, pyspiel.Bot | pyspiel.Policy | spiel_policy.Policy | rl_agent.AbstractAgent):
        raise InputError(f"as_policy takes an OpenSpiel bot, Policy or RL agent, not {bot!r:.60}.")
    game = game or getattr(bot, "game", None) or getattr(bot, "_game", None)
    if not isinstance(game, ShapesGame | None):
        raise InputError(f'The game must come from pyspiel.load_game("shapes"), and this is {game!s:.60}.')
    samples = None if samples is None else whole_number("samples", samples, 1)
    trained_for = None if game is None else GameMix.of(game.rules)
    # The others state their probabilities, and may go on learning.
    return _Player(bot, game, seat, samples if isinstance(bot, pyspiel.Bot) else None, trained_for)


_Answer = Iterable[tuple[int, float]]
"""Actions, each with its probability."""


@dataclass(eq=False)
class _Player:
    bot: Any
    game: ShapesGame | None
    seat: int
    samples: int | None
    trained_for: GameMix | None
    _kept: dict[Rules, dict[Position, Array]] = field(default_factory=dict, repr=False)
    """Shared with the players that `under` gives, so that all grades are of one policy."""

    def __post_init__(self) -> None:
        self.__name__ = type(self.bot).__name__
        self.seat = whole_number("seat", self.seat, 0, (self.rules.num_players if self.rules else MAX_PLAYERS) - 1)

    @property
    def rules(self) -> Rules | None:
        return None if self.game is None else self.game.rules

    def under(self, rules: Rules) -> Policy:
        check_fits(self, rules)
        if rules == self.rules:
            return self
        return replace(self, game=ShapesGame(_parameters(rules, self.game.max_cycles if self.game else MAX_CYCLES)))

    def __call__(self, observations: Array, masks: Array) -> Array:
        if self.game is None:
            raise InputError(f"{self.__name__} does not say which game it plays. Call as_policy(bot, game).")
        kept = self._kept.setdefault(self.game.rules, {})
        answers = np.array(masks, np.float64)
        for row in np.flatnonzero(answers.sum(axis=1) > 1):
            position = position_of(self.game.rules, observations[row])
            if self.samples is None:
                answers[row] = self._probabilities(self.game, position)
                continue
            if position not in kept:
                kept[position] = np.mean([self._probabilities(self.game, position) for _ in range(self.samples)], 0)
            answers[row] = kept[position]
        return answers

    def _probabilities(self, game: ShapesGame, position: Position) -> Array:
        hands, seat = position.hands, self.seat
        seated = Position(hands[-seat:] + hands[:-seat], seat, position.gift)
        state = ShapesState(game, game.root._replace(position=seated, player=seat, has_history=False))
        advice = f"{self.__name__} was asked as player {seat}. If it has another player_id, pass that as seat=."
        probabilities = np.zeros(game.rules.num_actions)
        try:
            answer = dict(self._ask(state))
        except InputError:
            raise
        except (LookupError, ValueError, AssertionError, pyspiel.SpielError) as error:
            error.add_note(advice)
            raise
        if not answer or not answer.keys() <= set(range(len(probabilities))):
            raise InputError(f"It gave no move in {state}. {advice}")
        probabilities[list(answer)] = list(answer.values())
        return probabilities

    @cached_property
    def _ask(self) -> Callable[[ShapesState], _Answer]:
        if isinstance(self.bot, pyspiel.Bot):
            return _asking_bot(self.bot)
        if isinstance(self.bot, rl_agent.AbstractAgent):
            return _asking_agent(self.bot, rl_environment.Environment(self.game))
        return lambda state: self.bot.action_probabilities(state).items()


def _asking_agent(agent: Any, environment: Any) -> Callable[[ShapesState], _Answer]:
    def ask(state: ShapesState) -> _Answer:
        environment.set_state(state)
        output = agent.step(environment.get_time_step(), is_evaluation=True)
        return [] if output.action is None else enumerate(output.probs)

    return ask


def _asking_bot(bot: Any) -> Callable[[ShapesState], _Answer]:
    """`pyspiel.Bot` has every method, and some only raise. So a bot in Python has those that its classes define."""
    own = {name for kind in type(bot).__mro__ if kind is not pyspiel.Bot for name in vars(kind)}
    restarts = "restart_at" in own or type(bot).__module__ == "pyspiel"
    if not restarts and own & {"restart", "inform_action"}:
        raise InputError(
            f"{type(bot).__name__} follows a game from its start, and a policy is shown only the position. "
            "Give it a method restart_at(state)."
        )

    def ask(state: ShapesState) -> _Answer:
        if restarts:
            bot.restart_at(state)
        if "step_with_policy" in own:
            return list(bot.step_with_policy(state)[0])
        if bot.provides_policy():
            return list(bot.get_policy(state))
        # The `step` of the C++ searches lets go of Python's lock, which this game needs. The base class's keeps it.
        return [(pyspiel.Bot.step(bot, state), 1.0)]

    return ask
