"""With the keyboard alone, and with a screen reader."""

import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_the_start_page_keeps_the_focus_as_seats_come_and_go(page, user):
    page.goto("/")
    user.button("Add a seat").focus()
    for _ in range(5):
        page.keyboard.press("Enter")
    expect(page.locator(".seat-row")).to_have_count(6)
    expect(user.button("Add a seat")).to_be_focused()
    user.button("Remove seat 6").focus()
    for last in (5, 4, 3, 2, 2):
        page.keyboard.press("Enter")
        expect(user.button(f"Remove seat {last}")).to_be_focused()
    user.seat(2).focus()
    page.keyboard.press("ArrowDown")
    expect(user.seat(2)).to_have_value("optimal")
    expect(user.seat(2)).to_be_focused()
    page.get_by_label("Squares to win").fill("2")
    page.keyboard.press("Enter")
    expect(user.button("Roll")).to_be_focused()


def test_the_pace_keeps_the_focus_and_the_keys_still_play(page, user, server):
    user.sit_at(server.game(goal=3))
    pace = page.get_by_label("Pace")
    pace.focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("s")
    user.press("r")
    expect(pace).to_be_focused()
    expect(pace).to_have_value("0")


def test_a_hint_is_announced(page, user, server):
    user.sit_at(server.game(goal=3))
    page.keyboard.press("h")
    expect(page.locator("[aria-live]")).to_have_text(re.compile(r"Best: roll\. Win probability: roll \d\d\.\d\d%\."))


def test_a_gift_goes_to_the_number_on_the_board_and_the_focus_comes_back(page, user, server):
    def second_seat_owes(record):
        return record.position.gift is not None and record.position.to_move == 1

    hosted = server.game(["Ada", "Bo", "Cy", "Di"], before=second_seat_owes)
    user.sit_at(hosted)
    user.button("Roll").focus()
    user.press("Enter")
    expect(page.get_by_role("group", name="Your move")).to_be_focused()
    expect(page.locator(".action .seat-number")).to_have_text(["1", "3", "4"])
    before = user.hands()
    user.press(page.locator(".seat", has_text="Ada").locator(".seat-number").inner_text())
    assert [sum(new) - sum(old) for old, new in zip(before, user.hands(), strict=True)] == [1, -1, 0, 0]
    expect(user.button("Roll")).to_be_focused()


def test_the_review_and_the_explorer_keep_the_focus(page, user, server):
    user.review(server.game(goal=3, until=lambda record: len(record.moves) == 4), "?move=2")
    user.button("Earlier move").focus()
    page.keyboard.press("Enter")
    expect(user.button("Earlier move")).to_be_disabled()
    expect(user.button("Earlier move")).to_be_focused()
    link = page.get_by_role("link", name="Open in the explorer")
    link.focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator("[aria-live]")).to_contain_text("Bo rolled")
    expect(link).to_be_focused()

    page.keyboard.press("Enter")
    expect(page.locator("[aria-live]")).to_contain_text("Best: roll")
    page.keyboard.press("Tab")
    expect(page.get_by_label("To move: circles", exact=True)).to_be_focused()
    page.get_by_label("Squares to win").fill("2")
    user.button("Apply").press("Enter")
    expect(page).to_have_url(re.compile("goal=2"))
    expect(user.button("Apply")).to_be_focused()


@pytest.mark.parametrize("name", ["roller", "hoarder", "greedy"])
def test_typing_a_name_in_a_seats_menu_chooses_that_agent(page, user, name):
    page.goto("/")
    page.get_by_label("Squares to win").fill("2")
    user.seat(1).focus()
    page.keyboard.type(name)
    expect(user.seat(1)).to_have_value(name)
    user.button("Start the game").click()
    expect(page.locator(".seat h3 bdi").first).to_have_text(name)
