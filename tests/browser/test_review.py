"""The review: its address, its figures, and saved records."""

import re
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import pytest
from playwright.sync_api import expect

from shapes_app.web import judging
from shapes_env import Rules, exact, read_record
from shapes_env.base.documents import MAX_BYTES
from shapes_env.game.state import Move
from shapes_env.records.files import record_text
from shapes_env.records.record import Record, RecordedGame
from shapes_env.records.review import Judge
from shapes_env.rules import ROLL, Position, Throw

pytestmark = pytest.mark.browser

STORED = Path(__file__).parents[1] / "fixtures" / "game-v1.json"


def number(text):
    return Decimal(text.rstrip("%").replace("\N{MINUS SIGN}", "-").replace("<0.01", "") or 0)


def cells(rows):
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")


def choose(page, file):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Open a record").click()
    chooser.value.set_files(file)


def test_the_address_keeps_the_move_and_the_explorer_gets_its_agent(page, user, server):
    hosted = server.game(["Ada", "greedy"], goal=3, until=lambda record: len(record.moves) == 6)
    positions = hosted.game.record.positions
    user.review(hosted)
    page.locator(".move-list tbody tr").nth(2).click()
    page.keyboard.press("ArrowRight")
    expect(page).to_have_url(re.compile(r"\?move=4$"))
    for agent, index, hands in [("greedy", 3, positions[3].hands[::-1]), ("", 4, positions[4].hands)]:
        page.get_by_role("link", name="Open in the explorer").click()
        expect(page.locator(".answer table")).to_be_visible()
        expect(page.get_by_label("Agent")).to_have_value(agent)
        assert (user.hands(), f"agent={agent}" in page.url) == (hands, True)
        page.go_back()
        expect(page.locator(".stepper h2")).to_have_text(f"Turn {index + 1}")
        assert user.hands() == positions[index].hands
        page.keyboard.press("ArrowRight")

    user.review(hosted, "?move=99")
    expect(page.get_by_role("alert")).to_contain_text('no move "99"')


@pytest.mark.parametrize("players", [["random", "greedy"], ["random", "greedy", "trader", "roller"]], ids=len)
def test_the_figures_add_up_as_shown(page, user, server, players):
    user.review(server.game(players, goal=3, until=lambda record: record.winner is not None and len(record.moves) > 15))
    moves = cells(page.locator(".move-list tbody tr"))
    ledgers = [
        {title: number(text) for title, text in cells(each.locator("tr"))} for each in page.locator(".ledger").all()
    ]
    for name, ledger in zip(players, ledgers, strict=True):
        own = [(number(luck), number(cost)) for _, text, luck, cost in moves if text.startswith(name)]
        assert ledger["Own rolls"] == sum(luck for luck, _ in own) != 0
        assert ledger["Own errors"] == -sum(cost for _, cost in own)
        *parts, result = ledger.values()
        assert sum(parts) == result
    assert sum(ledger["Start"] for ledger in ledgers) == sum(ledger["Result"] for ledger in ledgers) == 100
    if len(players) == 2:
        assert ledgers[0]["Others' rolls"] == -ledgers[1]["Own rolls"]
        assert ledgers[1]["Others' errors"] == -ledgers[0]["Own errors"] > 0
    assert sum(number(text.lstrip("≈")) for text in page.locator(".badge").all_text_contents()) == 100
    expect(page.locator(".moves")).to_contain_text("win probability, in percentage points")


def test_a_tiny_cost_is_not_shown_as_zero(page, user, server):
    solution = exact.solve(goal=3)

    def cost_of_rolling(hands):
        values = solution.action_values(*hands)
        return max(values.values()) - values[ROLL]

    hands = [(circles, triangles, squares, 0) for circles in range(9) for triangles in range(9) for squares in range(3)]
    close = next((me, other) for me in hands for other in hands if 5e-6 < cost_of_rolling((me, other)) < 4e-5)
    record = Record(Rules(goal=3), ("Ada", "Bo"), (Move(Position(close), ROLL, Throw((1, 2))),))
    user.review(server.lobby.open_copy(record))
    expect(page.locator(".comment")).to_contain_text("by less than 0.01 percentage points")
    expect(page.locator(".move-list td").last).to_have_text("<0.01")


def test_records_from_the_terminal_and_from_a_match_open_in_the_review(page, user, shapes, tmp_path):
    shapes("play", "trader", "--rule", "goal=3", "--seed", 1, "--record", "mine.json", input="r\nq\n")
    shapes("evaluate", "greedy", "--against", "trader", "--rule", "goal=3", "--games", 2, "--raw", "--save", "kept")
    page.goto("/")
    for path in (STORED, tmp_path / "mine.json", tmp_path / "kept" / "match1-game1.json"):
        record = read_record(path)
        choose(page, path)
        expect(page.locator(".ledger caption")).to_have_text(list(record.players))
        page.reload()
        expect(page.get_by_role("heading", level=1)).to_have_text(
            record.ending if record.over else "The game is not over yet."
        )
        assert user.download() == record
    page.locator(".move-list tbody tr").first.click()
    page.get_by_role("link", name="Open in the explorer").click()
    expect(page.get_by_label("Agent")).to_have_value(record.players[0])


