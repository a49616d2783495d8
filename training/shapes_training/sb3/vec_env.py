"""The one-seat environment as a Stable-Baselines3 `VecEnv`, on the compiled batch."""

from typing import Any

from shapes_env.envs.chosen_opponents import ChosenOpponents
from shapes_env.envs.seat_opponents import Opponents
from shapes_env.game.arguments import MAX_CYCLES
from shapes_training.self_play.vec_env import LearnerSeatVecEnv


class ShapesVecEnv(LearnerSeatVecEnv):
    """Many games of the Gymnasium environment as a Stable-Baselines3 `VecEnv`, in compiled code.

    A win gives a reward of 1, and a loss `-1 / (players - 1)`.

    Args:
        opponent: An agent's name or path, a policy, or a list with one for each other seat in playing order.
        seat: The learner's seat, from 0. By default it is drawn for each game.
        num_players: 2 to 6. By default that of the opponent's file, or 2.
        max_cycles: Rounds until a game is truncated, with reward 0. The default is 500, as are `None` and -1.
        illegal_action: What an action that the mask forbids does: `"raise"`, `"roll"` or `"lose"`.
        seed: Decides the dice, the seats and the opponents' draws.
        render_mode: `"ansi"` for text, or `"rgb_array"` for pictures.
        max_episode_steps: Truncates a game after this many of the learner's steps.
        **rule_options: Any field of `Rules`, such as `goal=3`.

    Attributes:
        rules: The `Rules` of the games.
        num_envs: As given.
        render_mode: As given.
        metadata: Gymnasium's description of the environment.
    """

    def __init__(
        self,
        num_envs: int,
        opponent: Opponents = "trader",
        seat: int | None = None,
        num_players: int | None = None,
        max_cycles: int | None = MAX_CYCLES,
        illegal_action: str = "roll",
        seed: int | None = None,
        *,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **rule_options: Any,
    ) -> None:
        self._chosen = ChosenOpponents(
            num_envs, opponent, seat, num_players, max_cycles, illegal_action, max_episode_steps, **rule_options
        )
        super().__init__(self._chosen, render_mode)
        self.seed(seed)

    @property
    def opponent(self) -> Opponents:
        """The first game's. Setting it changes every game's, from its next game on."""
        return self._chosen.opponents[0]

    @opponent.setter
    def opponent(self, opponent: Opponents) -> None:
        self._chosen.set_opponent(opponent)
