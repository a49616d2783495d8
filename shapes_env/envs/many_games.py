"""What the vector environments for Gymnasium, Stable-Baselines3 and TorchRL share."""

from collections.abc import Iterable

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.envs.environment import Environment
from shapes_env.envs.learner_seat import LearnerSeat
from shapes_env.envs.opponents import ChosenOpponents, Opponents
from shapes_env.envs.sub_envs import SubEnvs
from shapes_env.rule_options import Rules


class ManyGames(Environment):
    """An environment around a `LearnerSeat`.

    Attributes:
        rules: The `Rules` of the games, or a tuple if several were given. `get_attr("rules")` has each game's.
        render_mode: As given.
    """

    rules: Rules | tuple[Rules, ...]

    def _host(self, learners: LearnerSeat, render_mode: str | None) -> None:
        listed = learners.games.listed
        self._learners, self.rules = learners, listed.each if listed.is_several else listed.first
        self._sub_envs = SubEnvs(self, learners, render_mode)
        self.render_mode = self._sub_envs.render_mode

    def action_masks(self) -> Array:
        """The learners' legal actions, `(num_envs, actions)`."""
        self._learners.check_started()
        return self._learners.masks.copy()

    def _draw_from(self, rng: np.random.Generator) -> None:
        runner = self._learners.runner
        runner.own_rngs.clear()
        runner.seed(rng.spawn(1)[0])  # `rng` itself stays where it is, so a reset starts from it as from its seed
        runner.rng = rng

    def _forget_preset_dice(self) -> None:
        self._learners.games.set_up(self._learners.games.all, None)

    def _opponents(self) -> Iterable[object]:
        return self._learners.runner.policies


class AgainstOpponents(ManyGames):
    _learners: ChosenOpponents

    @property
    def opponent(self) -> Opponents:
        """The first game's. Setting it changes every game's, from its next game on."""
        return self._learners.opponents[0]

    @opponent.setter
    def opponent(self, opponent: Opponents) -> None:
        self._learners.set_opponent(opponent)

    def _opponents(self) -> Iterable[object]:
        return *super()._opponents(), *self._learners.opponents
