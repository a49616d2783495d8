"""The settings of a training run. The defaults are the tuned values, and a preset states only what it changes."""

import math
from functools import lru_cache
from itertools import pairwise
from types import GenericAlias
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, create_model, field_validator, model_validator

from shapes_env.base.errors import InputError, check_version
from shapes_env.base.schema import AnyCase, ConflictError, Count, Number, OneOrMore, Section, Switch
from shapes_env.game.arguments import MAX_CYCLES
from shapes_env.game.mix import DRAWABLE, GameMix, read_values
from shapes_env.rule_options import MAX_PLAYERS, OPTIONS, STANDARD, Rules

FORMAT_VERSION = 2

SELF, PAST = "self", "past"

MAX_WEIGHTS = 5_000_000
"""In the hidden layers of the actor and the critic together."""
MAX_ROLLOUT = 2**23
MAX_PAUSED_GAMES = 2**22
"""In all the leagues of a run that mixes games."""
GAMES_AT_ONCE = 4
HOUSE_GAMES_AT_ONCE = 32
_SMALLEST_LEAGUE = 128
"""Fewer games than this spend their time on Python's overhead, so a small rollout mixes fewer house rules."""
HOUSE_LEAGUES = 256
"""A mix of house rules has too many games for a league each, so this many leagues take turns at them."""
MAX_REPLAY = 2**23
MAX_POOL_WEIGHTS = 200_000_000
MAX_COEFFICIENT = 1e30
"""Updates are in float32, which ends at 3e38."""

_MAKE_A_RUN_GENERAL = ("network.general", "network.reads_rules", *(f"game.{name}" for name in OPTIONS))


def _fits_float32(value: float) -> float:
    if value > MAX_COEFFICIENT:
        raise InputError(f"must be at most {MAX_COEFFICIENT:g}, not {value:g}")
    return value


Coefficient = Annotated[Number, AfterValidator(_fits_float32)]
Fraction = Annotated[Number, Field(ge=0, le=1)]
Steps = Annotated[Count, Field(ge=1, le=10**15)]
Weight = Annotated[Number, Field(ge=0, le=1e9)]
Start = Literal["opening", "exploring", "wide", "late"]
Optimizer = Annotated[Literal["soap", "adam"], AnyCase]
Widths = Annotated[tuple[Annotated[Count, Field(ge=1, le=4096)], ...], OneOrMore, Field(max_length=8)]


def _rule_field(name: str) -> tuple[Any, Any]:
    def read(written: Any) -> Any:
        try:
            values = read_values(name, written)
        except InputError as error:  # the schema puts the key in front
            raise InputError(str(error).removeprefix(name).lstrip(": ")) from None
        return values if len(set(values)) > 1 else values[0]

    kind, default = Rules.__annotations__[name], getattr(STANDARD, name)
    if name in DRAWABLE:
        kind |= Literal["random"]
    kind |= GenericAlias(tuple, (kind, ...))
    return Annotated[kind, BeforeValidator(read)], Field(default=default, description=OPTIONS[name].label)


if TYPE_CHECKING:

    class _RuleOptions(Section):
        def __getattr__(self, option: str) -> Any: ...

else:
    _RuleOptions = create_model("RuleOptions", __base__=Section, **{name: _rule_field(name) for name in OPTIONS})


class GameConfig(_RuleOptions):
    """A key for each rule option, and one more. To mix games, any may be a list, and two may be `random`."""

    max_cycles: Count = Field(default=MAX_CYCLES, ge=1, le=1_000_000)
    """Rounds before a game is truncated."""

    @property
    def rules(self) -> Rules:
        """The game, or the main one of a mix: from each list the standard value if it is there, else the first."""
        return self.mix.main

    @property
    def mix(self) -> GameMix:
        """All the games that the run plays."""
        return _mix_of(*(getattr(self, name) for name in OPTIONS))

    @property
    def match_options(self) -> dict[str, Any]:
        """For `evaluate`."""
        return self.rules.as_dict() | {"max_cycles": self.match_cycles}

    @property
    def match_cycles(self) -> int:
        """The limit in a run's matches. In place of the default, they take the one that suits the rules."""
        from shapes_env.engine.playouts import max_cycles_for  # numba loads only when needed

        return max_cycles_for(self.rules) if self.max_cycles == MAX_CYCLES else self.max_cycles

    @property
    def is_mixed(self) -> bool:
        """Whether the run plays more than one game."""
        return bool(self.mix.house_rules) or any(len(values) > 1 for values in self.mix.lists().values())


