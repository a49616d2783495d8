"""Fixed sets of test games, and a policy's exact gap to perfect play in each."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from shapes_env.agents.loading import AgentSpec, load_for_each
from shapes_env.base.display import Block, Displayed, Table
from shapes_env.base.errors import InputError, suggestion, without_rule_warnings
from shapes_env.base.progress import progress as progress_bar
from shapes_env.exact.grading import score
from shapes_env.game.rule_list import GivenRules, RuleList
from shapes_env.rule_options import COSTS, Rules

# Published results depend on these, so they never change. They are test games with up to 16 million positions.
_HOUSE = (
    # goal, prices, how many doubles have each cost, shortfall, octagon_spent
    (3, (2, 4, 2), (1, 0, 1, 1, 0, 2, 1), "spill", False),
    (3, (3, 3, 5), (0, 0, 2, 1, 1, 2, 0), "spill", False),
    (3, (3, 3, 6), (1, 1, 0, 1, 2, 1, 0), "spill", False),
    (3, (5, 4, 1), (1, 5, 0, 0, 0, 0, 0), "spill", False),
    (3, (5, 5, 2), (0, 0, 1, 0, 0, 2, 3), "whole", False),
    (3, (6, 6, 3), (0, 1, 1, 1, 3, 0, 0), "spill", False),
    (4, (1, 2, 3), (0, 1, 0, 1, 1, 3, 0), "spill", True),
    (4, (1, 4, 6), (3, 0, 0, 1, 1, 1, 0), "whole", False),
    (4, (2, 5, 6), (0, 2, 0, 2, 0, 2, 0), "spill", False),
    (4, (3, 3, 1), (0, 0, 1, 2, 0, 0, 3), "whole", True),
    (4, (4, 1, 5), (0, 0, 0, 1, 0, 1, 4), "whole", True),
    (5, (2, 1, 3), (0, 0, 2, 1, 3, 0, 0), "whole", True),
    (5, (2, 2, 4), (0, 0, 1, 0, 1, 4, 0), "spill", False),
    (5, (3, 3, 2), (1, 0, 4, 0, 1, 0, 0), "spill", False),
    (5, (4, 3, 1), (0, 2, 0, 0, 0, 2, 2), "spill", False),
    (5, (6, 2, 2), (0, 1, 3, 2, 0, 0, 0), "whole", True),
    (6, (1, 2, 2), (1, 0, 2, 0, 2, 0, 1), "whole", False),
    (6, (3, 3, 3), (3, 0, 1, 0, 1, 0, 1), "spill", False),
    (6, (5, 1, 2), (0, 0, 1, 1, 0, 1, 3), "whole", True),
    (6, (6, 3, 1), (1, 0, 1, 0, 0, 0, 4), "whole", False),
    (7, (1, 1, 3), (1, 0, 1, 1, 2, 1, 0), "spill", False),
    (7, (1, 1, 6), (0, 0, 0, 3, 1, 2, 0), "whole", False),
    (7, (4, 2, 6), (0, 3, 1, 1, 1, 0, 0), "spill", False),
    (7, (6, 1, 2), (1, 0, 0, 0, 4, 0, 1), "spill", True),
    (8, (1, 1, 2), (0, 0, 4, 0, 0, 1, 1), "whole", True),
    (8, (2, 2, 3), (1, 0, 5, 0, 0, 0, 0), "spill", False),
    (8, (4, 1, 5), (0, 1, 0, 0, 0, 4, 1), "spill", False),
    (9, (5, 1, 3), (2, 0, 2, 1, 0, 1, 0), "whole", False),
    (9, (5, 1, 6), (0, 1, 1, 1, 2, 0, 1), "whole", False),
    (9, (6, 1, 1), (0, 0, 2, 0, 0, 4, 0), "spill", False),
)


def _house_games() -> list[Rules]:
    games = []
    for goal, prices, counts, shortfall, spent in _HOUSE:
        doubles = [cost for cost, count in zip(COSTS.meanings, counts, strict=True) for _ in range(count)]
        games.append(Rules.of(goal=goal, prices=prices, doubles=doubles, shortfall=shortfall, octagon_spent=spent))
    return games


SUITES = {"house": _house_games}


@dataclass(frozen=True)
class SuiteGrade(Displayed):
    """A policy's exact results in each of some games for two.

    Attributes:
        games: Their `Rules`.
        gaps: For each, 0.5 minus the score against `optimal`: the share of games that perfect play would win more.
        error_estimates: For each, an estimate of how far the gap is from the true one.
    """

    games: tuple[Rules, ...]
    gaps: tuple[float, ...]
    error_estimates: tuple[float, ...]

    def describe(self) -> list[Block]:
        summary = f"The median gap is {statistics.median(self.gaps):.5f}, and the largest {max(self.gaps):.5f}."
        return [gaps_table(self.games, {"gap": self.gaps}), f"{summary} {errors_text(self.error_estimates)}"]


def grade_suite(
    policy: AgentSpec, suite: str | GivenRules = "house", *, threads: int | None = None, progress: bool = True
) -> SuiteGrade:
    """A policy's exact gap to perfect play in each of some games for two.

    Args:
        policy: A policy, a `Mixture`, or an agent's name or path.
        suite: `"house"`, which is 30 fixed test games, or a list of `Rules` for two players.
        threads: How many threads compute. By default one for each core, up to 8.
        progress: Whether to show it on standard error.
    """
    games = suite_games(suite)
    players, scores = load_for_each(policy, games), []  # one warning stands for all the games
    with without_rule_warnings(), progress_bar("Grading", progress) as on_progress:
        for rules, player in zip(games, players, strict=True):
            scores.append(score(player, threads=threads, progress=False, **rules.as_dict()))
            on_progress(len(scores) / len(games), f"{len(scores)} of {len(games)} games")
    gaps = tuple(max(0.0, 0.5 - each.score) for each in scores)
    return SuiteGrade(games, gaps, tuple(each.error_estimate for each in scores))


def suite_games(suite: str | GivenRules) -> tuple[Rules, ...]:
    if isinstance(suite, str):
        if suite.lower() not in SUITES:
            raise InputError(f"There is no suite {suite!r:.60}. {suggestion(suite, SUITES)}")
        return tuple(SUITES[suite.lower()]())
    listed = RuleList.read(suite, False, {})
    if listed.first.num_players != 2:
        raise InputError(f"A gap to perfect play is for two players, not {listed.first.num_players}.")
    return listed.each


def gaps_table(games: Sequence[Rules], columns: Mapping[str, Sequence[float]], remark: str = "") -> Table:
    """A row for each game, with a column of gaps under each name."""
    title = (
        f"The gap to perfect play, which is 0.5 minus the exact score against optimal.{remark}\n"
        f"Doubles are counted by cost: {', '.join(COSTS.meanings)}."
    )
    rows = [
        [str(place + 1), *game_cells(rules), *(f"{gaps[place]:.5f}" for gaps in columns.values())]
        for place, rules in enumerate(games)
    ]
    return Table(title, ["game", "goal", "prices", "doubles", "shortfall", "octagon", *columns], rows, text_columns=6)


def game_cells(rules: Rules) -> list[str]:
    doubles = "".join(str(rules.doubles.count(cost)) for cost in COSTS.meanings)
    octagon = "spent" if rules.octagon_spent else "stays"
    return [str(rules.goal), ",".join(map(str, rules.prices)), doubles, rules.shortfall, octagon]


def errors_text(error_estimates: Sequence[float]) -> str:
    return f"The largest error estimate is {max(error_estimates):.0e}."
