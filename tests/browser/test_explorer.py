"""The explorer, and addresses that are wrong."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

WIN_IN_HAND = "goal=3&me=0-3-2-0&other=0-3-2-0"
FOR_FOUR = """from shapes_env import Rules
def policy(observations, masks):
    return masks.argmax(axis=1)
policy.rules = Rules(4)
"""


def expect_answer(page, best, note):
    expect(page.locator(".answer .note", has_text=note)).to_be_visible()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Best: {best}")


def test_the_best_move_stands_beside_an_agents_and_the_address_keeps_both(page, user):
    page.goto("/#/explore?goal=3&me=0-0-0-0&other=0-3-2-0")
    page.get_by_label("Agent").select_option("roller")
    page.get_by_label("To move: triangles", exact=True).fill("3")
    user.button("More (To move: squares)").dblclick()
    for _ in range(2):
        # The other wins next turn, so a roll wins only with one six: 10 throws in 36.
        expect(page.locator(".answer tbody tr").first).to_have_text("Roll27.78%72.22plays")
        expect(page.locator(".answer")).to_contain_text("roller gives away 72.22 percentage points")
        page.reload()
    page.get_by_label("To move: squares", exact=True).fill("3")
    expect(page.locator(".answer")).to_have_text("To move: squares must be a whole number from 0 to 2.")


def test_rules_wait_for_apply_and_a_lower_goal_takes_squares_away(page, user):
    page.goto(f"/#/explore?{WIN_IN_HAND}")
    page.get_by_label("Squares to win").fill("99")
    user.button("Apply").click()
    page.get_by_label("To move: circles", exact=True).fill("1")
    expect(page).to_have_url(re.compile("me=1-3-2-0.*goal=3"))
    expect(page.get_by_role("heading", level=1)).to_have_text("Best: exchange triangles")
    page.get_by_label("Squares to win").fill("2")
    user.button("Apply").click()
    expect_answer(page, "exchange triangles", "To move: squares went from 2 to 1")
    expect(page).to_have_url(re.compile("me=1-3-1-0&other=0-3-1-0&goal=2"))


def test_each_part_of_an_address_that_cannot_be_used_is_named(page, user):
    for part in ["other=1-2-3", "other=0-0-0-99999", "prices=2,2", "doubles=kind", "octagon_spent=2", "num_players=4"]:
        user.visit(f"/#/explore?{part}&{WIN_IN_HAND}")
        expect_answer(page, "exchange triangles", f"The address has {part},")
    user.visit(f"/#/explore?{WIN_IN_HAND}&gaol=5")
    expect_answer(page, "exchange triangles", '"gaol"')
    user.visit("/#/explore?goal=3&me=0-3-7-0")
    expect_answer(page, "exchange triangles", "squares went from 7 to 2")
    user.visit("/#/explore?goal=2&doubles=standard&gift=next&agent=trader")
    expect(page.locator(".answer table")).to_be_visible()
    assert page.locator(".note:visible").count() == 0


def test_an_agent_that_cannot_play_leaves_the_best_move(page, user, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("for_four.py").write_text(FOR_FOUR)
    server.stop()
    server.start("for_four.py:policy")
    for agent, note in [("&agent=runs/gone", "No agent 'runs/gone' is on offer"), ("", "was made for 4 players")]:
        user.visit(f"/#/explore?{WIN_IN_HAND}{agent}")
        expect_answer(page, "exchange triangles", note)
    user.visit("/#/explore?goal=30&me=0-3-29-0&other=0-3-29-0&agent=optimal")
    expect_answer(page, "exchange triangles", "too large to solve")


def test_it_says_exact_only_where_no_cap_matters(page):
    page.goto("/#/explore?goal=2&doubles=perilous&octagon_spent=true&me=0-0-0-0&other=0-0-0-0")
    expect(page.locator(".answer .heading .tag")).to_have_text("exact")
    page.get_by_label("To move: octagons", exact=True).fill("4")
    expect(page.locator(".answer .heading .tag")).to_have_text("estimate")
    expect(page.locator(".answer")).to_contain_text("too large for the solution")


def test_the_addresses_that_earlier_releases_wrote_still_open(page, user, server):
    hosted = server.finished_game(goal=2)
    explorer = "explore?me=0-3-1-0&other=1-2-0-1&goal=2&shortfall=whole&octagon_spent=true&agent="
    for address, shown in [
        ("", "A race with two dice"),
        (f"game/{hosted.id}", "Review the game"),
        (f"review/{hosted.id}", "Luck and skill"),
        (explorer, "Best: exchange triangles"),
        (f"{explorer}roller", "roller gives away"),
    ]:
        user.visit(f"/#/{address}")
        expect(page.locator("main")).to_contain_text(shown)
        assert page.locator("#problem:visible, .note:visible").count() == 0
    assert user.hands() == ((0, 3, 1, 0), (1, 2, 0, 1))
    expect(page.get_by_label("A loss of too many squares")).to_have_value("whole")
    expect(page.get_by_label("An octagon that stops a loss")).to_have_value("true")


def test_an_address_of_no_page_or_no_game_says_so(page, user):
    for address, error in [("nowhere", "no page"), ("game/", "no page"), ("game/1", "gone"), ("review/1", "gone")]:
        user.visit(f"/#/{address}")
        expect(page.get_by_role("alert")).to_contain_text(error)
        expect(page.locator("main .primary")).to_contain_text("Start")


def test_enter_applies_a_goal_and_until_then_a_note_says_that_it_waits(page):
    page.goto("/#/explore?goal=3&me=0-3-1-0&other=0-3-1-0")
    expect(page.locator(".answer table")).not_to_contain_text("100.00%")
    page.get_by_label("Squares to win").fill("2")
    expect(page.get_by_text("still for the rules as they were")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator(".answer tr.best")).to_contain_text("100.00%")
    expect(page).to_have_url(re.compile("goal=2"))
    expect(page.get_by_text("still for the rules as they were")).to_be_hidden()