@lru_cache(maxsize=64)  # a run asks at every update
def _mix_of(*settings: Any) -> GameMix:
    return GameMix.over(**{name: read_values(name, each) for name, each in zip(OPTIONS, settings, strict=True)})


class LeagueConfig(Section):
    # One critic serves every game, so a weak opponent blurs its values. Hence the small shares, and a recent past.
    opponents: dict[str, Weight] = Field(
        default={SELF: 0.93, PAST: 0.05, "trader": 0.01, "heuristic": 0.01}, max_length=100
    )
    """Weights by opponent: `self`, `past`, or any agent. Each other seat of each game is drawn by them."""
    pool_size: Count = Field(default=1, ge=1, le=256)
    """How many past selves are kept. The oldest makes room."""
    snapshot_every: Steps = 25_000
    """Steps between additions to the pool."""
    sample: Switch = True
    """Whether `self` and `past` sample their actions, or play the most likely."""
    # Results reach the critic sooner from games that begin near their end.
    starts: dict[Annotated[Start, AnyCase], Weight] = Field(
        default={"opening": 0.3, "exploring": 0.7, "wide": 0.0, "late": 0.0}
    )
    """Weights by the kind of position that a game begins from: `opening`, `exploring`, `wide` or `late`."""

    @field_validator("opponents")
    @classmethod
    def _has_an_opponent(cls, weights: dict[str, float]) -> dict[str, float]:
        if not any(weights.values()):
            raise InputError("needs an opponent with a weight above 0")
        return weights

    @field_validator("starts")
    @classmethod
    def _has_a_start(cls, weights: dict[str, float]) -> dict[str, float]:
        if not any(weights.values()):
            raise InputError("needs a kind of start with a weight above 0")
        return {kind: weights.get(kind, 0.0) for kind in get_args(Start)}


class FeaturesConfig(Section):
    steps: Switch = True
    """Whether each count has a thermometer encoding: at least 1, at least 2, and so on."""
    circles: Count = Field(default=12, ge=1, le=100)
    """The length of the thermometer code for circles."""
    triangles: Count = Field(default=12, ge=1, le=100)
    """The length of the thermometer code for triangles."""
    progress: Switch = True
    """Whether a hand's squares and triangles are also counted together, in triangles."""


class NetworkConfig(Section):
    actor: Widths = (32, 32)
    """The widths of the actor's hidden layers. With `[]` it is linear in the features."""
    critic: Widths = (64, 64)
    """The widths of the critic's hidden layers."""
    activation: Annotated[Literal["silu", "relu", "tanh"], AnyCase] = "silu"
    """`silu`, `relu` or `tanh`."""
    general: Switch = False
    """Whether the network plays any table size, goal and gift rule. Its widths are then for each seat.

    A run that mixes games has such a network in any case.
    """
    reads_rules: Switch | None = None
    """Whether a general network sees the house rules. Empty means where the run mixes them."""
    features: FeaturesConfig = Field(default_factory=FeaturesConfig)

    @property
    def weights(self) -> int:
        """About how many there are, taking 200 features."""
        return sum(a * b for widths in (self.actor, self.critic) for a, b in pairwise((200, *widths)))

    @model_validator(mode="after")
    def _is_within_limits(self) -> Self:
        if self.weights > MAX_WEIGHTS:
            raise InputError(f"has about {self.weights:,} weights, and the limit is {MAX_WEIGHTS:,}")
        return self


