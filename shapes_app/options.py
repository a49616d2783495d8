"""Arguments and flags that several commands share."""

from typing import Annotated, Any

import typer

from shapes_env.base.errors import InputError
from shapes_env.base.option_kinds import key_values, like
from shapes_env.game.arguments import read_rule_options
from shapes_env.rule_options import OPTIONS

AGENT_HELP = "A name such as trader or pretrained, a run folder, a model file, or your own function, as bots.py:policy."

Agent = Annotated[str, typer.Argument(metavar="AGENT", help=AGENT_HELP)]
RuleFlags = Annotated[
    list[str] | None,
    typer.Option(
        "--rule",
        metavar="KEY=VALUE",
        help=f"A rule option, such as goal=5. Repeatable. The keys are {', '.join(OPTIONS)}.",
    ),
]
Players = Annotated[
    int | None,
    typer.Option("--players", metavar="N", help="How many play, from 2 to 6. By default the agent's own, or 2."),
]
Games = Annotated[
    str | None,
    typer.Option("--games", metavar="N", help="Games in each match. By default 100,000 with two players, else 10,000."),
]
Seed = Annotated[int, typer.Option("--seed", metavar="N", help="Decides the dice and every other draw.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an output file that exists.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]


def rules_from(flags: list[str] | None, players: int | None = None) -> dict[str, Any]:
    """The rule options that were given, and no others, so that an agent file can supply the rest."""
    options = read_rule_options(key_values(flags or []))
    if players is not None and options.setdefault("num_players", players) != players:
        raise InputError(f"--players {players} contradicts --rule num_players={options['num_players']}.")
    return options


def games_from(text: str | None) -> int | None:
    return None if text is None else int(like(0, "--games", text))