def test_a_record_brings_its_seats_and_its_house_rules(page, user, server):
    record = server.finished_game(["Ada", "Bo", "Cy", "Di"], goal=2, gift="random", prices=(2, 2, 3)).game.record
    page.goto("/")
    choose(page, {"name": "game.json", "mimeType": "application/json", "buffer": record_text(record).encode()})
    expect(page.locator(".overview")).to_contain_text("Gifts go to a random player. A triangle costs 2 circles.")
    page.locator(".move-list tbody tr").last.click()
    user.button("Later move").click()
    assert user.hands() == record.position.hands


def test_next_error_goes_round_the_errors(page, user, server):
    user.review(server.lobby.open_copy(replace(read_record(STORED), players=("Ada", "Bo"))), "?move=10")
    user.button("Next error").click()
    expect(page.locator(".comment")).to_contain_text("blunder Best: roll, by 5.15 percentage points")


def test_a_file_that_is_no_record_gets_a_clear_error(page):
    stored = STORED.read_bytes()
    page.goto("/")
    for content, error in [
        (b"", "game.json: this is not a game record"),
        (b"\x89PNG\r\n\x1a\n\xff", "game.json, line 1: this is not UTF-8"),
        (stored[:300], "not valid JSON"),
        (stored.replace(b"[5, 3]", b"[5, 7]"), "game.json, line 12, turn 5: a die shows 1 to 6"),
        (stored.replace(b'"version": 1', b'"version": 99'), "game.json has format version 99, from a newer release"),
        (stored.ljust(MAX_BYTES + 1), "game.json is too large for a record. The limit is 4 MB."),
    ]:
        choose(page, {"name": "game.json", "mimeType": "application/json", "buffer": content})
        expect(page.get_by_role("alert")).to_contain_text(error)
    choose(page, STORED)
    expect(page.get_by_role("heading", level=1)).to_have_text("Zoë wins.")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_move_has_one_cost_in_the_review_and_in_the_explorer(page, user, server):
    solution = exact.solve(goal=3)

    def rounding_first_would_differ(record):
        if not record.moves or record.moves[-1].before.to_move != 0:
            return False
        values = solution.action_values(*record.moves[-1].before.hands)
        best, rolling = (10_000 * value for value in (max(values.values()), values[ROLL]))
        return round(best) - round(rolling) != round(best - rolling)

    hosted = server.game(goal=3, until=rounding_first_would_differ)
    user.review(hosted, f"?move={len(hosted.game.record.moves)}")
    cost = page.locator(".move-list td").last.inner_text()
    page.get_by_role("link", name="Open in the explorer").click()
    page.get_by_label("Agent").select_option("roller")
    expect(page.locator(".answer")).to_contain_text(f"roller gives away {cost} percentage points")
    expect(page.locator(".answer tbody td").nth(2)).to_have_text(cost)


def test_the_turn_of_an_estimated_move_stays_on_one_line(page, user, server, monkeypatch):
    few_circles = exact.solve(goal=3, caps=exact.Caps(6, 9, 1))
    monkeypatch.setattr(judging, "judge_for", lambda rules, threads: Judge.of(few_circles))
    game = RecordedGame(Rules(goal=3), ["Ada", "Bo"])
    for dice in [(1, 2), (4, 4)] * 20 + [(1, 2)]:
        game.resume(replace(game.record, moves=(*game.record.moves, Move(game.record.position, ROLL, Throw(dice)))))
    user.review(server.lobby.open_copy(game.record))
    turn = page.locator(".move-list tbody tr").last.locator("td").first
    expect(turn).to_have_text("≈41")
    lines = "cell => { const all = new Range(); all.selectNodeContents(cell); return [...all.getClientRects()] }"
    for width in (1280, 320):
        page.set_viewport_size({"width": width, "height": 720})
        assert turn.evaluate(f"cell => new Set(({lines})(cell).map(box => box.top)).size") == 1


def test_the_error_about_a_bad_file_goes_with_the_next_click_or_key(page, user, server):
    user.review(server.finished_game(goal=2), "?move=1")
    for go_on in (
        user.button("Dismiss").click,
        user.button("Later move").click,
        lambda: page.keyboard.press("ArrowLeft"),
    ):
        choose(page, {"name": "game.json", "mimeType": "application/json", "buffer": b"[]"})
        page.get_by_text("this is not a game record").click()
        expect(page.get_by_role("alert")).to_be_visible()
        go_on()
        expect(page.get_by_role("alert")).to_be_hidden()
