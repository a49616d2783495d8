import json
import re
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import uvicorn

from shapes_app.web.api import create_app
from shapes_app.web.guard import MAX_BODY_BYTES, Hosts
from shapes_app.web.judging import SolveQueue
from shapes_app.web.lobby import Lobby, Roster
from shapes_env import Rules, exact, read_record
from shapes_env.base.documents import MAX_BYTES
from shapes_env.records.record import RecordedGame
from shapes_env.solver.core import machine as memory

PERSON = {"name": "Ada"}
TRADER = {"agent": "trader"}
STORED = Path(__file__).parents[1] / "fixtures" / "game-v1.json"
PATIENCE = 120
"""Seconds, only so that a hang ends."""


@contextmanager
def serving(lobby):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(create_app(lobby, Hosts.of()), log_level="warning", ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            with httpx.Client(base_url=address, timeout=PATIENCE, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join(PATIENCE)


@pytest.fixture(scope="module")
def client():
    with serving(Lobby(Roster())) as client:
        yield client


def start(client, *seats, **rules):
    response = client.post("/api/games", json={"seats": seats, "rules": {"goal": 3} | rules})
    assert response.status_code == 201, response.text
    return response.json()


def move(client, game, action=None):
    return client.post(f"/api/games/{game['id']}/moves", json={"at": game["at"], "action": action})


def finish(client, game):
    while not game["over"]:
        game = move(client, game, game["choices"][0]["action"] if game["choices"] else None).raise_for_status().json()
    return game


def when_ready(request):
    while (response := request()).status_code == 202:
        time.sleep(0.05)
    return response.raise_for_status().json()


def record_of(client, game):
    return client.get(f"/api/games/{game['id']}/record").text


def test_a_whole_game_is_hinted_reviewed_and_downloaded(client, tmp_path):
    game = start(client, PERSON, {"agent": "optimal"})
    hint = when_ready(lambda: client.get(f"/api/games/{game['id']}/hint"))
    assert hint["choices"][0]["chance"] == pytest.approx(exact.solve(goal=3).first_player_win_probability, abs=1e-5)
    game = finish(client, game)
    review = client.get(f"/api/games/{game['id']}/review").json()
    assert review["chances"][-1] == game["chances"] == [seat == game["winner"] for seat in range(2)]
    assert review["players"][1]["cost"] == 0
    (tmp_path / "game.json").write_text(record_of(client, game))
    assert [list(hand) for hand in read_record(tmp_path / "game.json").position.hands] == [
        seat["hand"] for seat in game["seats"]
    ]
    assert move(client, game, 0).status_code == 409


def test_three_players_at_a_small_goal_get_optimal_and_a_review_that_adds_up(client):
    game = start(client, PERSON, {"agent": "optimal"}, {"agent": "random"}, goal=1)
    hint = when_ready(lambda: client.get(f"/api/games/{game['id']}/hint"))
    assert (hint["source"], hint["exact"]) == ("equilibrium", True)
    assert hint["choices"][0]["chance"] == pytest.approx(exact.solve(num_players=3, goal=1).by_seat[0], abs=1e-5)
    review = client.get(f"/api/games/{finish(client, game)['id']}/review").json()
    assert [player["residual"] for player in review["players"]] == pytest.approx([0] * 3, abs=1e-4)
    assert review["players"][1]["cost"] == 0


def test_an_illegal_repeated_or_stale_move_leaves_the_game_as_it_was(client):
    opening = start(client, PERSON, TRADER, goal=2, octagon_spent=True, shortfall="whole")
    game = move(client, opening, 0).json()
    for state, action, status, cause in [
        (opening, 0, 409, "the game is at move 1"),
        (game | {"at": 7}, None, 409, "the game is at move 1"),
        (game, 0, 409, "chooses for itself"),
    ]:
        response = move(client, state, action)
        assert (response.status_code, cause in response.json()["error"]) == (status, True)
    game = move(client, game).json()
    before = record_of(client, game)
    assert len(json.loads(before)["moves"]) == 2
    for action, status, cause in [
        (3, 400, "Ada cannot exchange squares"),
        (-1, 400, "from 0 to 3"),
        (10**30, 400, "from 0 to 3"),
        (None, 409, "must choose"),
        (True, 422, "action"),
        ("0", 422, "action"),
    ]:
        response = move(client, game, action)
        assert (response.status_code, cause in response.json()["error"]) == (status, True)
    assert record_of(client, game) == before


def test_a_move_sent_many_times_at_once_is_played_once(client):
    game = start(client, PERSON, PERSON)
    with ThreadPoolExecutor(10) as pool:
        statuses = sorted(pool.map(lambda _: move(client, game, 0).status_code, range(10)))
    assert statuses == [200] + [409] * 9


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.test"},
        {"Host": "localhost.example.test"},
        {"Host": "example.test", "Origin": "http://example.test"},
        {"Origin": "http://example.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_a_foreign_host_or_origin_is_refused(client, headers):
    assert client.get("/", headers=headers).status_code == 403
    assert client.post("/api/games", json={"seats": [PERSON] * 2}, headers=headers).status_code == 403


def test_the_page_may_use_the_server_and_nothing_else(client):
    response = client.get("/", headers={"Origin": str(client.base_url)})
    assert response.status_code == 200
    assert "default-src 'self'" in response.headers["Content-Security-Policy"]


def test_a_server_on_all_interfaces_answers_to_addresses_and_allowed_names_only():
    hosts = Hosts.of(["Table.test"], any_address=True)
    assert all(host in hosts for host in ("192.0.2.1:8000", "[2001:db8::1]:8000", "table.test", "localhost:1"))
    assert not any(host in hosts for host in ("other.test", "", "table.test@other.test"))
    assert "192.0.2.1:8000" not in Hosts.of()


def test_a_request_cannot_name_a_file_a_module_or_settings(client, tmp_path):
    (tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for agent in (f"{tmp_path}/trap.py:policy", "json:loads", str(tmp_path), "lookahead,depth=4"):
        for path, body in [
            ("/api/games", {"seats": [PERSON, {"agent": agent}]}),
            ("/api/explore", {"me": [0] * 4, "other": [0] * 4, "agent": agent}),
        ]:
            response = client.post(path, json=body)
            assert (response.status_code, "on offer" in response.text) == (400, True)
    assert not (tmp_path / "ran").exists()
    assert {client.get(path).status_code for path in ("/static/..%2Fapi.py", "/static/api.py", "/docs")} == {404}


def test_a_game_too_large_to_solve_has_estimates_and_no_optimal(client):
    response = client.post("/api/games", json={"seats": [PERSON, {"agent": "optimal"}], "rules": {"goal": 30}})
    assert (response.status_code, "too large to solve" in response.text) == (400, True)
    game = start(client, PERSON, TRADER, goal=30)
    assert not when_ready(lambda: client.get(f"/api/games/{game['id']}/hint"))["exact"]


def test_no_request_waits_for_trials_and_rules_that_they_refuse_get_estimates(tmp_path, monkeypatch):
    may_go_on = threading.Event()
    monkeypatch.setenv("SHAPES_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(memory, "_free_memory", lambda: may_go_on.wait(PATIENCE) and 0)
    rules = {"goal": 2, "doubles": "perilous"}
    with serving(Lobby(Roster())) as client:
        game = start(client, {"agent": "optimal"}, PERSON, **rules)
        assert (game["chances"], game["agent_ready"]) == (None, False)
        may_go_on.set()
        hint = when_ready(lambda: client.get(f"/api/games/{game['id']}/hint"))
        assert (hint["exact"], hint["source"]) == (False, "critic")
        game = client.get(f"/api/games/{game['id']}").json()
        assert (game["agent_ready"], "optimal cannot play" in game["status"]) == (False, True)
        refusals = [
            move(client, game),
            client.post("/api/games", json={"seats": [PERSON, {"agent": "optimal"}], "rules": rules}),
            client.post("/api/explore", json={"me": [0] * 4, "other": [0] * 4, "agent": "optimal", "rules": rules}),
        ]
    assert [(each.status_code, "optimal cannot play" in each.text) for each in refusals] == [
        (status, True) for status in (409, 400, 400)
    ]


@pytest.mark.parametrize(
    "body",
    [
        "",
        "[" * 4000,
        '{"seats": [{}]}',
        '{"seats": [{}, {"name": "\\ud800"}]}',
        '{"seats": [{}, {}], "\\ud800": 1}',
        '{"seats": [{}, {}], "rules": {"\\ud800": "\\ud800"}}',
        '{"seats": [{}, {}], "rules": {"goal": NaN}}',
        '{"seats": [{}, {}], "rules": {"goal": 31}}',
        '{"seats": [{}, {}], "rules": {"threads": 99}}',
        '{"seats": [{}, {}], "rules": {"num_players": 3}}',
    ],
    ids=lambda body: body[:60],
)
def test_a_malformed_request_gets_a_short_refusal(client, body):
    response = client.post("/api/games", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code in (400, 422)
    assert 0 < len(response.json()["error"]) < 200


def test_a_large_request_is_refused_with_or_without_a_declared_length(client):
    for content in (b" " * (MAX_BODY_BYTES + 1), (b" " * 1000 for _ in range(9))):
        assert client.post("/api/games", content=content).status_code == 413


def test_an_uploaded_record_is_reviewed_and_takes_no_moves(client):
    unfinished = json.loads(STORED.read_text()) | {"winner": None, "players": ["json:loads", "trader"]}
    del unfinished["moves"][8:]
    game = client.post("/api/records", content=json.dumps(unfinished).ljust(MAX_BODY_BYTES).encode("utf-16")).json()
    assert (game["over"], game["winner"], game["at"]) == (True, None, 8)
    assert move(client, game, 0).status_code == client.get(f"/api/games/{game['id']}/hint").status_code == 409
    review = when_ready(lambda: client.get(f"/api/games/{game['id']}/review"))
    assert review["agents"] == [None, "trader"]
    assert review["players"][0]["cost"] == pytest.approx(0.0515, abs=1e-4)


@pytest.mark.parametrize(
    ("size", "status", "error"),
    [(MAX_BYTES, 400, "a\\n.json: this is not a game record"), (MAX_BYTES + 1, 413, "A record has at most 4,000,000")],
)
def test_an_upload_is_refused_by_its_own_name(client, size, status, error):
    response = client.post("/api/records", params={"name": "a\n.json"}, content=b"{}".ljust(size))
    assert (response.status_code, response.json()["error"][: len(error)]) == (status, error)


def test_the_smallest_solve_goes_first_and_only_a_much_smaller_one_runs_beside_another():
    queue, order = SolveQueue(), []

    def solve(positions):
        with queue.turn(positions):
            order.append(positions)

    with ThreadPoolExecutor(3) as pool, queue.turn(100):
        for count, positions in enumerate((90, 26, 50), 1):
            pool.submit(solve, positions)
            while len(queue.waiting) + len(order) < count:
                time.sleep(0.01)
        solve(25)
        assert order == [25]
    assert order == [25, 26, 50, 90]


def test_the_page_gets_the_note_on_an_untrained_agent_and_the_terminal_does_not(start_shapes):
    server = start_shapes("serve", "--port", 0)
    address = re.search(r"http://\S+", server.stdout.readline())[0]
    with httpx.Client(base_url=address, timeout=PATIENCE, trust_env=False) as client:
        game = start(client, PERSON, *[{"agent": "pretrained"}] * 3, doubles="perilous")
    server.terminate()
    assert sum(note.startswith("pretrained") for note in game["notes"]) == 1
    assert server.stderr.read() == ""


def test_the_game_unused_for_longest_makes_room():
    with serving(Lobby(Roster(), capacity=2)) as client:
        first, second = (start(client, PERSON, PERSON) for _ in range(2))
        move(client, first, 0)
        third = start(client, PERSON, PERSON)
        assert [client.get(f"/api/games/{game['id']}").status_code for game in (first, second, third)] == [
            200,
            404,
            200,
        ]


def test_fifty_games_stay_apart_and_go_on_while_a_solution_is_awaited(tmp_path, monkeypatch):
    monkeypatch.setenv("SHAPES_CACHE_DIR", str(tmp_path))
    lobby = Lobby(Roster(), seed=0)

    def finish_apart(game):
        """A client that threads share may close a connection that another of them has just taken."""
        with httpx.Client(base_url=client.base_url, timeout=PATIENCE, trust_env=False) as own:
            return finish(own, game)

    with serving(lobby) as client:
        with lobby.judges.queue.turn(1):  # a solve that no other is small enough to run beside
            games = [start(client, PERSON, {"agent": "roller"}, goal=2) for _ in range(50)]
            waiting = start(client, {"agent": "optimal"}, PERSON, goal=2)
            with ThreadPoolExecutor(50) as pool:
                games = list(pool.map(finish_apart, games))
            assert (waiting["agent_ready"], waiting["chances"]) == (False, None)
            assert move(client, waiting).status_code == 409
        when_ready(lambda: client.get(f"/api/games/{waiting['id']}/hint"))
        assert move(client, waiting).status_code == 200
    for seed, game in enumerate(games):
        alone = RecordedGame(Rules(goal=2), ["Ada", "roller"], seed)
        while not alone.over:
            alone.play(0)
        assert lobby.find(game["id"]).game.record == alone.record


def test_the_command_serves_on_loopback_with_the_agents_that_it_was_given(tmp_path, shapes, start_shapes):
    (tmp_path / "mine.py").write_text("def policy(observations, masks):\n    return masks[:, 1]\n")
    server = start_shapes("serve", "mine.py:policy", "heuristic,circles=3", "--port", 0, stderr=None)
    address = re.search(r"http://127\.0\.0\.1:(\d+)", server.stdout.readline())
    with httpx.Client(base_url=address[0], timeout=PATIENCE, trust_env=False) as client:
        assert client.get("/api/options").json()["agents"][:2] == ["mine.py:policy", "heuristic,circles=3"]
        question = {"rules": {"goal": 3}, "me": [3, 0, 1, 0], "other": [0, 2, 0, 0], "agent": "mine.py:policy"}
        choices = when_ready(lambda: client.post("/api/explore", json=question))["choices"]
    assert "Cannot listen" in shapes("serve", "--port", address[1], status=2).stderr
    values = exact.solve(goal=3).action_values((3, 0, 1, 0), (0, 2, 0, 0))
    assert {choice["action"]: choice["chance"] for choice in choices} == pytest.approx(values)
    assert [choice["share"] for choice in choices] == [0, 1]


def test_a_game_is_played_and_described_under_house_rules(client, tmp_path):
    house = {"goal": 2, "doubles": "perilous", "prices": [4, 2, 1]}
    game = finish(client, start(client, PERSON, TRADER, **house))
    (tmp_path / "game.json").write_bytes(client.get(f"/api/games/{game['id']}/record").content)
    assert read_record(tmp_path / "game.json").rules == Rules(**game["rules"]) == Rules(**house)
    words = client.post("/api/rules", json={"rules": game["rules"]}).json()
    assert (words["goal"], words["doubles"][0][0]) == ("2 squares", ["1-1", "2-2", "4-4", "6-6"])
    assert words["exchanges"][0] == "4 circles for a triangle"


@pytest.mark.parametrize("prices", [[3, 3], [3, 3, 7], [3, 3, True], [3, 3, 2.5], "cheap", {"a": 1}, None], ids=str)
def test_wrong_prices_get_400(client, prices):
    response = client.post("/api/rules", json={"rules": {"prices": prices}})
    assert (response.status_code, "prices" in response.text) == (400, True)
