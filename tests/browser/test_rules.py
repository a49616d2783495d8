"""Rule options, and the agents that can play under them."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from shapes_env import Rules
from shapes_env.agents.loading import PRETRAINED
from shapes_training import train

pytestmark = pytest.mark.browser


def rules_dialog(page):
    page.get_by_role("button", name="Rules", exact=True).click()
    expect(page.get_by_role("dialog")).to_be_visible()
    text = page.get_by_role("dialog").inner_text()
    page.keyboard.press("Escape")
    return text


def test_the_dialog_gives_the_rules_of_each_view_in_words(page, user, server):
    hosted = server.finished_game(["Ada", "Bo", "Cy"], goal=4, octagon_spent=True, gift="next", shortfall="whole")
    for show in (user.sit_at, user.review):
        show(hosted)
        text = rules_dialog(page)
        for words in ("hold 4 squares", "One octagon, if you have any", "goes to the next player", "they stay"):
            assert words in text
        expect(page.locator("main")).to_contain_text("An octagon that stops a loss is spent.")
        assert "=" not in page.locator("main").inner_text()

    page.goto("/#/explore?goal=2")
    expect(page.locator(".answer table")).to_be_visible()
    assert "hold 2 squares" in rules_dialog(page)
    page.get_by_role("link", name="New game").click()
    expect(user.seat(1)).to_be_visible()
    page.get_by_label("Squares to win").fill("17")
    assert "hold 17 squares" in rules_dialog(page)


def test_house_rules_reach_the_game_the_dialog_the_record_and_the_explorer(page, user):
    page.goto("/")
    user.seat(2).select_option("trader")
    page.get_by_label("Squares to win").fill("2")
    page.get_by_text("House rules").click()
    preset = page.get_by_role("combobox", name="Preset")
    preset.select_option("perilous")
    expect(page.get_by_label("1-1")).to_have_value("lose_squares")
    page.get_by_label("3-3").select_option("nothing")
    expect(preset).to_have_value("")
    page.get_by_role("spinbutton", name="A square", exact=True).fill("2")
    user.button("Start the game").click()
    page.get_by_label("Pace").select_option("instant")
    expect(user.button("Exchange triangles")).to_contain_text("2")
    assert "2 triangles for a square" in rules_dialog(page)
    expect(page.locator("#rules-doubles tr").first.locator("span")).to_have_text(["1-1", "2-2", "4-4", "6-6"])

    while user.my_turn():
        user.press("r")
    page.keyboard.press("v")
    doubles = ["lose_squares", "lose_squares", "nothing", "lose_squares", "lose_shape", "lose_squares"]
    assert user.download().rules == Rules(goal=2, doubles=doubles, prices=[3, 2, 3])

    page.get_by_role("link", name="Open in the explorer").click()
    expect(page.get_by_label("3-3")).to_have_value("nothing")
    page.get_by_label("To move: squares", exact=True).fill("1")
    page.get_by_label("To move: triangles", exact=True).fill("2")
    expect(page.locator(".answer tr.best")).to_contain_text("Exchange triangles100.00%")


def test_an_agent_that_cannot_play_is_not_offered_and_a_seat_that_has_one_is_named(page, user):
    page.goto("/")
    user.seat(2).select_option("optimal")
    for _ in range(4):
        user.button("Add a seat").click()
    expect(user.seat(6).locator("option[value=optimal]")).to_have_js_property("disabled", True)
    expect(page.locator(".seat-row").nth(1)).to_contain_text("only at tables of two or three")
    user.button("Start the game").click()
    expect(page.get_by_role("alert")).to_have_text("Seat 2: optimal plays only at tables of two or three.")

    for number in (6, 5, 4):
        user.button(f"Remove seat {number}").click()
    expect(page.locator(".seat-row").nth(1)).to_contain_text("needs a goal up to 3")
    expect(page.get_by_role("alert")).to_be_hidden()
    page.get_by_label("Squares to win").fill("1")
    expect(user.seat(3).locator("option[value=optimal]")).to_have_js_property("disabled", False)
    user.button("Start the game").click()
    assert user.my_turn()


def test_an_agent_under_rules_that_it_was_not_trained_for_gets_a_note(page, user, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(PRETRAINED / "general.safetensors", "mine.safetensors")
    server.stop()
    server.start("mine.safetensors")
    note = "mine.safetensors was not trained for these rules, so it may play badly."
    page.goto("/")
    user.seat(2).select_option("mine.safetensors")
    page.get_by_label("Squares to win").fill("2")
    page.get_by_text("House rules").click()
    page.get_by_label("An octagon that stops a loss").select_option("is spent")
    expect(page.locator(".seat-row").last).to_contain_text(note)
    user.button("Start the game").click()
    expect(page.locator(".table .note")).to_have_text([note])

    page.goto("/#/explore?goal=2&octagon_spent=true&agent=mine.safetensors")
    expect(page.locator(".answer .note")).to_have_text([note])
    page.get_by_label("Agent").select_option("pretrained")
    expect(page.locator(".answer")).to_contain_text(re.compile("pretrained gives"))
    assert page.locator(".note:visible").count() == 0


def test_an_agent_from_a_file_gets_the_note_under_another_goal_only(page, user, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = {"total_steps": 4096, "game.goal": 3, "report": False}
    train("smoke", "mine", overrides=settings, progress=False)
    server.stop()
    server.start("mine")
    for goal, notes in [(2, ["mine was not trained for these rules, so it may play badly."]), (3, [])]:
        user.sit_at(server.game(["Ada", "mine"], goal=goal))
        assert page.locator(".note:visible").all_inner_texts() == notes
        user.visit(f"/#/explore?goal={goal}&agent=mine")
        expect(page.locator(".answer table")).to_be_visible()
        assert page.locator(".note:visible").all_inner_texts() == notes


def test_a_field_that_is_empty_or_too_large_is_named_in_plain_words(page, user):
    page.goto("/")
    page.get_by_text("House rules").click()
    for label, text, error in [
        ("A square", "7", "“How many cards buy a square” must be a whole number from 1 to 6."),
        ("Squares to win", "", "“Squares to win” must be a whole number from 1 to 30."),
    ]:
        page.get_by_role("spinbutton", name=label, exact=True).fill(text)
        page.get_by_role("button", name="Rules", exact=True).click()
        expect(page.get_by_role("alert")).to_have_text(error)
