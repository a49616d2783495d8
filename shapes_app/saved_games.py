"""Games that are saved after every move, and the folder that holds them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from shapes_env.base.errors import InputError
from shapes_env.base.files import numbered, write_atomically
from shapes_env.game.state import Move
from shapes_env.records.files import parse_record, record_text
from shapes_env.records.record import Record, RecordedGame

_SECONDS_FOR_A_LOCK = 10


class OvertakenError(InputError):
    """Another process has moved in this game, which now stands where that one left it."""


class SavedGame(RecordedGame):
    """A game whose file has each move by the time that `play` returns it.

    It writes only over what it has read or written itself. If the file has changed and holds more moves of this game,
    the game follows it. If it holds anything else, the game goes on in a numbered file beside it.
    """

    def __init__(self, record: Record, path: Path, seed: int | None = None, stored: bytes | None = None) -> None:
        """`stored` is what the file holds now, if it may be replaced."""
        super().__init__(record.rules, record.players, seed)
        self.resume(record)
        self.path, self._stored = path, stored
        self.problem: str | None = None
        """Why the file is behind the game, as a sentence. The next save tries again."""

    @property
    def is_stale(self) -> bool:
        """Whether someone else has changed or deleted the file."""
        return content_of(self.path) != self._stored

    def play(self, action: int) -> Move:
        shown = self.record
        move = super().play(action)
        if not self._save(shown):
            raise OvertakenError("That move was not played, since the game has gone on elsewhere.")
        return move

    def save(self) -> None:
        self._save(self.record)

    def _save(self, shown: Record) -> bool:
        """Tells whether the game is still this process's own version. `shown` is the part that must not be lost."""
        try:
            is_own = self._write_or_follow(shown)
        except OSError as error:
            cause = "Another process has it locked" if isinstance(error, Timeout) else error.strerror
            self.problem = f"The game cannot be saved in {self.path.parent}: {cause}."
            return True
        self.problem = None
        return is_own

    def _write_or_follow(self, shown: Record) -> bool:
        content = record_text(self.record).encode()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        for path in numbered(self.path):
            with _locked(path):
                found = content_of(path)
                is_ours = path == self.path and self._stored is not None
                if found is None or (is_ours and found == self._stored):
                    write_atomically(path, content)
                    self.path, self._stored = path, content
                    break
            if is_ours and (further := _continuation(shown, found)):
                self.resume(further)
                self._stored = found
                return False
        return True


def _continuation(record: Record, content: bytes) -> Record | None:
    """The record in `content`, if it is this game at the same move or a later one."""
    try:
        other = parse_record(content, "")
    except InputError:
        return None
    is_same = (other.rules, other.players) == (record.rules, record.players)
    return other if is_same and other.moves[: len(record.moves)] == record.moves else None


def content_of(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The lock's file goes while it is still held, so a process that was waiting for it makes a new one."""
    lock = path.with_name(f".{path.name}.lock")
    with FileLock(lock, timeout=_SECONDS_FOR_A_LOCK):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows deletes it only on release
                lock.unlink()


def delete(path: Path) -> None:
    with _locked(path):
        path.unlink(missing_ok=True)


def new_path(folder: Path) -> Path:
    """Named for this moment, so that games can be put in order without touching their files."""
    return folder / f"{datetime.now():%Y%m%d-%H%M%S-%f}.json"


def names_in(folder: Path) -> list[str]:
    """Of the JSON files, without the suffix."""
    try:
        files = os.listdir(folder)  # noqa: PTH208 (a Path for each of thousands takes longer than the listing)
    except FileNotFoundError:
        return []
    return [file.removesuffix(".json") for file in files if file.endswith(".json")]
