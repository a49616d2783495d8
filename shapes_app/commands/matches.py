"""`shapes evaluate` and `shapes tournament`."""

from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shapes_app import options
from shapes_app.destinations import empty_folder, with_folder
from shapes_app.output import note, results_only, show, show_json
from shapes_env.base.errors import InputError, whole_number
from shapes_env.base.files import write_new

if TYPE_CHECKING:
    from shapes_env.engine.runner import Moves
    from shapes_training import Match

MAX_SAVED_GAMES = 1000

Raw = Annotated[bool, typer.Option("--raw", help="Skip the luck adjustment, and the solving that it needs.")]
MaxCycles = Annotated[
    int | None, typer.Option(metavar="N", help="Rounds after which a game is truncated. By default it suits the rules.")
]


def evaluate(
    agent: options.Agent,
    against: Annotated[
        list[str] | None,
        typer.Option(metavar="AGENT", help="The opponent in all other seats. Repeatable. By default each built-in."),
    ] = None,
    players: options.Players = None,
    games: options.Games = None,
    seed: options.Seed = 0,
    rule: options.RuleFlags = None,
    raw: Raw = False,
    max_cycles: MaxCycles = None,
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for records of each match's first games.")
    ] = None,
    save_games: Annotated[int | None, typer.Option(metavar="N", help="How many games to save. By default 10.")] = None,
    json: options.Json = False,
) -> None:
    """Play matches with rotating seats, and give each score with its 95% interval."""
    rules = options.rules_from(rule, players)
    if save is None and save_games is not None:
        raise InputError("--save-games needs a folder: add --save DIR.")
    folder = save and empty_folder("--save", save)
    saved = whole_number("--save-games", 10 if save_games is None else save_games, 1, MAX_SAVED_GAMES)
    from shapes_training.evaluation.matches import evaluate_each, matches_table

    played: dict[int, list[Moves]] = defaultdict(list)

    def keep(match: int, moves: "Moves") -> None:
        played[match].append(moves.where(moves.games < saved))

    count, watch = options.games_from(games), None if folder is None else keep
    with results_only():
        matches = evaluate_each(
            agent, against or [], count, seed, luck_adjustment=not raw, max_cycles=max_cycles, watch=watch, **rules
        )
        if folder is not None:
            _save_games(matches, played, min(saved, matches[0].games), folder)
    if json:
        # The first match's figures stand at the top too, for the usual case of one opponent.
        show_json(asdict(matches[0]) | {"matches": matches})
    else:
        show(matches_table(matches))


def _save_games(matches: list["Match"], played: dict[int, list["Moves"]], count: int, folder: Path) -> None:
    from shapes_env.records.files import record_text
    from shapes_env.records.record import records_of

    def name(match: int, game: int) -> str:
        return f"match{match}-game{game:0{len(str(count))}}.json"

    for index, match in enumerate(matches):
        names = [match.agent, *[match.against] * (match.rules.num_players - 1)]
        for game, record in enumerate(records_of(match.rules, names, count, played[index]), 1):
            write_new(with_folder(folder / name(index + 1, game)), record_text(record).encode())
    note(f"Game records saved in {folder}: {count * len(matches):,}. The first is {name(1, 1)}.")


def tournament(
    agents: Annotated[list[str], typer.Argument(metavar="AGENT", help=options.AGENT_HELP)],
    players: options.Players = None,
    games: options.Games = None,
    seed: options.Seed = 0,
    rule: options.RuleFlags = None,
    raw: Raw = False,
    max_cycles: MaxCycles = None,
    json: options.Json = False,
) -> None:
    """Play a match between each pair of agents, and give their scores and Elo ratings."""
    import shapes_training
    from shapes_env.agents.loading import load_all
    from shapes_training.evaluation.matches import default_games

    rules = options.rules_from(rule, players)
    with results_only():
        count = options.games_from(games)
        if count is None:
            count = default_games(load_all(agents, **rules)[0])
        result = shapes_training.tournament(
            agents, count, seed, luck_adjustment=not raw, max_cycles=max_cycles, progress=True, **rules
        )
    if json:
        show_json(result)
    else:
        show(result)


COMMANDS = (evaluate, tournament)