class Schedule(Section):
    """A value that moves from `start` to `end` over `schedule_steps`. One number stands for both."""

    start: Coefficient = Field(ge=0)
    end: Number = Field(ge=0)
    shape: Annotated[Literal["linear", "geometric"], AnyCase] = "linear"

    @model_validator(mode="before")
    @classmethod
    def _from_one_number(cls, given: Any) -> Any:
        return {"start": given, "end": given} if isinstance(given, str | int | float) else given

    @model_validator(mode="after")
    def _suits_its_shape(self) -> Self:
        if self.shape == "geometric" and 0 in (self.start, self.end):
            raise InputError("a geometric schedule cannot start or end at 0")
        if self.shape == "linear":  # a geometric one may climb until the run diverges, as a range test does
            _fits_float32(self.end)
        return self

    def at(self, done: float) -> float:
        """The value once the share `done` of the schedule has passed. It holds its end after that."""
        if done >= 1:
            return self.end
        if self.shape == "geometric":
            return float(self.start * (self.end / self.start) ** done)
        return self.start + (self.end - self.start) * done


class AlgorithmConfig(Section):
    """What a run needs of each algorithm's section."""

    n_envs: Count = Field(default=1024, ge=1, le=262_144)
    """Games played at once."""
    optimizer: Optimizer = "soap"
    """`soap` or `adam`. Adam wants about a third of the learning rate."""
    learning_rate: Schedule = Field(default_factory=lambda: Schedule(start=1e-2, end=1e-5))
    """The optimiser's step size."""

    @property
    def rollout(self) -> int:
        """Steps between updates, in all games together."""
        raise NotImplementedError


class PPOConfig(AlgorithmConfig):
    n_steps: Count = Field(default=8, ge=1, le=65_536)
    """Decisions in each game between updates."""
    batch_size: Count = Field(default=1024, ge=2, le=262_144)
    """Decisions in a gradient step. It must divide `n_envs * n_steps`."""
    n_epochs: Count = Field(default=2, ge=1, le=100)
    """Passes over each rollout."""
    gamma: Fraction = 1.0
    """The discount."""
    gae_lambda: Fraction = 0.8
    """The lambda of generalised advantage estimation."""
    clip_range: Coefficient = Field(default=0.4, gt=0)
    """PPO's bound on the change in an action's probability."""
    vf_coef: Coefficient = Field(default=100.0, ge=0)
    """The weight of the critic's loss."""
    max_grad_norm: Number = Field(default=0.3, gt=0)
    """Gradients are clipped to this length."""
    normalize_advantage: Switch = True
    """Whether each batch's advantages are scaled to mean 0 and deviation 1."""
    clip_range_vf: Annotated[Coefficient, Field(gt=0)] | None = None
    """A bound on the change in the critic's values. Empty means none."""
    target_kl: Annotated[Number, Field(gt=0)] | None = None
    """An update ends early once the policy has moved 1.5 times this KL divergence. Empty means never."""
    impatience: Fraction = 0.0
    """A further discount of the next position's value, for the actor alone. It makes a certain win better sooner."""
    ent_coef: Schedule = Field(default_factory=lambda: Schedule(start=0.15, end=0.01))
    """The weight of the entropy bonus."""

    @property
    def rollout(self) -> int:
        return self.n_envs * self.n_steps

    @model_validator(mode="after")
    def _has_whole_batches(self) -> Self:
        if self.rollout > MAX_ROLLOUT:
            raise InputError(f"n_envs * n_steps is {self.rollout:,}, and the limit is {MAX_ROLLOUT:,}")
        if self.rollout % self.batch_size:
            raise InputError(f"batch_size ({self.batch_size}) must divide n_envs * n_steps ({self.rollout})")
        return self


