"""The PettingZoo AEC environment."""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.game import encoding
from shapes_env.game.arguments import (
    MAX_CYCLES,
    RENDER_FPS,
    RENDER_MODES,
    Seeding,
    check_max_cycles,
    check_render_mode,
    read_start,
)
from shapes_env.game.messages import player_name
from shapes_env.game.state import Game
from shapes_env.rendering import render
from shapes_env.rendering.notebook import table_png
from shapes_env.rule_options import Rules

NO_GAME = "No game is in progress: call reset()."


class ShapesAECEnv(AECEnv[str, dict[str, Array], int | None]):  # type: ignore[misc]
    """Shapes in PettingZoo's AEC API: you play every seat, one decision a step.

    The winner's reward is 1, and each other player's is `-1 / (players - 1)`. All earlier rewards are 0.
    The environment checks its own input, so it needs no wrappers.

    Args:
        num_players: 2 to 6.
        max_cycles: Rounds until a game is truncated, with reward 0. The default is 500, as are `None` and -1.
        illegal_action: What an action that the mask forbids does. `"raise"` raises `InputError`, `"roll"` plays the
            first legal action, and `"lose"` ends the game with a reward of -1 for the offender.
        render_mode: `"ansi"` for text, `"rgb_array"` for a picture, or `"human"` to print the text at each step.
        **rule_options: Any field of `Rules`, such as `goal=3`.

    Attributes:
        rules: The `Rules` of the game.
        possible_agents: `player_0`, `player_1` and so on, by seat.
        agents: Those that have not left the game.
        agent_selection: The agent to move.
        observation_spaces: By agent, a `Dict` of `observation` and `action_mask`.
        action_spaces: By agent, `Discrete(rules.num_actions)`.
        state_space: The space of `state()`.
        render_mode: As given.
        metadata: The render modes, and their frame rate.
        rewards: By agent, the reward of the last step.
        terminations: By agent, whether someone has won.
        truncations: By agent, whether `max_cycles` ended the game.
        infos: By agent, `illegal_action`: whether the mask forbade its last action.
    """

    metadata = {  # noqa: RUF012
        "name": "shapes_v0",
        "render_modes": RENDER_MODES,
        "render_fps": RENDER_FPS,
        "is_parallelizable": False,
    }

    def __init__(
        self,
        num_players: int = 2,
        max_cycles: int | None = MAX_CYCLES,
        illegal_action: str = "raise",
        render_mode: str | None = None,
        **rule_options: Any,
    ) -> None:
        super().__init__()
        self.rules = rules = Rules.of(num_players=num_players, **rule_options)
        self.game = Game(rules, max_cycles, illegal_action)
        self._seeding = Seeding()
        self.render_mode = check_render_mode(render_mode)
        self.possible_agents = [player_name(seat) for seat in range(rules.num_players)]
        self.agents: list[str] = []
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self.action_spaces = {agent: spaces.Discrete(rules.num_actions) for agent in self._seats}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=encoding.observation_space(rules),
                action_mask=spaces.Box(0, 1, (rules.num_actions,), np.int8),
            )
            for agent in self._seats
        }
        high = np.append(encoding.observation_space(rules).high, np.ones(rules.num_players, np.float32))
        self.state_space = spaces.Box(np.zeros_like(high), high)

    @property
    def np_random(self) -> np.random.Generator:
        """The generator of the dice. Setting it counts as seeding."""
        return self.game.rng

    @np_random.setter
    def np_random(self, rng: np.random.Generator) -> None:
        self.game.rng, self._seeding.given = rng, True

    @property
    def max_cycles(self) -> int:
        """The number of rounds after which a game is truncated, the one in progress included."""
        return self.game.max_cycles

    @max_cycles.setter
    def max_cycles(self, max_cycles: int | None) -> None:
        self.game.max_cycles = check_max_cycles(max_cycles)

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        """A `Dict` of `observation` and `action_mask`."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """`Discrete(rules.num_actions)`."""
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start a new game.

        Args:
            seed: Decides the dice. Without it, a seeded environment continues its stream.
            options: Where the game starts. `hands` has a hand for each seat, `to_move` is the seat that starts, and
                `dice` are numbers to use for the first dice thrown.
        """
        start = read_start(self.rules, options)
        seed = self._seeding.for_reset(seed)
        self.game.reset(self.game.rng if seed is None else np.random.default_rng(seed), start)
        self.agents = agents = self.possible_agents.copy()
        self.agent_selection = agents[self.game.position.to_move]
        self.rewards = dict.fromkeys(agents, 0.0)
        self._cumulative_rewards = self.rewards.copy()
        self.terminations = dict.fromkeys(agents, False)
        self.truncations = self.terminations.copy()
        self.infos = {agent: {"illegal_action": False} for agent in agents}
        if self.render_mode == "human":
            self.render()

    def observe(self, agent: str) -> dict[str, Array]:
        """What a player sees.

        `observation` is `(rules.observation_size,)` float32: the player's circles, triangles, squares and octagons as
        plain counts up to 255, then each other hand in playing order, then, where gifts are chosen, 3 flags for the
        card to be given. `action_mask` is `(rules.num_actions,)` int8, with 1 for legal.
        """
        rules, position, seat = self.rules, self.game.position, self._seats[agent]
        return {
            "observation": encoding.observe(rules, position, seat),
            "action_mask": encoding.action_mask(rules, position, seat),
        }

    def state(self) -> Array:
        """`(rules.observation_size + players,)` float32: the observation from seat 0, then the mover one-hot."""
        mover = np.arange(self.rules.num_players) == self.game.position.to_move
        return np.append(encoding.observe(self.rules, self.game.position, 0), mover)

    def step(self, action: int | None) -> None:
        """Play the move of `agent_selection`. Once the game has ended, pass `None`.

        0 rolls. 1, 2 and 3 exchange circles, triangles and squares. `3 + k` gives the waiting card `k` seats on.
        """
        if not self.agents:
            raise InputError(NO_GAME)
        game, agent = self.game, self.agent_selection
        if game.over:
            self._was_dead_step(action)
            return
        illegal = game.step(action)
        if illegal != self.infos[agent].get("illegal_action"):
            self.infos[agent] = {"illegal_action": illegal}
        self.agent_selection = self.agents[game.position.to_move]
        if game.over:
            self.rewards = dict(zip(self.agents, game.rewards, strict=True))
            self._cumulative_rewards = self.rewards.copy()
            self.terminations = dict.fromkeys(self.agents, game.terminated)
            self.truncations = dict.fromkeys(self.agents, game.truncated)
        if self.render_mode == "human":
            self.render()

    def _repr_png_(self) -> bytes:
        return table_png(self.rules, self.game.position, self.game.last_move)

    def render(self) -> str | Array | None:
        """The table as text, or as `(height, width, 3)` uint8. In the mode `"human"` it is printed."""
        return render(self.game, self.render_mode)

    def close(self) -> None:
        """There is no window or file to release."""
