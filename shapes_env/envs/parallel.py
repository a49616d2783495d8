"""The PettingZoo Parallel environment, for libraries that accept no other."""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.envs.aec import NO_GAME, ShapesAECEnv
from shapes_env.game.arguments import MAX_CYCLES

Observations = dict[str, dict[str, Array]]
Infos = dict[str, dict[str, Any]]


class ShapesParallelEnv(ParallelEnv[str, dict[str, Array], int]):  # type: ignore[misc]
    """Shapes in PettingZoo's Parallel API, with the arguments, observations, actions and rewards of `env`.

    A step is one decision, by the agent whose `info["to_move"]` is true. The other agents' actions are ignored.
    By default an illegal action is played as the first legal one.

    Attributes:
        rules: The `Rules` of the game.
        possible_agents: `player_0`, `player_1` and so on, by seat.
        agents: All of them during a game, and none after it.
        observation_spaces: By agent, a `Dict` of `observation` and `action_mask`.
        action_spaces: By agent, `Discrete(rules.num_actions)`.
        state_space: The space of `state()`.
        render_mode: As given.
        metadata: The render modes, and their frame rate.
    """

    metadata = ShapesAECEnv.metadata

    def __init__(
        self,
        num_players: int = 2,
        max_cycles: int | None = MAX_CYCLES,
        illegal_action: str = "roll",
        render_mode: str | None = None,
        **rule_options: Any,
    ) -> None:
        self._turns = turns = ShapesAECEnv(num_players, max_cycles, illegal_action, render_mode, **rule_options)
        self.rules = turns.rules
        self.render_mode = turns.render_mode
        self.possible_agents = turns.possible_agents.copy()
        self.agents: list[str] = []
        self.observation_spaces = turns.observation_spaces
        self.action_spaces = turns.action_spaces
        self.state_space = turns.state_space

    @property
    def np_random(self) -> np.random.Generator:
        """The generator of the dice. Setting it counts as seeding."""
        return self._turns.np_random

    @np_random.setter
    def np_random(self, rng: np.random.Generator) -> None:
        self._turns.np_random = rng

    @property
    def max_cycles(self) -> int:
        """The number of rounds after which a game is truncated, the one in progress included."""
        return self._turns.max_cycles

    @max_cycles.setter
    def max_cycles(self, max_cycles: int | None) -> None:
        self._turns.max_cycles = max_cycles

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        """A `Dict` of `observation` and `action_mask`."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """`Discrete(rules.num_actions)`."""
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observations, Infos]:
        """Start a new game, as `env.reset` does. Returns observations and infos, each by agent."""
        self._turns.reset(seed, options)
        self.agents = self.possible_agents.copy()
        return self._observations(), self._infos(offender=None)

    def step(
        self, actions: dict[str, int]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Play the mover's entry of `actions`. Each agent's info has `to_move` and `illegal_action`."""
        if not self.agents:
            raise InputError(NO_GAME)
        turns = self._turns
        mover = turns.agent_selection
        if mover not in actions:
            raise InputError(f"{mover} is to move, and has no action in {actions!r}.")
        turns.step(actions[mover])
        if turns.game.over:
            self.agents = []
        infos = self._infos(offender=mover if turns.infos[mover]["illegal_action"] else None)
        return self._observations(), {**turns.rewards}, {**turns.terminations}, {**turns.truncations}, infos

    def _observations(self) -> Observations:
        return {agent: self._turns.observe(agent) for agent in self.possible_agents}

    def _repr_png_(self) -> bytes:
        return self._turns._repr_png_()

    def _infos(self, offender: str | None) -> Infos:
        mover = self._turns.agent_selection if self.agents else None
        return {
            agent: {"illegal_action": agent == offender, "to_move": agent == mover} for agent in self.possible_agents
        }

    def state(self) -> Array:
        """`(rules.observation_size + players,)` float32: the observation from seat 0, then the mover one-hot."""
        return self._turns.state()

    def render(self) -> str | Array | None:
        """The table as text, or as `(height, width, 3)` uint8. In the mode `"human"` it is printed."""
        return self._turns.render()
