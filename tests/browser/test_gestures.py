"""One gesture does one thing. Its second half comes only once the page has changed, which is when it would do harm."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def double_click(page, control, wait):
    control.click()
    wait()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


def hold_enter(page, control, wait):
    control.focus()
    page.keyboard.down("Enter")
    wait()
    for _ in range(3):
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")


def hold_r(page, control, wait):
    page.keyboard.down("r")
    wait()
    page.keyboard.down("r")
    page.keyboard.up("r")


MOMENTS = {
    "the next turn": (2, lambda record: True, "Bo to move."),
    "a gift": (4, lambda record: record.position.gift is not None, "must give away"),
    "the win": (2, lambda record: record.winner is not None, "wins."),
}


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_roll_stops_at(page, user, server, moment):
    seats, reached, status = MOMENTS[moment]
    for games, gesture in enumerate((double_click, hold_enter, hold_r), 1):
        hosted = server.game(["Ada", "Bo", "Cy", "Di"][:seats], goal=3, before=reached)
        user.sit_at(hosted)
        gesture(page, user.button("Roll"), lambda: expect(page.locator(".status")).to_contain_text(status))
        assert user.sent("/moves") == games
        assert page.evaluate("location.hash") == f"#/game/{hosted.id}"


def test_a_double_tap_that_the_phone_does_not_count_is_one_move(page, user, server):
    user.sit_at(server.game(goal=3))
    box = user.button("Roll").bounding_box()
    devtools = page.context.new_cdp_session(page)
    now = page.evaluate("Date.now() / 1000")

    def tap(at):
        finger = {"x": box["x"] + 20, "y": box["y"] + 20}
        devtools.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [finger], "timestamp": at})
        devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": [], "timestamp": at + 0.02})

    user.play(lambda: tap(now))
    tap(now + 0.15)
    assert user.sent("/moves") == 1


def test_start_makes_one_game(page, user):
    page.goto("/")
    page.get_by_label("Squares to win").fill("2")
    page.locator("main form").evaluate("form => { form.requestSubmit(); form.requestSubmit() }")
    assert user.my_turn()
    for games, gesture in enumerate((double_click, hold_enter), 2):
        user.visit("/")
        gesture(page, user.button("Start the game"), user.my_turn)
        assert (user.sent("/games"), user.sent("/moves")) == (games, 0)


def test_a_double_click_adds_or_removes_one_seat_and_steps_twice(page, user, server):
    page.goto("/")
    for _ in range(3):
        user.button("Add a seat").click()
    user.button("Remove seat 2").dblclick()
    assert page.locator(".seat-row").count() == 4

    user.review(server.game(goal=3, until=lambda record: len(record.moves) == 4), "?move=1")
    user.button("Later move").dblclick()
    expect(page.locator(".stepper h2")).to_have_text("Turn 3")


@pytest.mark.parametrize(
    ("key", "players"), [("r", ["Ada", "Bo"]), ("Enter", ["Ada", "Bo"]), ("r", ["Ada", "roller", "Bo"])]
)
def test_a_key_pressed_twice_does_not_play_the_next_persons_turn(page, user, server, key, players):
    page.clock.install()
    user.sit_at(server.game(players, goal=3))
    page.get_by_label("Pace").select_option("instant")
    user.button("Roll").focus()
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 60)
    user.press(key)
    page.clock.run_for(250)
    expect(page.locator(".status")).to_have_text("Bo to move.")
    page.keyboard.press(key)
    assert user.sent("/moves") == len(players) - 1
    page.clock.run_for(300)
    user.press(key)


def test_enter_pressed_twice_on_start_does_not_roll(page, user):
    page.goto("/")
    page.get_by_label("Squares to win").fill("2")
    user.button("Start the game").focus()
    devtools, now = page.context.new_cdp_session(page), page.evaluate("Date.now() / 1000")

    def enter(at):
        key = {"key": "Enter", "windowsVirtualKeyCode": 13, "timestamp": at}
        devtools.send("Input.dispatchKeyEvent", {"type": "keyDown", "text": "\r", **key})
        devtools.send("Input.dispatchKeyEvent", {"type": "keyUp", **key})

    enter(now)
    expect(user.button("Roll")).to_be_focused()
    enter(now + 0.25)
    assert user.sent("/moves") == 0
    user.play(lambda: enter(now + 1))


@pytest.mark.parametrize("screen", [(1280, 800), (390, 720)], ids=str)
def test_a_double_click_on_a_move_chooses_that_move(page, user, server, screen):
    page.set_viewport_size(dict(zip(("width", "height"), screen, strict=True)))
    user.review(server.game(goal=3, until=lambda record: len(record.moves) == 24), "?move=12")
    row = page.locator(".move-list tbody tr").nth(13)
    double_click(page, row, lambda: expect(page.locator(".stepper h2")).to_have_text("Turn 14"))
    expect(page.locator(".stepper h2")).to_have_text("Turn 14")
