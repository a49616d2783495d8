"""The main game and its review in the system's Firefox. Playwright drives only its own build, so Marionette does."""

import json
import shutil
import subprocess
import time

import pytest

from shapes_env import exact, read_record

pytestmark = pytest.mark.browser

PATIENCE = 120
"""Seconds, only so that a hang ends."""
OFFLINE = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@pytest.fixture
def firefox(tmp_path, start_process):
    from marionette_driver.marionette import Marionette  # only .ci/browser installs it

    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "Firefox is not on PATH. .ci/browser installs it."
    (profile := tmp_path / "profile").mkdir()
    own = {"marionette.port": 0, "browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
    lines = [f"user_pref({json.dumps(key)}, {json.dumps(value)});\n" for key, value in (OFFLINE | own).items()]
    (profile / "user.js").write_text("".join(lines))
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    start_process(program, "--headless", "--marionette", "--no-remote", "--profile", profile, **quiet)
    port = profile / "MarionetteActivePort"
    firefox = Marionette("127.0.0.1", int(wait_for(lambda: port.exists() and port.read_text())))
    firefox.start_session()
    firefox.timeout.implicit = PATIENCE
    firefox.set_window_rect(width=1280, height=900)
    yield firefox
    firefox.delete_session()


def test_a_game_with_hints_its_review_and_the_list(firefox, address, games, tmp_path):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def texts(selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)"
        return firefox.execute_script(script, [selector])

    def press(key):
        firefox.actions.sequence("key", "keyboard").send_keys(key).perform()

    def record():
        (path,) = games.glob("*.json")
        return read_record(path)

    firefox.navigate(address)
    find("#name-0").send_keys("Zoë")
    find("#seat-1 [value=optimal]").click()
    find(".rule-fields input").clear()
    find(".rule-fields input").send_keys("3")
    find(".setup > .primary").click()
    find("#pace [value='0']").click()
    solution = exact.solve(goal=3)
    while find("#hint[aria-disabled=false], #to-review").get_attribute("id") == "hint":
        before = record()
        press("h")
        best = find(".action.best")
        shown = [float(text.partition("%")[0]) / 100 for text in texts(".value")]
        assert shown == pytest.approx(list(solution.action_values(*before.position.hands).values()), abs=6e-5)
        best.click()
        find(f"main:not([data-at='{len(before.moves)}'])")
    played = record()
    assert (played.players, len(texts(".log li"))) == (("Zoë", "optimal"), len(played.moves))

    press("v")
    find(".move-list td").click()
    press("\ue014")  # WebDriver's right arrow
    assert (texts("h1"), texts(".stepper h2")) == ([played.ending], ["Turn 2"])
    assert len(find("polyline").get_attribute("points").split()) == len(played.positions)
    assert find(".move-list").rect["height"] > 200
    assert texts(".ledger tr:last-child td") == ["100.00%" if seat == played.winner else "0.00%" for seat in range(2)]
    assert texts("#problem:not([hidden])") == []

    find(".brand").click()
    assert played.ending in find(".saved li").text
    find("[aria-label='Download the record']").click()
    assert read_record(wait_for(lambda: [path for path in tmp_path.glob("*.json") if path.stat().st_size])[0]) == played
