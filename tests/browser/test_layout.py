"""What must be in view, and legible, on each size of screen."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

SCREENS = [(1280, 800), (1024, 640), (390, 720), (320, 568), (740, 360), (667, 375)]
NAMES = ["Ada", "Bartholomew Montgomery-Smith", "pretrained 3", "pretrained 4", "pretrained 5", "Zoë"]
HOUSE_RULES = {"doubles": "perilous", "prices": (2, 4, 2), "octagon_spent": True, "shortfall": "whole"}

OUT_OF_VIEW = """elements => elements.filter(element => {
    const { left, top, right, bottom } = element.getBoundingClientRect();
    const points = [[left + 8, top + 8], [right - 8, bottom - 8]];
    const isCovered = points.some(point => !element.contains(document.elementFromPoint(...point)));
    return isCovered || left < 0 || top < 0 || right > innerWidth || bottom > innerHeight + 0.5;
}).map(element => element.textContent)"""
SMALLEST_FONT = "elements => Math.min(...elements.map(element => parseFloat(getComputedStyle(element).fontSize)))"

CUT_SHORT = """menus => menus.filter(menu => {
    const shown = menu.offsetWidth;
    menu.style.width = "max-content";
    const needed = menu.offsetWidth;
    menu.style.width = "";
    return needed > shown;
}).map(menu => menu.value)"""


def screens(page):
    for width, height in SCREENS:
        page.set_viewport_size({"width": width, "height": height})
        page.evaluate("scrollTo(0, 0)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        yield width, height


def out_of_view(page, selector):
    assert page.locator(selector).count() > 0
    return page.locator(selector).evaluate_all(OUT_OF_VIEW)


@pytest.mark.parametrize(("seats", "giving"), [(2, False), (3, False), (4, True), (5, True), (6, False), (6, True)])
def test_the_boards_the_controls_and_a_legible_hint_are_all_in_view(page, user, server, seats, giving):
    def after_a_double(record):
        dice = record.moves and record.winner is None and record.moves[-1].throw and record.moves[-1].throw.dice
        return dice and dice[0] == dice[1] and (record.position.gift is not None) == giving

    user.sit_at(server.game(NAMES[:seats], goal=3 if seats == 2 else 9, until=after_a_double))
    user.hint()
    for screen in screens(page):
        assert out_of_view(page, ".seat, .tray, .controls .button") == [], screen
        assert page.locator(".value").evaluate_all(SMALLEST_FONT) >= 12


@pytest.mark.parametrize(("seats", "options"), [(2, {}), (6, {}), (6, HOUSE_RULES)], ids=["2", "6", "house rules"])
def test_the_position_is_in_view_while_stepping_through_a_review(page, user, server, seats, options):
    user.review(server.finished_game(NAMES[:seats], goal=3, **options), "?move=2")
    page.set_viewport_size({"width": 1280, "height": 800})
    assert out_of_view(page, ".plot, .stepper, .seat, .move-list [aria-current]") == []
    for screen in screens(page):
        for step in (page.locator(".move-list tbody tr").first.click, user.button("Later move").click):
            step()
            assert out_of_view(page, ".stepper, .seat") == [], screen


def test_the_explorers_best_move_is_in_view_with_the_hands(page):
    page.goto("/#/explore?goal=3&me=3-3-1-0&other=12-2-2-1")
    expect(page.locator(".answer table")).to_be_visible()
    for screen in screens(page):
        assert out_of_view(page, ".seat, .counter input, .answer h1") == [], screen


def test_the_start_page_and_the_rules_fit_across(page, user):
    page.goto("/")
    for _ in range(4):
        user.button("Add a seat").click()
    page.get_by_text("House rules").click()
    user.button("Rules").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    for screen in screens(page):
        assert page.get_by_role("dialog").evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth"), screen
        assert out_of_view(page, "#close-rules") == [], screen


def test_no_menu_of_house_rules_is_cut_short(page, user):
    for address in ("/", "/#/explore?goal=2"):
        user.visit(address)
        page.get_by_text("House rules").click()
        for screen in screens(page):
            assert page.locator("details select").evaluate_all(CUT_SHORT) == [], screen


def test_four_gift_buttons_show_whole_names_on_the_smallest_phone(page, user, server):
    def ada_owes(record):
        return record.position.gift is not None and record.position.to_move == 0

    page.set_viewport_size({"width": 320, "height": 568})
    user.sit_at(server.game(["Ada", *["pretrained"] * 4], until=ada_owes))
    names = page.locator(".action .title bdi")
    expect(names).to_have_text([f"pretrained #{seat}" for seat in range(2, 6)])
    assert names.evaluate_all("all => all.every(name => name.scrollHeight <= name.clientHeight + 2)")
    assert out_of_view(page, ".action") == []
    expect(user.button("Give to pretrained #3")).to_be_visible()


def test_the_logo_and_the_links_have_names_and_fit_a_finger(page, user, server):
    user.sit_at(server.game(goal=3))
    for width in (390, 320):
        page.set_viewport_size({"width": width, "height": 720})
        assert (
            page.locator("header").evaluate("header => header.lastElementChild.getBoundingClientRect().right")
            < width - 7
        )
        links = [
            page.get_by_role("link", name=name, exact=True) for name in ("Shapes", "New game", "Table", "Explorer")
        ]
        for control in (*links, user.button("Rules"), user.button("Download"), user.button("Delete")):
            box = control.bounding_box()
            assert min(box["width"], box["height"]) >= 44
