"""The storage of many games, which `Batch` and `Runner` both step."""

import math
from typing import Any

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError, whole_number
from shapes_env.engine.kernels import runner as kernels
from shapes_env.engine.kernels.layout import BLOCK, LANES, NO_GIFT, RUNNING, UNUSED, WAIT, setup_of
from shapes_env.game.arguments import Start, check_max_cycles
from shapes_env.game.rule_list import RuleList
from shapes_env.rule_options import Rules
from shapes_env.rules import Position, Shape

MAX_GAMES = 2**24
"""In one batch: about 3 GB of games."""

_LASTING = ("hands", "to_move", "gift", "turns", "status", "stream")


class GameStorage:
    unpickled: Array | None = None
    """`(games,)` bools: the games whose streams came from a pickle, and so are also those of its other copies."""

    def __init__(self, count: int, rules: Rules | RuleList, max_cycles: int | None, name: str = "num_games") -> None:
        self.count = whole_number(name, count, 1, MAX_GAMES)
        self.listed = rules if isinstance(rules, RuleList) else RuleList((rules,))
        self.rules = self.listed.first
        self.chosen = np.zeros(self.count, np.int64)
        """Each game's place among the listed rules."""
        self.max_cycles = check_max_cycles(max_cycles)
        self.blocks = np.zeros(math.ceil(self.count / LANES), BLOCK)
        self.setup = setup_of(self.rules, self.max_cycles)
        if self.listed.is_several:
            self._setups = np.concatenate([setup_of(each, self.max_cycles) for each in self.listed.each])
            self.setup = np.tile(self.setup, (len(self.blocks), LANES))
        self.all = np.arange(self.count)
        self.blocks["status"], self.blocks["action"] = UNUSED, WAIT
        self.reset(None)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, unpickled=np.ones(state["count"], np.bool_))

    def seed(self, rng: np.random.Generator) -> None:
        """Give each game its own stream. The first games get the same ones in a batch of any size."""
        words = rng.integers(1, 2**32, (len(self.blocks), LANES, 4), dtype=np.uint32)
        self.blocks["stream"] = words.transpose(0, 2, 1)
        self.unpickled = None

    def seed_games(self, games: Array, rng: np.random.Generator) -> None:
        self.write("stream", games, rng.integers(1, 2**32, (len(games), 4), dtype=np.uint32))
        if self.unpickled is not None:
            self.unpickled[games] = False

    def renew(self, games: Array) -> Array:
        """Of these finished games, give fresh streams to those that came from a pickle, and return those."""
        if self.unpickled is None:
            return games[:0]
        renewed: Array = games[self.unpickled[games]]
        self.seed_games(renewed, np.random.default_rng())
        if not self.unpickled.any():
            self.unpickled = None
        return renewed

    def reset(self, start: Start | None) -> None:
        self.write("status", self.all, RUNNING)
        self.blocks["hands"] = self.blocks["to_move"] = self.blocks["turns"] = 0
        self.blocks["gift"] = NO_GIFT
        self.preset_dice = np.zeros((self.count, 0), np.int8)
        self.dice_used = np.zeros(self.count, np.int64)
        self.set_up(self.all, start)

    def set_up(self, games: Array, start: Start | None) -> None:
        """Apply the batch's reset options to some games that have just restarted. Their old preset dice go."""
        if start is None:
            self.dice_used[games] = self.preset_dice.shape[1]
            return
        hands, to_move, dice = start.of(games)
        self.place(games, hands, to_move)
        # All rows end together, so a game with fewer dice starts further along.
        if (missing := dice.shape[-1] - self.preset_dice.shape[1]) > 0:
            self.preset_dice = np.pad(self.preset_dice, ((0, 0), (missing, 0)))
            self.dice_used += missing
        first = self.preset_dice.shape[1] - dice.shape[-1]
        self.preset_dice[games, first:] = dice
        self.dice_used[games] = first

    def place(self, games: Array, hands: Array, to_move: Array) -> None:
        """Set the hands, by seat, and the movers of some games."""
        players = self.rules.num_players
        to_move = np.broadcast_to(to_move, games.shape)
        order = (to_move[:, None] + np.arange(players)) % players
        hands = np.broadcast_to(hands, (len(games), players, 4))
        from_mover = np.take_along_axis(hands, order[:, :, None], axis=1)
        self.blocks["hands"][games // LANES, :players, :, games % LANES] = from_mover
        self.write("to_move", games, to_move)

    def choose_rules(self, games: Array, chosen: Array) -> None:
        """Of several listed rules, those for games that are about to restart."""
        self.chosen[games] = chosen
        self.setup.reshape(-1)[games] = self._setups.take(chosen)

    def rules_of(self, game: int) -> Rules:
        return self.listed.each[int(self.chosen[game])]

    def by_rules(self, games: Array) -> list[Array]:
        """Some games, in groups that have the same rules."""
        if not self.listed.is_several:
            return [games]
        games = games[np.argsort(self.chosen[games], kind="stable")]
        return np.split(games, np.flatnonzero(np.diff(self.chosen[games])) + 1)

    def restart(self, games: Array) -> None:
        kernels.restart_games(self.blocks, self.setup, games)

    def read(self, field: str) -> Array:
        """A new array with a field of the blocks, one row a game."""
        by_lane = np.moveaxis(self.blocks[field], -1, 1)
        return by_lane.copy().reshape(-1, *by_lane.shape[2:])[: self.count]

    def write(self, field: str, games: Array, values: Array | int) -> None:
        self.blocks[field][games // LANES, ..., games % LANES] = values

    def state(self) -> dict[str, Array]:
        """The games in progress and their generators, in a form that does not depend on the layout."""
        return {field: self.read(field) for field in _LASTING}

    def restore(self, state: dict[str, Array]) -> None:
        for field in _LASTING:
            self.write(field, self.all, state[field])

    def hands(self) -> Array:
        """`(games, players, 4)` counts by seat."""
        players = self.rules.num_players
        seats_on = (np.arange(players) - self.read("to_move")[:, None]) % players
        return np.take_along_axis(self.read("hands"), seats_on[:, :, None], axis=1)

    def position(self, game: int) -> Position:
        block, lane = self.blocks[game // LANES], game % LANES
        to_move, gift = int(block["to_move"][lane]), int(block["gift"][lane])
        hands = np.roll(block["hands"][: self.rules.num_players, :, lane], to_move, axis=0)
        return Position(tuple(map(tuple, hands.tolist())), to_move, None if gift == NO_GIFT else Shape(gift))

    def observe(self, games: Array, seats: Array | None = None) -> tuple[Array, Array]:
        """New observations and masks of some games, for the given seats or else for the movers."""
        observations = np.empty((len(games), self.rules.observation_size), np.float32)
        masks = np.empty((len(games), self.rules.num_actions), np.int8)
        seats = np.full(len(games), -1) if seats is None else seats
        kernels.observe(self.blocks, self.setup, games, seats, observations, masks)
        return observations, masks

    def rewards(self, games: Array) -> Array:
        """`(len(games), players)` by seat: zero while a game runs, and when it was truncated."""
        return kernels.rewards_of(self.blocks, self.setup, games)

    def one_action_each(self, actions: object) -> Array:
        """`actions` as an array, if it holds one integer for each game."""
        wanted = f"Give one whole number for each of the {self.count} games"
        try:
            array = np.asarray(actions)
        except ValueError:
            raise InputError(f"{wanted}, not a ragged list.") from None
        if array.shape != (self.count,) or array.dtype.kind not in "iu":
            raise InputError(f"{wanted}, not {array.dtype} of shape {array.shape}.")
        return array
