"""Other tabs, a busy solver, and a server that goes away."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

SMALL_SOLVE, LARGE_SOLVE = 1, 50_000_000
"""In positions. The second is about the standard game's."""


def test_a_second_tab_follows_the_game_and_an_agent_moves_once(page, user, server):
    hosted = server.game(["Ada", "trader"], goal=3)
    user.sit_at(hosted)
    page.get_by_label("Pace").select_option("instant")
    second = page.context.new_page()
    second.goto(page.url)
    expect(second.locator("main")).to_have_attribute("data-at", "0")
    for mover, moves in ((page, "2"), (second, "4")):
        mover.keyboard.press("r")
        for tab in (page, second):
            expect(tab.locator("main")).to_have_attribute("data-at", moves)
            expect(tab.get_by_role("alert")).to_be_hidden()
    assert len(hosted.game.record.moves) == 4


def test_a_small_game_is_solved_beside_a_large_one(page, user, server, tmp_path, monkeypatch):
    monkeypatch.setenv("SHAPES_CACHE_DIR", str(tmp_path))
    with server.lobby.judges.queue.turn(LARGE_SOLVE):
        user.start("Ada", ["optimal"], goal=2)
        expect(page.locator(".odds .tag")).to_have_text("exact")


def test_each_view_says_what_it_waits_for(page, user, server, tmp_path, monkeypatch):
    monkeypatch.setenv("SHAPES_CACHE_DIR", str(tmp_path))
    with server.lobby.judges.queue.turn(SMALL_SOLVE):
        hosted = server.game(["optimal", "Ada"], goal=2)
        for address in ("explore?goal=2", f"review/{hosted.id}", f"game/{hosted.id}"):
            user.visit(f"/#/{address}")
            expect(page.locator(".waiting")).to_contain_text("busy with other rules")
        expect(page.locator(".status")).to_contain_text("optimal is waiting")
    expect(page.locator(".status")).to_have_text("Ada to move.")
    expect(page.locator(".waiting")).to_have_count(0)


def test_the_explorer_drops_its_answer_without_the_server_and_recovers(page, user, server):
    page.goto("/#/explore?goal=3&me=0-0-2-0&other=0-0-0-0")
    expect(page.get_by_role("heading", level=1)).to_have_text("Best: roll")
    server.stop()
    triangles = page.get_by_label("To move: triangles", exact=True)
    triangles.fill("3")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    assert page.locator(".answer table").count() == 0
    server.start()
    expect(page.get_by_role("heading", level=1)).to_have_text("Best: exchange triangles")
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(triangles).to_be_focused()


def test_an_agents_move_and_a_poll_are_tried_again_after_a_failure(page, user, server):
    hosted = server.game(["trader", "Ada"], goal=3)
    for fault in (lambda route: route.fulfill(status=502), lambda route: route.abort()):
        page.route("**/moves", fault, times=1)
    user.sit_at(hosted)
    expect(page.get_by_role("alert")).to_be_visible()
    expect(page.locator(".status")).to_have_text("Ada to move.")
    expect(page.get_by_role("alert")).to_be_hidden()

    page.route(f"**/games/{hosted.id}", lambda route: route.fulfill(status=502), times=1)
    expect(page.get_by_role("alert")).to_be_visible()
    with hosted.lock:
        hosted.game.play(0)
    expect(page.locator("main")).to_have_attribute("data-at", "3")


def test_a_slow_move_shows_that_the_page_waits(page, user, server):
    user.sit_at(server.game(["Ada", "trader"], goal=3))
    held = []
    page.route("**/moves", lambda route: held.append(route) if route.request.post_data_json["at"] else route.fallback())
    user.press("r")
    while not held:
        page.wait_for_timeout(50)
    expect(page.get_by_text("Waiting for the server")).to_be_visible()
    held[0].continue_()
    expect(page.locator("main")).to_have_attribute("data-at", "2")
    expect(page.get_by_text("Waiting for the server")).to_be_hidden()


def test_the_start_page_keeps_its_choices_through_a_restart_and_learns_of_new_agents(page, user, server):
    page.goto("/")
    page.get_by_label("Name in seat 1").fill("Ada")
    server.stop()
    user.button("Start the game").click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    server.start("lookahead,depth=2")
    expect(user.seat(2)).to_contain_text("lookahead,depth=2")
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.get_by_label("Name in seat 1")).to_have_value("Ada")


def test_a_failed_download_says_so(page, user, server):
    user.review(server.finished_game(goal=2))
    server.stop()
    user.button("Download the record").click()
    expect(page.get_by_role("alert")).to_contain_text("The record was not downloaded.")
