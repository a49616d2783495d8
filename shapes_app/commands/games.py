"""`shapes play`, `review` and `serve`."""

import re
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shapes_app import options
from shapes_app.destinations import output_file, with_folder
from shapes_app.output import note, say, show_json
from shapes_env.base.errors import InputError, require_extra, whole_number
from shapes_env.base.files import numbered, write_atomically, write_new
from shapes_env.base.shell import command_line
from shapes_env.game.arguments import check_seed
from shapes_env.game.policies import Policy
from shapes_env.rule_options import MAX_PLAYERS, Rules

if TYPE_CHECKING:
    from shapes_env.records.record import Record

_PERSON = re.compile(r"\s*human\s*(?:,\s*name\s*=(.*))?", re.IGNORECASE | re.DOTALL)
_INTERRUPTED = 130

Dice = Annotated[int | None, typer.Option("--seed", metavar="N", help="Decides the dice. By default they are new.")]


def play(
    agents: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="AGENT",
            help="One agent to play against, by default pretrained. Or every seat in order, "
            "with `human` or `human,name=Ada` for a person.",
        ),
    ] = None,
    players: Annotated[
        int | None, typer.Option("--players", metavar="N", help="2 to 6. The last seat named fills the rest.")
    ] = None,
    rule: options.RuleFlags = None,
    seed: Dice = None,
    record: Annotated[
        Path | None, typer.Option(metavar="FILE.json", help="The file for the record. By default a new one in games/.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Play a game in the terminal."""
    path = output_file("--record", record or _new_record_path(), ".json", overwrite)
    rules, names, seats = _seating(agents or [], options.rules_from(rule, players))
    from shapes_app.terminal_game import TerminalGame
    from shapes_env.records.record import RecordedGame

    game = RecordedGame(rules, names, check_seed(seed))
    try:
        TerminalGame(game, seats).play()
    except KeyboardInterrupt:
        say()
        raise typer.Exit(_INTERRUPTED) from None
    finally:
        _save(game.record, path, replace=overwrite and record is not None)


def _seating(given: list[str], rule_options: dict[str, Any]) -> tuple[Rules, list[str], list[Policy | None]]:
    from shapes_env.agents.loading import load_all

    if len(given) > MAX_PLAYERS:
        raise InputError(f"A table has at most {MAX_PLAYERS} seats, not {len(given)}.")
    if len(given) > 1:
        rule_options = {"num_players": len(given)} | rule_options
    elif given and _PERSON.fullmatch(given[0]):
        given = [*given, "pretrained"]
    else:
        given = ["human", *(given or ["pretrained"])]
    specs = [spec for spec in dict.fromkeys(given) if not _PERSON.fullmatch(spec)]
    rules, policies = load_all(specs, **rule_options)
    if len(given) > rules.num_players:
        raise InputError(f"{len(given)} seats are named, and the table has {rules.num_players}.")
    given = given + given[-1:] * (rules.num_players - len(given))
    loaded = dict(zip(specs, policies, strict=True))
    return rules, [_seat_name(spec) for spec in given], [loaded.get(spec) for spec in given]


def _seat_name(spec: str) -> str:
    person = _PERSON.fullmatch(spec)
    if person is None:
        return spec
    return (person[1] or "").strip() or "human"


def _new_record_path() -> Path:
    names = numbered(Path("games", f"{datetime.now():%Y%m%d-%H%M%S}.json"))
    return next(path for path in names if not path.exists())


def _save(record: "Record", path: Path, replace: bool) -> None:
    from shapes_env.records.files import record_text

    if not record.moves:
        return
    content = record_text(record).encode()
    if replace:
        write_atomically(with_folder(path), content)
    else:  # a game takes long enough for another to take its file's name
        path = write_new(with_folder(path), content)
    stopped = f"{record.ending} " if record.winner is None else ""
    say(f"{stopped}The record is saved. Review it with: {command_line('shapes', 'review', path)}")


def review(
    record: Annotated[
        Path, typer.Argument(metavar="RECORD", help="A game's file, from play, serve or evaluate --save.")
    ],
    gif: Annotated[Path | None, typer.Option(metavar="FILE.gif", help="Also save the game as an animation.")] = None,
    json: options.Json = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Review a saved game: the win probability that each move lost, and each roll's luck."""
    picture = gif and output_file("--gif", gif, ".gif", overwrite)
    from shapes_agents.value_functions import judge_for
    from shapes_app.terminal_review import show_review
    from shapes_env.records.files import read_record
    from shapes_env.records.review import review_game

    game = read_record(record)
    reviewed = review_game(game, judge_for(game.rules))
    if picture is not None:
        from shapes_env.records.animation import game_gif

        content = game_gif(game, reviewed)
        write_atomically(with_folder(picture), content)
        note(f"The game is drawn in {picture}.")
    if json:
        show_json({"rules": game.rules} | vars(reviewed))
    else:
        show_review(game, reviewed)


def serve(
    agents: Annotated[
        list[str] | None, typer.Argument(metavar="AGENT", help="Your own agents, to offer as opponents.")
    ] = None,
    port: Annotated[int, typer.Option(metavar="N", help="The port to listen on. 0 takes any free one.")] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. Any but a loopback address lets other machines in.")
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Another host name to accept in requests. Repeatable.")
    ] = None,
    seed: Dice = None,
) -> None:
    """Serve a web page on which to play, review games and explore positions."""
    require_extra("web", "fastapi", "uvicorn")
    port, seed = whole_number("--port", port, 0, 65535), check_seed(seed)
    from shapes_app.web.server import run_server

    run_server(agents or [], host, port, allow_host or [], seed)


COMMANDS = (play, review, serve)
