import shutil
import socket
import threading
import warnings

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from shapes_app.web.api import create_app
from shapes_app.web.guard import Hosts
from shapes_app.web.lobby import Lobby, Roster
from shapes_env import Rules, UntrainedRulesWarning, read_record
from shapes_env.records.record import RecordedGame
from shapes_env.rules import legal_actions

PATIENCE_MILLISECONDS = 120_000
"""A first run compiles the kernels and solves the game."""


OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Chromium is not on PATH. .ci/browser installs it."
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


class Server:
    """The table's server in a thread. Its seed gives a test the same dice each time."""

    def __init__(self, folder):
        self.folder, self.port = folder, 0

    def start(self, *agents):
        self.lobby = Lobby(Roster(agents), self.folder, seed=1)
        self.listener = socket.create_server(("127.0.0.1", self.port))
        self.listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = self.listener.getsockname()[1]
        config = uvicorn.Config(create_app(self.lobby, Hosts.of()), log_level="warning", ws="none")
        self.uvicorn = uvicorn.Server(config)
        self.thread = threading.Thread(target=self.uvicorn.run, args=([self.listener],), daemon=True)
        self.thread.start()

    def stop(self):
        self.uvicorn.should_exit = True
        self.thread.join()
        self.listener.close()

    def game(self, players=("Ada", "Bo"), *, until=None, before=None, **options):
        """A hosted game, played `until` its record passes a test, or up to the move `before` it does.

        A name in the roster seats that agent. People take their first legal action.
        """
        rules = Rules(len(players), **options)
        agents = [name if name in self.lobby.roster.names else None for name in players]

        def moves_needed(hosted, seed):
            """Found on a twin with the same dice, which is not saved. None if the game ends first."""
            twin = RecordedGame(rules, players, seed)
            while not (before is None and (until is None or until(twin.record))):
                if twin.over:
                    return None
                play(twin, hosted)
                if before and before(twin.record):
                    return len(twin.record.moves) - 1
            return len(twin.record.moves)

        def play(game, hosted):
            position = game.record.position
            policy = hosted.policies[position.to_move]
            return game.play_for(policy) if policy else game.play(legal_actions(rules, position)[0])

        while True:
            hosted = self.lobby.open(rules, players, agents)
            if (count := moves_needed(hosted, hosted.game._seed)) is not None:
                break
            self.lobby.delete(hosted.id)
        for _ in range(count):
            play(hosted.game, hosted)
        return hosted

    def finished_game(self, players=("Ada", "Bo"), **options):
        return self.game(players, until=lambda record: record.winner is not None, **options)


@pytest.fixture
def server(games):
    warnings.simplefilter("ignore", UntrainedRulesWarning)  # as `shapes serve` does
    server = Server(games)
    server.start()
    yield server
    server.stop()


@pytest.fixture
def address(server):
    return f"http://127.0.0.1:{server.port}/"


@pytest.fixture
def page(browser, address):
    """A page whose tabs must end with no error of their own, having asked nothing of anyone but their server."""
    context = browser.new_context(base_url=address, reduced_motion="reduce", has_touch=True)
    context.set_default_timeout(PATIENCE_MILLISECONDS)
    faults = []

    def on_console(message):
        is_refusal = message.text.startswith("Failed to load resource") and "/api/" in message.location["url"]
        is_stopped = message.text.startswith("Failed to load resource: net::")
        if message.type in ("error", "warning") and not (is_refusal or is_stopped):
            faults.append(message.text)

    context.on("console", on_console)
    context.on("weberror", lambda error: faults.append(str(error.error)))
    context.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
    context.on("response", lambda response: response.status != 500 or faults.append(response.url))
    yield context.new_page()
    context.close()
    assert faults == []


class User:
    """What the tests do on the page, and read from it."""

    def __init__(self, page):
        self.page = page
        self.posts = []
        page.on("request", lambda request: request.method == "POST" and self.posts.append(request.url))

    def button(self, name):
        return self.page.get_by_role("button", name=name)

    def seat(self, number):
        return self.page.get_by_role("combobox", name=f"Seat {number}")

    def start(self, name, opponents, goal):
        self.page.goto("/")
        self.page.get_by_label("Name in seat 1").fill(name)
        for number, agent in enumerate(opponents, 2):
            if number > 2:
                self.button("Add a seat").click()
            self.seat(number).select_option(agent)
        self.page.get_by_label("Squares to win").fill(str(goal))
        self.button("Start the game").click()
        self.page.get_by_label("Pace").select_option("instant")

    def visit(self, address):
        """Load the page afresh, so that nothing of the last view can pass for the new one."""
        self.page.goto("about:blank")
        self.page.goto(address)

    def sit_at(self, hosted):
        self.visit(f"/#/game/{hosted.id}")
        expect(self.page.locator(".odds li").first).to_be_attached()

    def review(self, hosted, query=""):
        self.visit(f"/#/review/{hosted.id}{query}")
        expect(self.page.locator(".comment")).to_be_visible()

    def my_turn(self):
        """Wait for the agents, and tell whether the game goes on."""
        review = self.page.get_by_role("link", name="Review the game")
        expect(self.page.locator(".action[aria-disabled=false]").or_(review).first).to_be_visible()
        return not review.count()

    def play(self, act):
        moves = self.page.locator("main").get_attribute("data-at")
        act()
        expect(self.page.locator("main")).not_to_have_attribute("data-at", moves)

    def hand_over(self):
        """Wait as long as a table ignores the next person."""
        self.page.wait_for_timeout(350)

    def press(self, key):
        self.play(lambda: self.page.keyboard.press(key))

    def hint(self):
        self.button("Hint").click()
        expect(self.page.locator(".action.best")).to_contain_text("best")

    def hands(self):
        """As shown: the squares on each board, and the counts beside it."""
        shown = self.page.locator(".seat").evaluate_all(
            """seats => seats.map(seat => [
                ...[...seat.querySelectorAll(".pile b")].map(count => Number(count.textContent)),
                seat.querySelectorAll(".places .square").length,
            ])"""
        )
        return tuple((circles, triangles, squares, octagons) for circles, triangles, octagons, squares in shown)

    def download(self):
        with self.page.expect_download() as started:
            self.button("Download the record").click()
        return read_record(started.value.path())

    def sent(self, route):
        """How often the page has posted to a route. A request of our own first lets all earlier ones be counted."""
        with self.page.expect_request("**/icon.svg?mark"):
            self.page.evaluate("fetch('/static/icon.svg?mark').then(() => {})")
        return sum(url.endswith(route) for url in self.posts)


@pytest.fixture
def user(page):
    return User(page)
