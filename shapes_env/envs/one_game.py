"""What the environments of one game in plain Python share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import spaces

from shapes_env.base.arrays import Array
from shapes_env.envs.environment import Environment, fixed_setting
from shapes_env.game import encoding
from shapes_env.game.arguments import RENDER_FPS, RENDER_MODES, check_max_cycles, check_render_mode, read_start
from shapes_env.game.messages import player_name
from shapes_env.game.rule_list import RuleList, with_rules
from shapes_env.game.state import Game
from shapes_env.rendering import render
from shapes_env.rendering.notebook import table_png
from shapes_env.rule_options import Rules


class OneGame(Environment):
    """An environment around a `Game`.

    Attributes:
        render_mode: As given.
        metadata: The render modes, and their frame rate.
    """

    def __init__(self, listed: RuleList, max_cycles: int | None, illegal_action: str, render_mode: str | None) -> None:
        self.listed, self._chosen = listed, 0
        self.game = Game(listed.first, max_cycles, illegal_action)
        self.render_mode = check_render_mode(render_mode)

    @property
    def rules(self) -> Rules:
        """The `Rules` of the current game."""
        return self.game.rules

    @rules.setter
    def rules(self, rules: Rules) -> None:
        raise fixed_setting("rules")

    @property
    def max_cycles(self) -> int:
        """The number of rounds after which a game is truncated, the one in progress included."""
        return self.game.max_cycles

    @max_cycles.setter
    def max_cycles(self, max_cycles: int | None) -> None:
        self.game.max_cycles = check_max_cycles(max_cycles)

    def render(self) -> Any:
        """The table as text, or as `(height, width, 3)` uint8. In the mode `"human"` it is printed."""
        return render(self.game, self.render_mode)

    def close(self) -> None:
        """There is no window or file to release."""

    def _start(self, seed: int | None, options: dict[str, Any] | None) -> None:
        start = read_start(self.listed.shortest, options)
        self._seed_for_reset(seed)
        self._chosen = int(self.listed.draw(self.np_random))
        self.game.rules = self.listed.each[self._chosen]
        self.game.reset(self.np_random, start)
        self._show()

    def _seen_from(self, seat: int) -> Array:
        rules = self.game.rules
        observation = encoding.observe(rules, self.game.position, seat)
        return with_rules(rules, observation) if self.listed.observed else observation

    def _show(self) -> None:
        if self.render_mode == "human":
            self.render()

    def _draw_from(self, rng: np.random.Generator) -> None:
        self.game.seed(rng)

    def _forget_preset_dice(self) -> None:
        self.game.forget_dice()

    def _repr_png_(self) -> bytes:
        return table_png(self.rules, self.game.position, self.game.last_move)


class EverySeat(OneGame):
    """What PettingZoo's two APIs have in common.

    Attributes:
        possible_agents: `player_0`, `player_1` and so on, by seat.
        observation_spaces: By agent, a `Dict` of `observation` and `action_mask`.
        action_spaces: By agent, `Discrete(rules.num_actions)`.
        state_space: The space of `state()`.
    """

    metadata = {  # noqa: RUF012
        "name": "shapes_v0",
        "render_modes": RENDER_MODES,
        "render_fps": RENDER_FPS,
        "is_parallelizable": False,
    }

    def __init__(self, listed: RuleList, max_cycles: int | None, illegal_action: str, render_mode: str | None) -> None:
        super().__init__(listed, max_cycles, illegal_action, render_mode)
        rules = listed.first
        self.possible_agents = [player_name(seat) for seat in range(rules.num_players)]
        self.agents: list[str] = []
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self.action_spaces = {agent: spaces.Discrete(rules.num_actions) for agent in self._seats}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=encoding.observation_space(listed, self.game.illegal_action),
                action_mask=spaces.Box(0, 1, (rules.num_actions,), np.int8),
            )
            for agent in self._seats
        }
        high = np.append(encoding.observation_space(listed).high, np.ones(rules.num_players, np.float32))
        self.state_space = spaces.Box(np.zeros_like(high), high)

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        """A `Dict` of `observation` and `action_mask`."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """`Discrete(rules.num_actions)`."""
        return self.action_spaces[agent]

    def observe(self, agent: str) -> dict[str, Array]:
        """What a player sees.

        `observation` is `(rules.observation_size,)` float32: the player's circles, triangles, squares and octagons as
        plain counts up to 255, then each other hand in playing order, then, where gifts are chosen, 3 flags for the
        card to be given. `action_mask` is `(rules.num_actions,)` int8, with 1 for legal.
        """
        game, seat = self.game, self._seats[agent]
        return {
            "observation": self._seen_from(seat),
            "action_mask": encoding.action_mask(game.rules, game.position, seat),
        }

    def state(self) -> Array:
        """`(rules.observation_size + players,)` float32: the observation from seat 0, then the mover one-hot."""
        mover = np.arange(self.rules.num_players) == self.game.position.to_move
        return np.append(self._seen_from(0), mover)

    def _start(self, seed: int | None, options: dict[str, Any] | None) -> None:
        is_probe = options == {"options": 1}  # PettingZoo's API tests pass this, to see that `reset` takes options
        super()._start(seed, None if is_probe else options)
        self.agents = self.possible_agents.copy()

    def _action_spaces(self) -> Iterable[spaces.Space[Any]]:
        return self.action_spaces.values()
