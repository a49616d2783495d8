"""Many games at once, compiled, with the caller playing every seat."""

from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from shapes_env.base.arrays import Array
from shapes_env.base.cores import in_threads, split_evenly
from shapes_env.base.errors import InputError, whole_number
from shapes_env.engine.kernels import batch as kernels
from shapes_env.engine.kernels.layout import LANES
from shapes_env.engine.runner import Moves
from shapes_env.engine.storage import GameStorage
from shapes_env.envs.environment import Environment
from shapes_env.game.arguments import MAX_CYCLES, read_start
from shapes_env.game.messages import refusal
from shapes_env.game.policies import as_actions
from shapes_env.rule_options import Rules
from shapes_env.rules import ROLL

# Below this many blocks for each thread, waking one costs more than it saves.
_BLOCKS_WORTH_A_THREAD = 64


class _Columns(NamedTuple):
    """The arrays that the kernel writes, padded to whole blocks."""

    observations: Array
    masks: Array
    to_move: Array
    rewards: Array
    terminated: Array
    truncated: Array
    final_hands: Array


class Batch(Environment):
    """Many games that step together in compiled code, with you playing every seat.

    A finished game restarts within the same step. Each step makes new arrays, which are stored column by column.

    Args:
        seed: Decides the dice. By default they are fresh.
        max_cycles: Rounds until a game is truncated, with reward 0. The default is 500, as are `None` and -1.
        copy: `False` is faster: the arrays below, and those that `step` returns, are then read-only views that the
            next step overwrites.
        threads: How many threads share a large batch. The dice do not depend on it.
        record_rolls: Whether each step fills `rolls`.
        **rule_options: Any field of `Rules`, such as `goal=3`.

    Attributes:
        rules: The `Rules` of the games.
        num_games: How many games there are.
        num_players: The size of each table.
    """

    observations: Array
    """`(games, features)` float32 counts, with the hand of each game's mover first."""
    masks: Array
    """`(games, actions)` int8, with 1 for each legal action."""
    to_move: Array
    """`(games,)`: each mover's seat."""
    final_hands: Array
    """`(games, players, 4)`, by seat: the hands at the end of the last game that finished at each index."""
    rolls: Moves | None
    """With `record_rolls`, the rolls of the last step, each with the position before it."""

    def __init__(
        self,
        num_games: int = 4096,
        num_players: int = 2,
        seed: int | None = None,
        max_cycles: int | None = MAX_CYCLES,
        *,
        copy: bool = True,
        threads: int = 1,
        record_rolls: bool = False,
        **rule_options: Any,
    ) -> None:
        rules = Rules.of(num_players=num_players, **rule_options)
        threads = whole_number("threads", threads, 1, 256)
        self._games = games = GameStorage(num_games, rules, max_cycles)
        self.num_games, self.num_players = games.count, rules.num_players
        self.rules = rules
        self._copy, self._record_rolls = copy, record_rolls
        self._block_ranges = split_evenly(len(games.blocks), min(threads, len(games.blocks) // _BLOCKS_WORTH_A_THREAD))
        # An odd number of blocks' width keeps the columns from all landing in the same cache sets.
        width = (len(games.blocks) | 1) * LANES
        self._columns = _Columns(
            np.zeros((rules.observation_size, width), np.float32),
            np.ones((rules.num_actions, width), np.int8),
            np.zeros(width, np.int32),
            np.zeros((rules.num_players, width), np.float32),
            np.zeros(width, np.bool_),
            np.zeros(width, np.bool_),
            np.zeros((games.count, rules.num_players, 4), np.int32),
        )
        self._make_views()
        self.reset(seed)

    def _make_views(self) -> None:
        views = [columns.T[: self.num_games] for columns in self._columns[:-1]]
        self._views = _Columns._make([*views, self._columns.final_hands.view()])
        for view in self._views:
            view.flags.writeable = False
        self._publish()

    def _publish(self) -> None:
        arrays = [view.copy(order="K") for view in self._views] if self._copy else self._views
        self.observations, self.masks, self.to_move, rewards, terminated, truncated, self.final_hands = arrays
        self._results = rewards, terminated, truncated

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._make_views()  # copying turns views into arrays of their own, which no step would update

    def _draw_from(self, rng: np.random.Generator) -> None:
        self._games.seed(rng)

    def _forget_preset_dice(self) -> None:
        self._games.set_up(self._games.all, None)

    @property
    def hands(self) -> Array:
        """A new `(games, players, 4)` array of the true counts, by seat."""
        return self._games.hands()

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Restart all games.

        Args:
            seed: Decides the dice. Without it, a seeded batch continues its streams.
            options: `hands`, `to_move` and `dice`, as in `env.reset`, with one value for all games or one for each.
        """
        games = self._games
        start = read_start(self.rules, options, games.count)
        if self._seed_for_reset(seed):
            games.seed(self.np_random)
        games.reset(start)
        self.rolls = None
        kernels.show(games.blocks, games.setup, *self._columns[:3])
        self._publish()

    def step(self, actions: ArrayLike) -> tuple[Array, Array, Array]:
        """Play `(games,)` actions, each for that game's mover. If any is illegal, this raises and no game moves.

        Returns `(games, players)` rewards by seat, then `terminated` and `truncated`, each `(games,)`. A winner gets 1,
        and each other player `-1 / (players - 1)`.
        """
        games, views = self._games, self._views
        given = games.one_action_each(actions)
        blocks, setup = games.blocks, games.setup
        taken = np.ascontiguousarray(given, None if given.dtype.isnative else np.int64)

        def take(block_range: tuple[int, int]) -> bool:
            return kernels.take_actions(blocks, *block_range, setup, taken)

        def play(block_range: tuple[int, int]) -> None:
            kernels.step_all(blocks, *block_range, setup, games.preset_dice, games.dice_used, *self._columns)

        if not all(in_threads(take, self._block_ranges)):
            self._refuse(given)
        if self._record_rolls:
            rolling = np.flatnonzero(given == ROLL)
            before = views.to_move[rolling], given[rolling], np.ascontiguousarray(views.observations[rolling])
        in_threads(play, self._block_ranges)
        if self._record_rolls:
            throws = np.column_stack((games.read("dice"), np.maximum(games.read("receiver"), 1)))
            self.rolls = Moves(rolling, *before, throws[rolling])
        if games.unpickled is not None:
            games.renew(np.flatnonzero(views.terminated | views.truncated))
        if self._copy:
            self._publish()
        return self._results

    def _refuse(self, actions: Array) -> NoReturn:
        actions = as_actions(actions, self.rules, "A game was given")
        game = int(self._views.masks[self._games.all, actions].argmin())
        raise InputError(f"Game {game}: {refusal(self.rules, self._games.position(game), int(actions[game]))}")
