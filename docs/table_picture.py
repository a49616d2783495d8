"""Remake images/table.png and images/review.png by playing a game in Chromium: python docs/table_picture.py"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

IMAGES = Path(__file__).parent / "images"
SEED = 49
TURNS_BEFORE_THE_PICTURE = 10


def wait_for_turn(page: Page) -> bool:
    """Tells whether the game goes on."""
    page.wait_for_selector("#hint[aria-disabled=false], .controls a")
    return page.locator("#hint").count() > 0


def play(page: Page, exchanging: bool) -> None:
    moves = page.locator("main").get_attribute("data-at")
    page.keyboard.press("t" if exchanging and page.locator("#action-2[aria-disabled=false]").count() else "r")
    page.wait_for_selector(f'main:not([data-at="{moves}"])')


def take_pictures(page: Page) -> None:
    page.get_by_label("Name in seat 1").fill("guest")
    page.get_by_role("combobox", name="Seat 2").select_option("optimal")
    page.get_by_role("button", name="Start the game").click()
    page.get_by_label("Pace").select_option("instant")
    page.mouse.move(0, 0)
    turns = 0
    while wait_for_turn(page):
        if turns == TURNS_BEFORE_THE_PICTURE:
            page.keyboard.press("h")
            page.wait_for_selector(".value")
            page.evaluate("document.activeElement.blur()")  # a focus ring would pass for a second hint
            page.screenshot(path=IMAGES / "table.png", full_page=True)
        play(page, exchanging=turns < TURNS_BEFORE_THE_PICTURE)  # so that the review has errors to show
        turns += 1
    page.keyboard.press("v")
    page.wait_for_selector(".chart")
    page.screenshot(path=IMAGES / "review.png", full_page=True)


def main() -> None:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or sys.exit("Chromium is not on PATH.")
    command = [sys.executable, "-m", "shapes_app", "serve", "--port", "0", "--seed", str(SEED)]
    games = tempfile.TemporaryDirectory()
    command += ["--games-dir", games.name]
    with games, subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            page = playwright.chromium.launch(
                executable_path=chromium, args=["--disable-background-networking"]
            ).new_page(viewport={"width": 1200, "height": 560}, device_scale_factor=1.5, reduced_motion="reduce")
            page.set_default_timeout(300_000)  # the first run solves the game
            page.goto(re.search(r"http://\S+", server.stdout.readline())[0])
            take_pictures(page)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
