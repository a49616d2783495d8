"""The start page with 500 and with 5,000 saved games: its list alone, and the whole page in Chromium."""

import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.timing import machine, median_rates, print_table
from shapes_env import Rules
from shapes_env.records.files import record_text
from shapes_env.records.record import RecordedGame

COUNTS = (500, 5000)
ROUNDS = 21


def serve(count: int, stack: ExitStack) -> str:
    """The address of a server that has so many finished standard games."""
    game = RecordedGame(Rules(), ["human", "roller"], seed=0)
    while not game.over:
        game.play(0)
    folder, text = stack.enter_context(tempfile.TemporaryDirectory()), record_text(game.record)
    for number in range(count):
        Path(folder, f"20300101-000000-{number:06}.json").write_text(text)
    command = [sys.executable, "-m", "shapes_app", "serve", "--port", "0", "--games-dir", folder]
    server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(server.terminate)
    return re.search(r"http://\S+", server.stdout.readline())[0]


def fetch_list(address: str) -> int:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{address}api/games") as answer:
        answer.read()
    return 1


def load_page(page: Page, address: str) -> int:
    page.goto(address)
    page.wait_for_function("() => document.querySelector('.saved li')")
    return 1


if __name__ == "__main__":
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or sys.exit("Chromium is not on PATH.")
    with ExitStack() as stack, sync_playwright() as playwright:
        addresses = [serve(count, stack) for count in COUNTS]
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        jobs = {
            "The list": [partial(fetch_list, address) for address in addresses],
            "The whole page": [partial(load_page, browser.new_page(), address) for address in addresses],
        }
        rates = {name: median_rates(*pair, rounds=ROUNDS) for name, pair in jobs.items()}
    print(f"{machine()}\n")
    print_table(
        ["", "Milliseconds with 500", "With 5,000", "Ratio"],
        ([name, f"{1000 / few:.0f}", f"{1000 / many:.0f}", f"{few / many:.2f}"] for name, (few, many) in rates.items()),
    )
