"""`shapes play`, `review` and `serve`."""

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import platformdirs
import typer

from shapes_app import options
from shapes_app.destinations import expanded, output_file, with_folder, writable_folder
from shapes_app.output import note, say, show_json
from shapes_env.base.errors import InputError, require_extra, whole_number
from shapes_env.base.files import write_atomically
from shapes_env.base.shell import command_line
from shapes_env.game.arguments import check_seed
from shapes_env.game.policies import Policy
from shapes_env.rule_options import MAX_PLAYERS

if TYPE_CHECKING:
    from shapes_app.saved_games import SavedGame
    from shapes_env.records.record import Record

_PERSON = re.compile(r"\s*human\s*(?:,\s*name\s*=(.*))?", re.IGNORECASE | re.DOTALL)
_INTERRUPTED = 130

Dice = Annotated[int | None, typer.Option("--seed", metavar="N", help="Decides the dice. By default they are new.")]
GamesDir = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        envvar="SHAPES_GAMES_DIR",
        help="Where games are saved. By default SHAPES_GAMES_DIR, or shapes-env/games in your data folder.",
    ),
]


class Seating(NamedTuple):
    start: "Record"
    seats: list[str]
    """As on the command line."""
    policies: list[Policy | None]


def _games_folder(given: Path | None) -> Path:
    return expanded(given) if given else platformdirs.user_data_path("shapes-env") / "games"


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
    resume: Annotated[
        Path | None,
        typer.Option(metavar="RECORD", help="Play on from an unfinished game. Name no agent, or every seat."),
    ] = None,
    games_dir: GamesDir = None,
    record: Annotated[
        Path | None, typer.Option(metavar="FILE.json", help="Save the game here, and not in the games folder.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Play a game in the terminal. Every move is saved."""
    from shapes_app.saved_games import SavedGame, content_of
    from shapes_app.terminal_game import TerminalGame

    folder, resume = _games_folder(games_dir), resume and expanded(resume)
    if resume is not None and not resume.exists():
        raise InputError(f"There is no record at {resume}. Saved games are in {folder}.")
    path, may_replace = _destination(folder, resume, record, overwrite)
    stored = content_of(path) if may_replace else None
    if resume is None:
        start, seats, policies = _new_game(agents or [], options.rules_from(rule, players))
    elif rule or players is not None:
        raise InputError("A game keeps its rules: leave out --rule and --players, or --resume.")
    else:
        start, seats, policies = _resumed_game(resume, agents or [])
    game = SavedGame(start, path, check_seed(seed), stored)
    try:
        TerminalGame(game, policies).play()
    except KeyboardInterrupt:
        say()
        raise typer.Exit(_INTERRUPTED) from None
    finally:
        if game.record.moves:
            words: list[str | Path] = [] if all(map(_needs_no_naming, game.record.agents)) else [*seats]
            if not _is_in(folder, game.path):
                words.append("--overwrite")
            elif games_dir is not None:
                words += ["--games-dir", folder]
            _close(game, words)


def _destination(folder: Path, resume: Path | None, record: Path | None, overwrite: bool) -> tuple[Path, bool]:
    """The game's file, and whether what it holds may be replaced. A record from outside the folder stays as it is."""
    from shapes_app.saved_games import new_path

    if record is not None:
        return output_file("--record", record, ".json", overwrite), overwrite
    if resume is not None and (overwrite or _is_in(folder, resume)):
        return output_file("--resume", resume, ".json", overwrite=True), True
    return new_path(writable_folder("--games-dir", folder)), False


def _is_in(folder: Path, file: Path) -> bool:
    return file.suffix == ".json" and file.parent.resolve() == folder.resolve()


def _new_game(given: list[str], rule_options: dict[str, Any]) -> Seating:
    from shapes_env.agents.loading import load_all
    from shapes_env.records.record import PERSON, new_record

    if len(given) > MAX_PLAYERS:
        raise InputError(f"A table has at most {MAX_PLAYERS} seats, not {len(given)}.")
    if len(given) > 1:
        rule_options = {"num_players": len(given)} | rule_options
    elif given and _PERSON.fullmatch(given[0]):
        given = [*given, "pretrained"]
    else:
        given = [PERSON, *(given or ["pretrained"])]
    specs = [spec for spec in dict.fromkeys(given) if not _PERSON.fullmatch(spec)]
    rules, policies = load_all(specs, **rule_options)
    if len(given) > rules.num_players:
        raise InputError(f"{len(given)} seats are named, and the table has {rules.num_players}.")
    given = given + given[-1:] * (rules.num_players - len(given))
    loaded = dict(zip(specs, policies, strict=True))
    people = [_PERSON.fullmatch(spec) for spec in given]
    agents = [None if person else spec for person, spec in zip(people, given, strict=True)]
    names = [(person and person[1]) or "" for person in people]
    return Seating(new_record(rules, agents, names), given, [loaded.get(spec) for spec in given])


def _resumed_game(path: Path, given: list[str]) -> Seating:
    from shapes_env.agents.loading import load_for
    from shapes_env.records.files import read_record
    from shapes_env.records.record import PERSON, agent_name

    record = read_record(path)
    if record.over:
        raise InputError(f"That game is over. {record.ending} Review it with: {command_line('shapes', 'review', path)}")
    seats = given or [agent for agent in record.agents if agent and _needs_no_naming(agent)]
    if len(seats) != record.rules.num_players:
        agents = [agent or PERSON for agent in record.agents]
        words = [agent if _needs_no_naming(agent) else f"PATH/TO/{agent}" for agent in agents]
        example = command_line("shapes", "play", "--resume", path, *words)
        raise InputError(
            f"Say who plays each seat ({', '.join(record.labels)}): {PERSON} for a person, and an agent with its path. "
            f"A record alone loads only built-in agents. For example: {example}"
        )
    policies = [None if _PERSON.fullmatch(spec) else load_for(spec, record.rules) for spec in seats]
    for seat, spec in enumerate(seats):
        record = record.seating(seat, PERSON if policies[seat] is None else agent_name(spec))
    return Seating(record, seats, policies)


def _needs_no_naming(agent: str | None) -> bool:
    """Whether it is a person or a built-in agent. Any other name would let a record run code."""
    from shapes_env.agents.specs import Spec
    from shapes_env.records.record import PERSON

    with suppress(InputError):
        return agent == PERSON or (agent is not None and Spec.parse(agent).name is not None)
    return False


def _close(game: "SavedGame", to_resume: list[str | Path]) -> None:
    """Save once more, since Ctrl-C or a full disk may have stopped the last save, and say where the game is."""
    from shapes_env.records.files import record_text

    game.save()
    if game.problem:
        say(record_text(game.record))
        raise InputError(f"{game.problem} Its record is printed above: copy it into a file to keep it.")
    say(f"The record is saved. Review it with: {command_line('shapes', 'review', game.path)}")
    if not game.over:
        say(
            f"There is no winner yet. Play on with: {command_line('shapes', 'play', '--resume', game.path, *to_resume)}"
        )
    elif game.record.winner is None:
        say(game.record.ending)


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
    games_dir: GamesDir = None,
) -> None:
    """Serve a web page on which to play, review games and explore positions."""
    require_extra("web", "fastapi", "uvicorn")
    port, seed = whole_number("--port", port, 0, 65535), check_seed(seed)
    folder = writable_folder("--games-dir", _games_folder(games_dir))
    from shapes_app.web.server import run_server

    run_server(agents or [], host, port, allow_host or [], seed, folder)


COMMANDS = (play, review, serve)
