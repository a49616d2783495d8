"""What the vector environments for Gymnasium, Stable-Baselines3 and TorchRL share."""

from collections.abc import Iterable

import numpy as np

from shapes_env.envs.environment import Environment
from shapes_env.envs.learner_seat import LearnerSeat
from shapes_env.envs.opponents import ChosenOpponents
from shapes_env.envs.sub_envs import SubEnvs


class ManyGames(Environment):
    """An environment around a `LearnerSeat`.

    Attributes:
        render_mode: As given.
    """

    def _host(self, learners: LearnerSeat, render_mode: str | None) -> None:
        self._learners, self.rules = learners, learners.rules
        self._sub_envs = SubEnvs(self, learners, render_mode)

    def _draw_from(self, rng: np.random.Generator) -> None:
        runner = self._learners.runner
        runner.own_rngs.clear()
        runner.seed(rng.spawn(1)[0])  # `rng` itself stays where it is, so a reset starts from it as from its seed
        runner.rng = rng

    def _forget_preset_dice(self) -> None:
        self._learners.games.set_up(self._learners.games.all, None)

    def _opponents(self) -> Iterable[object]:
        learners = self._learners
        return *learners.runner.policies, *(learners.opponents if isinstance(learners, ChosenOpponents) else ())
