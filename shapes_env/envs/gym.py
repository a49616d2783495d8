"""The Gymnasium environment: one seat learns, and the others play inside `step()`."""

from collections.abc import Iterable
from typing import Any

import gymnasium
from gymnasium import spaces

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.engine.runner import policy_under
from shapes_env.envs.environment import FIXED, fixed_setting
from shapes_env.envs.one_game import OneGame
from shapes_env.envs.opponents import Opponents, seat_opponents
from shapes_env.game import encoding
from shapes_env.game.arguments import MAX_CYCLES, NO_GAME, RENDER_FPS, RENDER_MODES, check_seat
from shapes_env.game.mixture import drawn
from shapes_env.game.policies import ask, draw
from shapes_env.game.rule_list import GivenRules
from shapes_env.rendering.notebook import table_png
from shapes_env.rendering.text import seat_names


class ShapesEnv(OneGame, gymnasium.Env[Array, Any]):
    """What `gymnasium.make("shapes_env:Shapes-v0")` builds: you play one seat, and opponents play the others.

    A win gives a reward of 1, and a loss `-1 / (players - 1)`. All earlier rewards are 0.

    Args:
        opponent: An agent's name or path, a policy, a `Mixture`, or a list of one for each other seat in order.
        seat: The learner's seat, from 0. By default it is drawn for each game.
        num_players: 2 to 6. By default that of the opponent's file, or 2.
        max_cycles: Rounds until a game is truncated, with reward 0. The default is 500, as are `None` and -1.
        illegal_action: What an action that the mask forbids does: `"raise"`, `"roll"` or `"lose"`.
        render_mode: `"ansi"` for text, `"rgb_array"` for a picture, or `"human"` to print the text at each move.
        rules: A list of `Rules` for one table, in place of the rule options. Each game draws one.
        observe_rules: Whether each observation ends with 13 numbers that state its game's rules.
        **rule_options: Any field of `Rules`, such as `goal=3`. The opponent's file supplies those left out.

    Attributes:
        observation_space: `(rules.observation_size,)` float32: plain counts from 0 to 255, the learner's hand first.
        action_space: `Discrete(rules.num_actions)`.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(
        self,
        opponent: Opponents = "trader",
        seat: int | None = None,
        num_players: int | None = None,
        max_cycles: int | None = MAX_CYCLES,
        illegal_action: str = "roll",
        render_mode: str | None = None,
        *,
        rules: GivenRules | None = None,
        observe_rules: bool = False,
        **rule_options: Any,
    ) -> None:
        listed, self._lineup = seat_opponents(opponent, rules, observe_rules, num_players=num_players, **rule_options)
        super().__init__(listed, max_cycles, illegal_action, render_mode)
        self._opponent, self._next_lineup = opponent, self._lineup
        self.observation_space = encoding.observation_space(listed, self.game.illegal_action)
        self.action_space = spaces.Discrete(self.rules.num_actions)
        self._fixed_seat = check_seat(self.rules, seat)
        self._seat = self._fixed_seat or 0
        self._in_progress = False

    @property
    def seat(self) -> int:
        """Where the learner sits in the current game."""
        return self._seat

    @seat.setter
    def seat(self, seat: int) -> None:
        raise fixed_setting("seat")

    @property
    def opponent(self) -> Opponents:
        """As it was given. A new one plays from the next reset on."""
        return self._opponent

    @opponent.setter
    def opponent(self, opponent: Opponents) -> None:
        _, self._next_lineup = seat_opponents(opponent, self.listed.each)
        self._opponent = opponent

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        """Start a new game, and play the opponents' moves up to the learner's first turn.

        `seed` decides the dice, the seat and the opponents' draws, and `options` are those of `env.reset`. The info has
        `action_mask`, `seat` and `illegal_action`.
        """
        self._start(seed, options)
        if self._fixed_seat is None:
            self._seat = int(self.np_random.integers(self.rules.num_players))
        self._lineup = [policy_under(drawn(each, self.np_random), self._chosen) for each in self._next_lineup]
        self._play_opponents()
        self._in_progress = True
        return self._seen_from(self._seat), self._info(illegal=False)

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Play the learner's action, and then the opponents' moves up to the learner's next turn."""
        if not self._in_progress:
            raise InputError(NO_GAME)
        game, illegal = self.game, False
        if game.over:
            # It ended before the learner's first turn. Dealing again would bias the score.
            game.check_in_space(action)
        else:
            illegal = game.step(action)
            self._show()
            self._in_progress = False  # an opponent that raises leaves the game on its own turn
            self._play_opponents()
        self._in_progress = not game.over
        seat = self._seat
        return self._seen_from(seat), game.rewards[seat], game.terminated, game.truncated, self._info(illegal)

    def action_masks(self) -> Array:
        """`(rules.num_actions,)` int8, with 1 for each legal action. `MaskablePPO` looks for this name."""
        return encoding.action_mask(self.rules, self.game.position, self._seat)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        if name in FIXED - {"max_cycles"}:  # a wrapper would keep `goal` for itself, to no effect
            raise fixed_setting(name)
        return super().set_wrapper_attr(name, value, force=force)

    def _play_opponents(self) -> None:
        game, rules = self.game, self.rules
        while not game.over and (mover := game.position.to_move) != self._seat:
            policy = self._lineup[(mover - self._seat) % rules.num_players - 1]
            observations = encoding.observe(rules, game.position, mover)[None]
            masks = encoding.action_mask(rules, game.position, mover)[None]
            game.step(int(draw(ask(policy, rules, observations, masks), self.np_random)[0]))
            self._show()

    def _repr_png_(self) -> bytes:
        names = seat_names(self.rules)
        names[self._seat] += " (learner)"
        return table_png(self.rules, self.game.position, self.game.last_move, names)

    def _action_spaces(self) -> Iterable[spaces.Space[Any]]:
        return [self.action_space]

    def _opponents(self) -> Iterable[object]:
        return self._opponent, *self._lineup, *self._next_lineup

    def _info(self, illegal: bool) -> dict[str, Any]:
        info = {"action_mask": self.action_masks(), "illegal_action": illegal, "seat": self._seat}
        return info | {"rules_index": self._chosen} if self.listed.is_several else info
