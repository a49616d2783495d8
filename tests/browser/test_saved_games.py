"""Games are kept: through a crash, from the terminal, and in the start page's list."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from shapes_env import read_record

pytestmark = pytest.mark.browser

STORED = Path(__file__).parents[1] / "fixtures" / "game-v1.json"


def finish(user):
    while user.my_turn():
        user.press("r")


def test_the_open_page_finishes_its_game_after_the_real_server_is_killed(page, user, server, games, start_shapes):
    def serve():
        process = start_shapes("serve", "--port", server.port, "--seed", 1)
        assert "The table is at" in process.stdout.readline()
        return process

    server.stop()
    first = serve()
    user.start("Ada", ["trader"], goal=3)
    for _ in range(2):
        assert user.my_turn()
        user.press("r")
    assert user.my_turn()
    hands = user.hands()
    first.kill()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    (path,) = games.glob("*.json")
    before = read_record(path)
    with page.expect_response("**/api/options"):
        serve()
    expect(page.get_by_role("alert")).to_be_hidden()
    assert user.my_turn()
    assert user.hands() == hands == before.position.hands
    finish(user)
    after = read_record(path)
    assert (after.moves[:4], after.position.hands) == (before.moves, user.hands())
    expect(page.locator(".status")).to_have_text(after.ending)


def test_a_game_from_the_terminal_is_played_on(page, user, games, shapes):
    shapes("play", "human,name=Zoë", "trader", "--rule", "goal=3", "--seed", 1, input="r\nq\n")
    (path,) = games.iterdir()
    before = read_record(path)
    page.goto("/")
    page.get_by_role("link", name="Continue").click()
    page.get_by_label("Pace").select_option("instant")
    assert user.hands() == before.position.hands
    finish(user)
    after = read_record(path)
    assert (after.moves[:2], after.players, after.winner is None) == (before.moves, ("Zoë", "trader"), False)


def test_an_older_record_asks_who_plays_a_seat_that_it_cannot_tell(page, user):
    opening = re.sub(r'"winner": 0,', "", STORED.read_text()).splitlines()
    moves = [line for line in opening if '"action"' in line]
    text = "\n".join(line for line in opening if line not in moves[2:])
    page.goto("/")
    with page.expect_file_chooser() as chooser:
        user.button("Open a record").click()
    chooser.value.set_files({"name": "old.json", "mimeType": "application/json", "buffer": text.encode()})
    page.get_by_role("link", name="Play on").click()
    expect(page.locator(".status")).to_have_text("Who plays on for Zoë? The record does not say.")
    user.button("Play on").click()
    page.get_by_label("Pace").select_option("instant")
    finish(user)
    record = user.download()
    assert (record.players, record.agents) == (("Zoë", "optimal"), ("human", "optimal"))
    assert record.moves[:2] == read_record(STORED).moves[:2]


def test_the_list_has_every_game_with_its_time_and_score_despite_a_damaged_one(page, user, server, games):
    played = [server.game(goal=3, until=lambda record, moves=moves: len(record.moves) == moves) for moves in range(7)]
    shutil.copy(STORED, games / "Zoë's #1 100%.json")
    (games / "cut.json").write_text(STORED.read_text()[:200])
    page.goto("/")
    rows = page.locator(".saved li")
    expect(rows).to_have_count(6)
    for row, hosted in zip(rows.all(), played[:0:-1], strict=True):
        record = hosted.game.record
        expect(row).to_contain_text(re.compile(rf"\d:\d\d:\d\d.*, {len(record.moves)} move"))
        expect(row.locator(".scores b")).to_have_text([str(hand[2]) for hand in record.position.hands])
    user.button("Older").click()
    expect(rows).to_contain_text(["0 moves", "cut.json, line", "Zoë wins."])
    page.get_by_role("link", name="Review").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Zoë wins.")
    assert user.download() == read_record(STORED)


def test_a_game_is_downloaded_or_deleted_from_the_table_the_review_and_the_list(page, user, server, games):
    def in_the_list(hosted):
        user.visit("/")

    for show in (user.sit_at, user.review, in_the_list):
        hosted = server.game(goal=3, until=lambda record: len(record.moves) == 3)
        show(hosted)
        assert user.download() == hosted.game.record
        user.button("Delete the game").press("Enter")
        expect(user.button("Keep it")).to_be_focused()
        page.keyboard.press("Enter")
        user.button("Delete the game").click()
        assert hosted.game.path.exists()
        user.button("Delete it").click()
        expect(page.locator(".saved")).to_contain_text("None yet")
        expect(page.locator("#problem:visible, #table-link:visible")).to_have_count(0)
        assert list(games.iterdir()) == []


def test_a_game_that_is_deleted_elsewhere_leaves_the_table(page, user, server):
    user.sit_at(hosted := server.game(goal=3))
    hosted.game.path.unlink()
    expect(page.get_by_role("alert")).to_contain_text("This game is gone")
    expect(page.locator(".seat, #table-link:visible")).to_have_count(0)


def test_on_a_full_disk_the_page_says_so_and_the_game_goes_on(page, user, server, fill_disk):
    user.sit_at(hosted := server.game(goal=3))
    for played in (1, 2):
        with fill_disk():
            user.hand_over()
            user.press("r")
            expect(page.locator(".obstacle")).to_contain_text("No space left on device")
            assert (len(user.download().moves), len(read_record(hosted.game.path).moves)) == (played, played - 1)
        expect(page.locator(".obstacle")).to_have_count(0)
        assert len(read_record(hosted.game.path).moves) == played
