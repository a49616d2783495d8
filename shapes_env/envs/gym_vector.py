"""The native Gymnasium vector environment."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.envs.many_games import AgainstOpponents
from shapes_env.envs.opponents import ChosenOpponents, Opponents
from shapes_env.game.arguments import MAX_CYCLES, check_seed
from shapes_env.game.rule_list import GivenRules

Seeds: TypeAlias = int | Sequence[int | None] | Array | None


class ShapesVectorEnv(AgainstOpponents, VectorEnv[Array, Array, Array]):
    """What `gymnasium.make_vec("shapes_env:Shapes-v0")` builds: many games of `ShapesEnv`, in compiled code.

    It takes the arguments of `ShapesEnv`, but does not render as `"human"`. Each call returns new arrays.

    Args:
        autoreset_mode: `"NextStep"`, `"SameStep"` or `"Disabled"`, as in Gymnasium.
        max_episode_steps: Truncates a game after this many of the learner's steps.

    Attributes:
        single_observation_space: `(rules.observation_size,)` float32 counts, the learner's hand first.
        single_action_space: `Discrete(rules.num_actions)`.
        observation_space: The same for all games together.
        action_space: Likewise.
        num_envs: How many games there are.
        autoreset_mode: As an `AutoresetMode`.
        metadata: The render modes, and their frame rate.
    """

    def __init__(
        self,
        num_envs: int = 1,
        opponent: Opponents = "trader",
        seat: int | None = None,
        num_players: int | None = None,
        max_cycles: int | None = MAX_CYCLES,
        illegal_action: str = "roll",
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        *,
        max_episode_steps: int | None = None,
        rules: GivenRules | None = None,
        observe_rules: bool = False,
        **rule_options: Any,
    ) -> None:
        game = {"num_players": num_players, "rules": rules, "observe_rules": observe_rules, **rule_options}
        learners = ChosenOpponents(num_envs, opponent, seat, max_cycles, illegal_action, max_episode_steps, **game)
        self._host(learners, render_mode)
        sub_envs, self.num_envs = self._sub_envs, learners.games.count
        self.autoreset_mode = _read_autoreset_mode(autoreset_mode)
        self.metadata = {"autoreset_mode": self.autoreset_mode, **sub_envs.metadata}
        self.single_observation_space, self.single_action_space = sub_envs.observation_space, sub_envs.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._ended: Array = np.zeros(0, np.int64)
        """The games that have given their result, and are yet to restart."""

    def reset(self, *, seed: Seeds = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        """Restart all games, or some. The info has the arrays `action_mask`, `seat` and `illegal_action`.

        Args:
            seed: One seed for the whole batch, or a list with a seed or `None` for each game.
            options: `reset_mask` is `(num_envs,)` bools that choose the games. `hands`, `to_move` and `dice` are as in
                `env.reset`, with one value for all games or one for each.
        """
        learners = self._learners
        mask, options = _split_reset_mask(options, self.num_envs)
        start = learners.read_start(options)
        if mask is None or (mask.all() and not learners.started):
            games = learners.games.all
            self._seed_all(seed)
        else:
            learners.check_started()
            games = np.flatnonzero(mask)
            self._seed_some(games, self._one_seed_each(seed))
        self._ended = np.setdiff1d(self._ended, games)
        learners.restart(games, start)
        learners.play()
        return learners.observations, self._info(np.zeros(self.num_envs, np.bool_), mask)

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        """Play the learners' `(num_envs,)` actions, and then the opponents' moves. Rewards are float32."""
        learners = self._learners
        if self.autoreset_mode == AutoresetMode.DISABLED and len(self._ended) > 0:
            raise InputError(
                f"Game {self._ended[0]} has ended, and autoreset is disabled: "
                "call reset(options={'reset_mask': terminated | truncated})."
            )
        rewards, terminated, truncated, illegal = learners.step(actions, self._ended)
        over = terminated | truncated
        ended = np.flatnonzero(over)
        final: dict[str, Any] = {}
        if self.autoreset_mode != AutoresetMode.SAME_STEP:
            self._ended = ended
        elif len(ended) > 0:
            last_views = np.full(self.num_envs, None, object)
            last_views[ended] = np.fromiter(learners.observations[ended], object, len(ended))
            final = {"final_obs": last_views, "final_info": self._info(illegal.copy(), over)}
            final |= {"_final_obs": over, "_final_info": over.copy()}
            learners.deal(ended)
            learners.play()
        return learners.observations, rewards, terminated, truncated, self._info(illegal) | final

    def render(self) -> Any:
        """A tuple with one frame for each game."""
        return None if self.render_mode is None else self.call("render")

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Each game's result of a method, such as `"action_masks"`, or its value of an attribute."""
        return tuple(self._sub_envs.call(name, range(self.num_envs), *args, **kwargs))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Each game's value of an attribute, such as `"seat"` or `"opponent"`."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set `"opponent"`, or an attribute of your own. The other settings are fixed.

        A list or tuple has one value for each game. Anything else is for all.
        """
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        if len(values) != self.num_envs:
            raise InputError(f"A list has one value for each of the {self.num_envs} games, not {len(values)} values.")
        self._sub_envs.set(name, range(self.num_envs), values)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = super().__deepcopy__(memo)
        for game, rng in self._learners.runner.own_rngs.items():  # of a list of seeds
            twin._learners.runner.seed_game(game, rng.spawn(1)[0])
        return twin

    def _action_spaces(self) -> Iterable[spaces.Space[Any]]:
        return self.action_space, self.single_action_space

    def _seed_all(self, seed: Seeds) -> None:
        runner = self._learners.runner
        own_seeds = None
        if isinstance(seed, Sequence | np.ndarray):
            seed, own_seeds = None, self._one_seed_each(seed)
        self._seed_for_reset(seed)
        if seed is not None:
            runner.own_rngs.clear()
        runner.seed(self.np_random)
        if own_seeds is not None:
            self._seed_some(self._learners.games.all, own_seeds)

    def _seed_some(self, games: Array, seeds: Sequence[int | None]) -> None:
        for game in games.tolist():
            if seeds[game] is not None:
                self._learners.runner.seed_game(game, np.random.default_rng(seeds[game]))

    def _one_seed_each(self, seed: Seeds) -> Sequence[int | None]:
        if not isinstance(seed, Sequence | np.ndarray):
            first = check_seed(seed)
            return [None] * self.num_envs if first is None else range(first, first + self.num_envs)
        if np.ndim(np.asarray(seed, object)) != 1 or len(seed) != self.num_envs:
            raise InputError(f"Give one seed, or a list with one for each of the {self.num_envs} games: {seed!r:.80}")
        return [check_seed(each) for each in seed]

    def _info(self, illegal: Array, present: Array | None = None) -> dict[str, Any]:
        info = {
            "action_mask": self.action_masks(),
            "illegal_action": illegal,
            "seat": self._learners.seats.copy(),
            **self._learners.extra_info(),
        }
        # Gymnasium pairs each key with one that says which environments have it.
        present = np.ones(self.num_envs, np.bool_) if present is None else present
        return info | {f"_{key}": present.copy() for key in info}


def _read_autoreset_mode(given: AutoresetMode | str) -> AutoresetMode:
    for mode in AutoresetMode:
        if given in (mode, mode.value, mode.name):
            return mode
    raise InputError(f"autoreset_mode must be NEXT_STEP, SAME_STEP or DISABLED, not {given!r}.")


def _split_reset_mask(options: dict[str, Any] | None, count: int) -> tuple[Array | None, dict[str, Any] | None]:
    """The mask, and the other options. The caller's dict stays whole, since wrappers read the mask afterwards."""
    if not isinstance(options, Mapping) or "reset_mask" not in options:
        return None, options
    others = dict(options)
    mask = others.pop("reset_mask")
    if not isinstance(mask, np.ndarray) or mask.shape != (count,) or mask.dtype != np.bool_ or not mask.any():
        raise InputError(f"reset_mask must be a NumPy array of {count} bools, at least one of them true: {mask!r:.80}")
    return mask, others
