"""Whole games, and what the table says during them."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from shapes_env import Rules, exact
from shapes_env.game.state import Move
from shapes_env.records.record import Record
from shapes_env.rules import ROLL, Throw

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_two_player_game_with_hints_a_reload_and_the_review(page, user):
    user.start(MARKUP, ["optimal"], goal=3)
    solution, turns = exact.solve(goal=3), 0
    while user.my_turn():
        turns += 1
        user.hint()
        expect(page.locator(".odds")).to_contain_text("exact")
        if turns == 2:
            before = user.hands(), page.locator(".log").inner_text()
            page.reload()
            user.hint()
            assert (user.hands(), page.locator(".log").inner_text()) == before
        shown = [float(text.partition("%")[0]) / 100 for text in page.locator(".value").all_inner_texts()]
        assert shown == pytest.approx(list(solution.action_values(*user.hands()).values()), abs=6e-5)
        user.play(page.locator(".action.best").click)
    assert turns > 2
    last = user.hands()

    page.get_by_role("link", name="Review the game").click()
    record = user.download()
    assert (record.players, record.position.hands) == ((MARKUP, "optimal"), last)
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{record.players[record.winner]} wins.")
    expect(page.locator(".ledger caption")).to_have_text([MARKUP, "optimal"])
    expect(page.get_by_role("row", name="Own errors").locator("td")).to_have_text(["0.00", "0.00"])
    assert len(page.locator("polyline").first.get_attribute("points").split()) == len(record.positions)
    assert page.locator("main img").count() == 0


def test_a_larger_table_gets_estimates_that_add_up_and_a_result_that_is_none(page, user):
    user.start("Ada", ["trader"] * 5, goal=2)
    user.hint()
    expect(page.locator(".value")).to_contain_text("≈")
    expect(page.locator(".odds .tag")).to_have_text("estimate")
    while user.my_turn():
        assert sum(int(text.strip("≈%")) for text in page.locator(".odds b").all_inner_texts()) == 100
        user.play(page.locator(".action[aria-disabled=false]").first.click)
    assert sorted(page.locator(".odds b").all_inner_texts()) == ["0%"] * 5 + ["100%"]


def test_names_are_shown_as_typed(page, user):
    scotland = "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
    names = ["山田\u3000太郎", "👩\u200d💻 Sam", "علی\u200cنقی", "Jean\xa0Luc", scotland]
    page.goto("/")
    user.seat(2).select_option("")
    for number, name in enumerate(names, 1):
        if number > 2:
            user.button("Add a seat").click()
            user.seat(number).select_option("")
        page.get_by_label(f"Name in seat {number}").fill(name)
    user.button("Start the game").click()
    assert user.my_turn()
    assert page.locator(".seat h3 bdi").all_text_contents() == names
    user.press("r")
    assert page.locator(".tray bdi").text_content() == names[0]
    assert page.locator(".status").text_content() == f"{names[1]} to move."
    expect(page.locator(".odds .name")).to_have_count(len(names))
    assert page.locator(".odds .name").all_text_contents() == names
    page.goto(page.url.replace("/game/", "/review/"))
    assert list(user.download().players) == page.locator(".ledger caption").all_text_contents() == names


def test_a_double_and_a_hint_name_their_units(page, user, server):
    def double_cost_a_card(record):
        return (
            record.moves
            and record.winner is None
            and sum(record.position.hands[0]) < sum(record.positions[-2].hands[0])
        )

    hosted = server.game(goal=3, until=double_cost_a_card)
    solution, record = exact.solve(goal=3), hosted.game.record
    after = 1 - solution.win_probability(*record.position.hands[::-1])
    lost = 100 * (solution.action_values(*record.positions[-2].hands)[0] - after)
    user.sit_at(hosted)
    expect(page.locator(".tray")).to_contain_text(f"Ada's win probability: \N{MINUS SIGN}{lost:.2f} percentage points.")
    expect(page.locator(".log b").first).to_have_text(f"\N{MINUS SIGN}{lost:.2f}")
    expect(page.locator("aside")).to_contain_text("win probability, in percentage points")
    user.hint()
    expect(page.locator(".tray")).to_contain_text("your win probability")


def test_the_sidebar_and_the_hint_give_one_figure(page, user, server):
    def can_win(record):
        _, triangles, squares, _ = record.position.hands[record.position.to_move]
        return record.winner is None and record.position.gift is None and triangles in (1, 2) and squares == 2

    hosted = server.game(["Ada", "Bo", "Cy", "Di"], goal=3, prices=(3, 1, 3), until=can_win)
    user.sit_at(hosted)
    user.hint()
    expect(page.locator(".action.best")).to_contain_text("100.0%")
    expect(page.locator(".odds b").nth(hosted.game.record.position.to_move)).to_contain_text("100%")


def test_a_game_that_reaches_the_limit_says_why_it_stops_and_lists_every_move(page, user, server):
    record = Record(Rules(goal=2), ("human", "human"))
    record = replace(
        record,
        moves=tuple(Move(record.position._replace(to_move=turn % 2), ROLL, Throw((1, 1))) for turn in range(999)),
    )
    user.sit_at(server.lobby.open_copy(record))
    user.press("r")
    expect(page.locator(".status")).to_contain_text("the limit is 500 rounds")
    expect(page.locator(".log li")).to_have_count(1000)
    expect(page.locator(".log .turn").last).to_have_text("1")