class DQNConfig(AlgorithmConfig):
    n_envs: Count = Field(default=512, ge=1, le=262_144)
    """Games played at once."""
    train_freq: Count = Field(default=4, ge=1, le=65_536)
    """Decisions in each game between updates."""
    gradient_steps: Count = Field(default=4, ge=1, le=65_536)
    """Gradient steps in an update."""
    batch_size: Count = Field(default=1024, ge=1, le=262_144)
    """Decisions in a gradient step."""
    buffer_size: Count = Field(default=50_000, ge=1, le=MAX_REPLAY)
    """Decisions in the replay buffer, which a checkpoint holds too."""
    learning_starts: Count = Field(default=0, ge=0, le=10**15)
    """Steps of random play before the first gradient step."""
    target_update_interval: Steps = 2048
    """Steps between copies to the target network."""
    gamma: Fraction = 0.99
    """The discount. The targets' maximum errs upwards at every step, which with 1 can pay for never finishing."""
    max_grad_norm: Number = Field(default=10.0, gt=0)
    """Gradients are clipped to this length."""
    learning_rate: Schedule = Field(default_factory=lambda: Schedule(start=5e-3, end=1e-5))
    """The optimiser's step size."""
    exploration_rate: Schedule = Field(default_factory=lambda: Schedule(start=0.2, end=0.05))
    """The share of decisions that are drawn evenly from the legal actions."""

    @property
    def rollout(self) -> int:
        return self.n_envs * self.train_freq

    @model_validator(mode="after")
    def _is_within_limits(self) -> Self:
        if self.rollout > MAX_ROLLOUT:
            raise InputError(f"n_envs * train_freq is {self.rollout:,}, and the limit is {MAX_ROLLOUT:,}")
        if self.buffer_size < self.n_envs:
            raise InputError(f"buffer_size ({self.buffer_size}) must be at least n_envs ({self.n_envs})")
        if self.target_update_interval < self.n_envs:
            raise InputError(f"target_update_interval must be at least n_envs ({self.n_envs}), which is one step")
        if max(self.exploration_rate.start, self.exploration_rate.end) > 1:
            raise InputError("exploration_rate is a share of decisions, so it must be at most 1")
        return self


class MonitorConfig(Section):
    every: Steps = 200_000
    """Steps between rows of metrics."""
    against: str = "trader"
    """The agent that each row's score is measured against."""
    games: Count = Field(default=10_000, ge=1, le=10_000_000)
    """Games in that match, and in the quick grade."""
    quick_grade: Switch | None = None
    """Whether rows also have the score against `optimal`, for two players. Empty means where solving is quick."""
    exploitability: Switch = False
    """Whether rows also have the exact exploitability. Two players, or three at a small goal."""
    keep_agents: Switch = False
    """Whether the agent of every row is kept, as `agents/steps-N.safetensors`."""
    keep_best: Switch = False
    """Whether the agent of the best row is kept, as `best.safetensors`."""


