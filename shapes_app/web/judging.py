"""Judges made in the background, so that no request waits for a solution."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from threading import Condition, Lock, Thread

from shapes_agents.value_functions import judge_for
from shapes_env.game.policies import Policy
from shapes_env.records.review import Judge
from shapes_env.rule_options import Rules
from shapes_env.rules import opening
from shapes_env.solver.core.machine import thread_count
from shapes_env.solver.solving import OptimalPolicy, solvability

_PREPARING = "Preparing the win probabilities."
_QUEUED = "Waiting for the solver, which is busy with other rules."
_SOLVING = "Solving the game. A large goal takes a minute or two, the first time only."

_SIZE_RATIO = 4
_JUDGES_KEPT = 4
_IDLE_SECONDS = 10
"""The cache cannot drop a solution that a judge holds. So all but the latest few go, once no page asks for them."""


@dataclass
class JudgeStatus:
    """`judge` and `failure` are both None while the judge is being made."""

    judge: Judge | None = None
    failure: str | None = None
    stage: str = _PREPARING

    @property
    def waiting(self) -> str | None:
        """What the judge is waiting for, as a sentence."""
        return self.stage if self.judge is None and self.failure is None else None

    def obstacle_to(self, policy: Policy | None) -> str | None:
        """Why a policy cannot move yet, or ever. `optimal` would start a solve within the request."""
        if not isinstance(policy, OptimalPolicy):
            return None
        if self.judge is None:
            return self.failure or "optimal is waiting for the game to be solved."
        if self.judge.source == "critic":
            return "This game is too large or too long to solve here, so optimal cannot play."
        return None

    def player(self, policy: Policy) -> Policy:
        """`optimal` plays through the judge, so that no game in memory holds on to a solution."""
        if isinstance(policy, OptimalPolicy) and self.judge is not None and self.judge.solution is not None:
            return self.judge.solution.policy
        return policy


class SolveQueue:
    """The smallest waiting solve goes first. It runs beside others only if it is at most a quarter of each one's size.

    So a small game never waits for a large one, and all together need at most 4/3 of the largest one's memory.
    """

    def __init__(self) -> None:
        self.waiting: list[int] = []
        self._running: list[int] = []
        self._changed = Condition()

    @contextmanager
    def turn(self, positions: int) -> Iterator[None]:
        """Blocks until a solve of this size may run."""
        with self._changed:
            self.waiting.append(positions)
            self._changed.wait_for(lambda: self._may_start(positions))
            self.waiting.remove(positions)
            self._running.append(positions)
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._running.remove(positions)
                self._changed.notify_all()

    def _may_start(self, positions: int) -> bool:
        return positions == min(self.waiting) and all(_SIZE_RATIO * positions <= other for other in self._running)


class Judges:
    def __init__(self) -> None:
        self._statuses: dict[Rules, JudgeStatus] = {}
        self._last_asked: dict[Rules, float] = {}
        self._lock = Lock()
        self.queue = SolveQueue()

    def of(self, rules: Rules, retry: bool = False) -> JudgeStatus:
        """Returns at once. The first call for some rules starts the work, as does a `retry` after a failure."""
        rules = replace(rules, gift="choose") if rules.num_players == 2 else rules
        with self._lock:
            status = self._statuses.get(rules)
            if status is None or (retry and status.failure):
                status = self._statuses[rules] = JudgeStatus()
                Thread(target=self._make, args=(rules, status), daemon=True).start()
            self._last_asked[rules] = time.monotonic()
            self._drop_idle()
            return replace(status)

    def _drop_idle(self) -> None:
        for rules in sorted(self._last_asked, key=self._last_asked.__getitem__)[:-_JUDGES_KEPT]:
            if time.monotonic() - self._last_asked[rules] > _IDLE_SECONDS and self._statuses[rules].waiting is None:
                del self._statuses[rules], self._last_asked[rules]

    def _make(self, rules: Rules, status: JudgeStatus) -> None:
        threads = max(1, thread_count(None) - 1)  # one core stays free for the games
        try:
            game = solvability(rules)
            if game.is_quick and not game.is_cached:
                status.stage = _QUEUED
                with self.queue.turn(game.positions):
                    status.stage = _SOLVING
                    judge = judge_for(rules, threads)
            else:
                judge = judge_for(rules, threads)
            judge.is_exact([opening(rules)])  # the first call may solve trial games
            status.judge = judge
        except Exception as error:  # nobody waits on this thread, so the page is where to say it
            status.failure = str(error) or type(error).__name__
