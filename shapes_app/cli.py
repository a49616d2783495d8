"""The `shapes` command: its list of subcommands, and how it ends on an error."""

import atexit
import functools
import gc
import os
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Annotated, Any, NoReturn

import typer

from shapes_app.commands import cache, compare, ecosystem, exact, exploit, games, matches, training
from shapes_app.output import note
from shapes_env import InputError, __version__
from shapes_env.base.errors import MissingLibraryError, explaining_missing_libraries

_MODULES_THAT_CALL_USERS = ("shapes_env.game.policies", "shapes_env.agents.foreign.user_code")


def _showing_user_errors(command: Callable[..., None]) -> Callable[..., None]:
    """An error in a user's own policy must not pass for the command's.

    Typer takes `EOFError` for Ctrl-D and `BrokenPipeError` for `| head`, and `sys.exit()` looks like success.
    """

    @functools.wraps(command)
    def run(*arguments: Any, **options: Any) -> None:
        try:
            command(*arguments, **options)
        except (EOFError, OSError, SystemExit) as error:
            if not isinstance(error, EOFError) and not _is_from_a_user(error):
                raise
            note("".join(traceback.format_exception(error)).rstrip())
            raise typer.Exit(1) from None

    return run


def _is_from_a_user(error: BaseException) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_globals.get("__name__") in _MODULES_THAT_CALL_USERS for frame, _ in frames)


app = typer.Typer(
    help="Train, measure and play agents for Shapes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for group in (training, compare, matches, exact, exploit, games, ecosystem, cache):
    for command in group.COMMANDS:
        app.command()(_showing_user_errors(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"shapes-env {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Typer takes the options that come before a subcommand from here."""


def _fail(message: str, status: int) -> NoReturn:
    note(f"Error: {message}")
    sys.exit(status)


def main() -> None:
    note_once = functools.cache(
        note
    )  # Python forgets which warnings it has shown whenever a library touches the filters

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        note_once(f"Warning: {message}")

    warnings.showwarning = show_warning
    atexit.register(gc.freeze)  # or Python ends by searching all of torch's objects for garbage
    try:
        with explaining_missing_libraries():
            app(prog_name="shapes")
    except (InputError, MissingLibraryError) as error:
        _fail(str(error), 2)
    except MemoryError:
        _fail("Out of memory. Ask for fewer environments, a smaller network or a smaller goal.", 2)
    except OSError as error:
        if error.errno is None:
            raise
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        _fail(" ".join([f"{place}{error.strerror}.", *getattr(error, "__notes__", [])]), 2)
