"""The PettingZoo AEC environment."""

from typing import Any

from pettingzoo import AECEnv

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.envs.one_game import EverySeat
from shapes_env.game.arguments import MAX_CYCLES, NO_GAME
from shapes_env.game.rule_list import GivenRules, RuleList


class ShapesAECEnv(EverySeat, AECEnv[str, dict[str, Array], int | None]):  # type: ignore[misc]
    """Shapes in PettingZoo's AEC API: you play every seat, one decision a step.

    The winner's reward is 1, and each other player's is `-1 / (players - 1)`. All earlier rewards are 0.
    The environment checks its own input, so it needs no wrappers.

    Args:
        num_players: 2 to 6. The default is 2.
        max_cycles: Rounds until a game is truncated, with reward 0. The default is 500, as are `None` and -1.
        illegal_action: What an action that the mask forbids does. `"raise"` raises `InputError`, `"roll"` plays the
            first legal action, and `"lose"` ends the game with a reward of -1 for the offender.
        render_mode: `"ansi"` for text, `"rgb_array"` for a picture, or `"human"` to print the text at each step.
        rules: A list of `Rules` for one table, in place of the rule options. Each game draws one.
        observe_rules: Whether each observation ends with 13 numbers that state its game's rules.
        **rule_options: Any field of `Rules`, such as `goal=3`.

    Attributes:
        agents: Those that have not left the game.
        agent_selection: The agent to move.
        rewards: By agent, the reward of the last step.
        terminations: By agent, whether someone has won.
        truncations: By agent, whether `max_cycles` ended the game.
        infos: By agent, `illegal_action`: whether the mask forbade its last action.
    """

    def __init__(
        self,
        num_players: int | None = None,
        max_cycles: int | None = MAX_CYCLES,
        illegal_action: str = "raise",
        render_mode: str | None = None,
        *,
        rules: GivenRules | None = None,
        observe_rules: bool = False,
        **rule_options: Any,
    ) -> None:
        listed = RuleList.read(rules, observe_rules, {"num_players": num_players, **rule_options})
        super().__init__(listed, max_cycles, illegal_action, render_mode)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start a new game.

        Args:
            seed: Decides the dice. Without it, a seeded environment continues its stream.
            options: Where the game starts. `hands` has a hand for each seat, `to_move` is the seat that starts, and
                `dice` are numbers to use for the first dice thrown.
        """
        self._start(seed, options)
        agents = self.agents
        self.agent_selection = agents[self.game.position.to_move]
        self.rewards = dict.fromkeys(agents, 0.0)
        self._cumulative_rewards = self.rewards.copy()
        self.terminations = dict.fromkeys(agents, False)
        self.truncations = self.terminations.copy()
        self.infos = {agent: {"illegal_action": False} for agent in agents}

    def step(self, action: int | None) -> None:
        """Play the move of `agent_selection`. Once the game has ended, pass `None`.

        0 rolls. 1, 2 and 3 exchange circles, triangles and squares. `3 + k` gives the waiting card `k` seats on.
        """
        if not self.agents:
            raise InputError(NO_GAME)
        game, agent = self.game, self.agent_selection
        if game.over:
            # PettingZoo removes the agent from these in place, and the caller may have kept them.
            self.rewards, self.infos = self.rewards.copy(), self.infos.copy()
            self.terminations, self.truncations = self.terminations.copy(), self.truncations.copy()
            self._was_dead_step(action)
            return
        illegal = game.step(action)
        if illegal != self.infos[agent].get("illegal_action"):
            self.infos = self.infos | {agent: {"illegal_action": illegal}}
        self.agent_selection = self.agents[game.position.to_move]
        if game.over:
            self.rewards = dict(zip(self.agents, game.rewards, strict=True))
            self._cumulative_rewards = self.rewards.copy()
            self.terminations = dict.fromkeys(self.agents, game.terminated)
            self.truncations = dict.fromkeys(self.agents, game.truncated)
        self._show()
