"""The PettingZoo Parallel environment, for libraries that accept no other."""

from typing import Any

from pettingzoo import ParallelEnv

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.envs.one_game import EverySeat
from shapes_env.game.arguments import MAX_CYCLES, NO_GAME
from shapes_env.game.rule_list import GivenRules, RuleList

Observations = dict[str, dict[str, Array]]
Infos = dict[str, dict[str, Any]]


class ShapesParallelEnv(EverySeat, ParallelEnv[str, dict[str, Array], int]):  # type: ignore[misc]
    """Shapes in PettingZoo's Parallel API, with the arguments, observations, actions and rewards of `env`.

    A step is one decision, by the agent whose `info["to_move"]` is true. The other agents' actions are ignored.
    By default an illegal action is played as the first legal one.

    Attributes:
        agents: All of them during a game, and none after it.
    """

    def __init__(
        self,
        num_players: int | None = None,
        max_cycles: int | None = MAX_CYCLES,
        illegal_action: str = "roll",
        render_mode: str | None = None,
        *,
        rules: GivenRules | None = None,
        observe_rules: bool = False,
        **rule_options: Any,
    ) -> None:
        listed = RuleList.read(rules, observe_rules, {"num_players": num_players, **rule_options})
        super().__init__(listed, max_cycles, illegal_action, render_mode)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observations, Infos]:
        """Start a new game, as `env.reset` does. Returns observations and infos, each by agent."""
        self._start(seed, options)
        return self._observations(), self._infos(offender=None)

    def step(
        self, actions: dict[str, int]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Play the mover's entry of `actions`. Each agent's info has `to_move` and `illegal_action`."""
        if not self.agents:
            raise InputError(NO_GAME)
        game, agents = self.game, self.agents
        mover = agents[game.position.to_move]
        if mover not in actions:
            raise InputError(f"{mover} is to move, and has no action in {actions!r}.")
        illegal = game.step(actions[mover])
        self._show()
        if game.over:
            self.agents = []
        return (
            self._observations(),
            dict(zip(agents, game.rewards, strict=True)),
            dict.fromkeys(agents, game.terminated),
            dict.fromkeys(agents, game.truncated),
            self._infos(offender=mover if illegal else None),
        )

    def _observations(self) -> Observations:
        return {agent: self.observe(agent) for agent in self.possible_agents}

    def _infos(self, offender: str | None) -> Infos:
        mover = self.agents[self.game.position.to_move] if self.agents else None
        return {
            agent: {"illegal_action": agent == offender, "to_move": agent == mover} for agent in self.possible_agents
        }