class Config(Section):
    """Every setting of a training run. `load_config` makes one, and the manual's config reference lists the keys."""

    version: Count = FORMAT_VERSION
    """The version of this format."""
    algorithm: Annotated[str, AnyCase] = "ppo"
    """The name of an algorithm's section. The other such sections are not used."""
    seed: Count = Field(default=0, ge=0, lt=2**63)
    """Decides the first weights, the dice, the seats and every other draw."""
    total_steps: Steps = 1_000_000
    """The learner's decisions, rounded up to whole rollouts."""
    schedule_steps: Steps | None = None
    """Steps until the schedules reach their ends. Empty means `total_steps`."""
    device: Annotated[str, AnyCase] = "cpu"
    """Where the updates run. Opponents and the luck adjustment stay on the CPU."""
    threads: Count = Field(default=1, ge=1, le=256)
    """Torch's threads. The weights depend on this number."""
    start_from: str | None = None
    """An agent file, run folder or `pretrained` whose weights the run begins with. Its game may differ."""
    luck_adjustment: Switch = True
    """Whether the luck of each roll, as the critic sees it, is taken out of the rewards."""
    weight_averaging: Fraction = 0.0
    """The saved agent is a moving average of the weights over about this share of the schedule."""
    checkpoint_seconds: Number = Field(default=15.0, ge=0)
    """The time between checkpoints."""
    report: Switch = True
    """Whether the run ends by writing `report.html`."""
    game: GameConfig = Field(default_factory=GameConfig)
    """The rules, or the mix of games."""
    league: LeagueConfig = Field(default_factory=LeagueConfig)
    """The opponents, and the positions that games start from."""
    network: NetworkConfig = Field(default_factory=NetworkConfig)
    """The features and the layers."""
    ppo: PPOConfig = Field(default_factory=PPOConfig)
    """The settings of PPO."""
    dqn: DQNConfig = Field(default_factory=DQNConfig)
    """The settings of DQN."""
    monitor: MonitorConfig = Field(default_factory=MonitorConfig)
    """What each row of metrics measures, and how often."""

    @property
    def learning(self) -> AlgorithmConfig:
        """The section of the chosen algorithm."""
        section: AlgorithmConfig = getattr(self, self.algorithm)
        return section

    @property
    def has_quick_grade(self) -> bool:
        """Whether the run's rows have the score against `optimal`."""
        if self.monitor.quick_grade is not None:
            return self.monitor.quick_grade
        from shapes_env.solver.solving import solvability  # numba loads only when needed

        return self.game.rules.num_players == 2 and solvability(self.game.rules).is_quick

    @property
    def is_general(self) -> bool:
        """Whether the run trains a general network."""
        return self.network.general or bool(self.network.reads_rules) or self.game.is_mixed

    @property
    def reads_rules(self) -> bool:
        """Whether its network sees the house rules."""
        return bool(self.game.mix.house_rules) if self.network.reads_rules is None else self.network.reads_rules

    @property
    def games_at_once(self) -> int:
        """How many of the mixed games share a rollout, and each of its batches, evenly."""
        most = HOUSE_GAMES_AT_ONCE if self.game.mix.house_rules else GAMES_AT_ONCE
        while most > GAMES_AT_ONCE and self.ppo.n_envs < most * _SMALLEST_LEAGUE:
            most //= 2
        return math.gcd(most, self.ppo.n_envs, self.ppo.batch_size) if self.game.is_mixed else 1

    @model_validator(mode="before")
    @classmethod
    def _is_readable(cls, given: Any) -> Any:
        # Before any key is looked at, since a newer version will have keys that are unknown here.
        if isinstance(given, dict) and "version" in given:
            version = TypeAdapter(Count).validate_python(given["version"])
            check_version("it", version, FORMAT_VERSION)
            if version < FORMAT_VERSION:
                raise InputError(f"it has format version {version}, which `load_config` reads")
        return given

    @field_validator("algorithm")
    @classmethod
    def _has_a_section(cls, name: str) -> str:
        if name not in ALGORITHMS:
            raise InputError(f"must be {' or '.join(map(repr, ALGORITHMS))}, not {name!r:.60}")
        return name

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        players = self.game.rules.num_players
        if self.monitor.quick_grade and players != 2:
            message = "monitor.quick_grade is for two players: set it to false"
            raise ConflictError(message, "monitor.quick_grade", "game.num_players")
        if self.monitor.exploitability and players > 3:
            message = "monitor.exploitability is for two or three players: use `shapes exploit` afterwards"
            raise ConflictError(message, "monitor.exploitability", "game.num_players")
        if self.is_general:
            self._check_general()
        if self.league.pool_size * self.network.weights > MAX_POOL_WEIGHTS:
            message = f"league.pool_size times the network's weights is above {MAX_POOL_WEIGHTS:,}"
            raise ConflictError(message, "league.pool_size", "network")
        return self

    def _check_general(self) -> None:
        cause = "network.general" if self.network.general else "network.reads_rules"
        cause = "a run that mixes games" if self.game.is_mixed else cause
        if self.algorithm != "ppo":
            message = f"{cause} needs the algorithm ppo, not {self.algorithm}"
            raise ConflictError(message, "algorithm", *_MAKE_A_RUN_GENERAL)
        if not (self.network.actor and self.network.critic):
            message = f"{cause} needs a hidden layer in network.actor and in network.critic"
            raise ConflictError(message, "network", *_MAKE_A_RUN_GENERAL)
        if self.network.weights * MAX_PLAYERS**2 > MAX_POOL_WEIGHTS // 4:
            message = f"{cause} has the layers once for each seat, so they must be narrower"
            raise ConflictError(message, "network", *_MAKE_A_RUN_GENERAL)
        games = HOUSE_LEAGUES if self.game.mix.house_rules else len(set(self.game.mix.tables()))
        if games * self.ppo.n_envs // self.games_at_once > MAX_PAUSED_GAMES:
            most = MAX_PAUSED_GAMES * self.games_at_once // games
            message = f"with {games} games of a mix under way, ppo.n_envs must be at most {most:,}"
            raise ConflictError(message, "ppo.n_envs", "ppo.batch_size", *_MAKE_A_RUN_GENERAL)


ALGORITHMS = tuple(name for name, section in Config.sections().items() if issubclass(section, AlgorithmConfig))
