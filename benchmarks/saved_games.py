"""CPU time for the start page's list with 500 and with 5,000 saved games."""

import json
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.timing import machine, print_table
from shapes_app.web.lobby import Lobby, Roster
from shapes_app.web.views import games_view
from shapes_env import Rules
from shapes_env.records.files import record_text
from shapes_env.records.record import RecordedGame

COUNTS = (500, 5000)
ROUNDS = 41


def lobby_with(count: int, folder: Path) -> Lobby:
    game = RecordedGame(Rules(), ["human", "roller"], seed=0)
    while not game.over:
        game.play(0)
    text = record_text(game.record)
    folder.mkdir()
    for number in range(count):
        (folder / f"20300101-000000-{number:06}.json").write_text(text)
    return Lobby(Roster(), folder)


def cpu_seconds(lobby: Lobby) -> float:
    start = time.process_time()
    json.dumps(games_view(lobby, page=1))
    return time.process_time() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        lobbies = [lobby_with(count, Path(folder, str(count))) for count in COUNTS]
        rounds = [[cpu_seconds(lobby) for lobby in lobbies] for _ in range(ROUNDS)]
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    print(f"{machine()}\n")
    rows = [
        [f"{count:,}", f"{1000 * own:.1f}", f"{own / medians[0]:.2f}"]
        for count, own in zip(COUNTS, medians, strict=True)
    ]
    print_table(["Saved games", "Milliseconds", "Ratio"], rows)
