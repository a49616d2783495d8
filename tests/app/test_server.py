import io
import json
import os
import re
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import uvicorn

from shapes_app.web import judging
from shapes_app.web.api import create_app
from shapes_app.web.guard import MAX_BODY_BYTES, Hosts
from shapes_app.web.judging import Judges, SolveQueue
from shapes_app.web.lobby import Lobby, Roster
from shapes_env import Rules, exact, read_record
from shapes_env.agents.loading import PRETRAINED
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
def client(tmp_path_factory):
    with serving(Lobby(Roster(), tmp_path_factory.mktemp("games"))) as client:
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
    with serving(Lobby(Roster(), tmp_path / "games")) as client:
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


def test_an_uploaded_record_is_reviewed_and_waits_for_its_players(client):
    unfinished = json.loads(STORED.read_text()) | {"winner": None, "players": ["json:loads", "trader"]}
    del unfinished["moves"][8:]
    game = client.post("/api/records", content=json.dumps(unfinished).ljust(MAX_BODY_BYTES).encode("utf-16")).json()
    assert (game["over"], game["winner"], game["at"]) == (False, None, 8)
    assert (game["vacant"], move(client, game, 0).status_code) == (True, 409)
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


def test_the_page_gets_the_note_on_an_untrained_agent_and_the_terminal_does_not(start_shapes, tmp_path):
    shutil.copy(PRETRAINED / "general.safetensors", tmp_path / "mine.safetensors")
    server = start_shapes("serve", "mine.safetensors", "--port", 0)
    address = re.search(r"http://\S+", server.stdout.readline())[0]
    with httpx.Client(base_url=address, timeout=PATIENCE, trust_env=False) as client:
        game = start(client, PERSON, {"agent": "pretrained"}, *[{"agent": "mine.safetensors"}] * 2, doubles="perilous")
    server.terminate()
    assert [note.split()[0] for note in game["notes"]] == ["mine.safetensors"]
    assert server.stderr.read() == ""


def test_a_game_that_memory_has_no_room_for_goes_on_from_its_file(games):
    lobby = Lobby(Roster(), games, capacity=2)
    with serving(lobby) as client:
        first = move(client, start(client, PERSON, TRADER), 0).json()
        for _ in range(3):
            start(client, PERSON, PERSON)
        assert first["id"] not in lobby._games
        assert finish(client, first)["log"][0]["text"] == first["log"][0]["text"]


def test_a_game_that_cannot_be_saved_stays_in_memory_and_in_the_list_until_it_can(games, fill_disk):
    with serving(Lobby(Roster(), games, capacity=1)) as client:
        with fill_disk():
            game = move(client, start(client, PERSON, PERSON), 0).json()
        assert game["unsaved"] == f"The game cannot be saved in {games}: No space left on device."
        assert list(games.iterdir()) == []
        for _ in range(2):
            start(client, PERSON, PERSON)
        listed = client.get("/api/games").json()["games"][-1]
        assert (listed["id"], listed["at"], listed["saved_at"]) == (game["id"], 1, None)
        assert client.get(f"/api/games/{game['id']}").json()["unsaved"] is None
        assert len(read_record(games / f"{game['id']}.json").moves) == 1


def test_two_servers_on_one_folder_play_each_move_of_a_game_once(games):
    with serving(Lobby(Roster(), games)) as one, serving(Lobby(Roster(), games)) as other:
        game = start(one, PERSON, PERSON, goal=30)
        for _ in range(20):
            with ThreadPoolExecutor(2) as pool:
                answers = pool.map(move, (one, other), [game] * 2, [0] * 2)
                played, refused = sorted(answers, key=lambda answer: answer.status_code)
            assert (played.status_code, refused.status_code) == (200, 409)
            game = played.json()
            for client in (one, other):
                assert client.get(f"/api/games/{game['id']}").json()["seats"] == game["seats"]
        assert other.delete(f"/api/games/{game['id']}").status_code == 200
        assert move(one, game, 0).status_code == 404
    assert list(games.iterdir()) == []


def test_a_record_names_agents_without_their_paths_and_loads_none(tmp_path, games):
    specs = [f"{tmp_path}/{folder}/mine.py:policy" for folder in "ab"]
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "mine.py").write_text("def policy(observations, masks):\n    return masks.argmax(axis=1)")
    with serving(Lobby(Roster(specs[:1]), games)) as client:
        game = start(client, {"agent": specs[0]}, PERSON)
    path = games / f"{game['id']}.json"
    assert (read_record(path).agents, tmp_path.name in path.read_text()) == (("mine.py:policy", "human"), False)
    for offered, is_vacant in [(specs[:1], False), (specs, True)]:
        with serving(Lobby(Roster(offered), games)) as client:
            assert client.get(f"/api/games/{game['id']}").json()["vacant"] == is_vacant

    (tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    path.write_text(path.read_text().replace("mine.py:policy", trap := f"{tmp_path}/trap.py:policy"))
    with serving(Lobby(Roster(), games)) as client:
        assert move(client, game).status_code == 409
        answers = [
            client.post(f"/api/games/{game['id']}/players", json={"at": 0, "agent": agent})
            for agent in (trap, "trader", "roller")
        ]
        assert [answer.status_code for answer in answers] == [400, 200, 409]
        finish(client, answers[1].json())
    assert read_record(path).players[0].endswith(":policy, then trader")
    assert not (tmp_path / "ran").exists()


def test_an_id_names_only_a_record_in_the_folder(tmp_path, games):
    games.mkdir()
    for path in (tmp_path / "outside.json", games / ".hidden.json", games / os.fsdecode(b"\xff.json")):
        shutil.copy(STORED, path)
    with serving(Lobby(Roster(), games)) as client:
        for id in ("..%2Foutside", ".hidden", "%00", "x" * 300):
            assert {client.request(verb, f"/api/games/{id}").status_code for verb in ("GET", "DELETE")} == {404}
        assert client.get("/api/games").json()["total"] == 0


def test_a_page_of_the_list_reads_only_its_own_files_and_starts_no_solve(games, monkeypatch):
    games.mkdir()
    for number in range(5000):
        (games / f"20300101-{number:06}.json").write_bytes(STORED.read_bytes()[: 99 if number == 4998 else None])
    lobby, touched = Lobby(Roster(), games), set()
    for module, name in ((io, "open"), (os, "stat")):
        real = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda path, *rest, real=real, **more: touched.add(str(path)) or real(path, *rest, **more)
        )
    with serving(lobby) as client:
        listed = client.get("/api/games").json()
    assert (listed["total"], ["damage" in game for game in listed["games"]]) == (5000, [False, True, *[False] * 4])
    assert {Path(path).stem for path in touched if Path(path).parent == games} == {
        game["id"] for game in listed["games"]
    }
    assert lobby.judges._statuses == {}


def test_the_judges_of_rules_that_nobody_plays_any_more_are_let_go(monkeypatch):
    judges = Judges()
    for goal in range(1, 7):
        while judges.of(Rules(4, goal)).waiting:
            time.sleep(0.01)
    monkeypatch.setattr(judging, "_IDLE_SECONDS", 0)
    judges.of(Rules(4, 6))
    assert [rules.goal for rules in judges._statuses] == [3, 4, 5, 6]


def test_fifty_games_stay_apart_and_go_on_while_a_solution_is_awaited(tmp_path, monkeypatch):
    monkeypatch.setenv("SHAPES_CACHE_DIR", str(tmp_path))
    lobby = Lobby(Roster(), tmp_path / "games", seed=0)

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
        assert lobby.find(game["id"]).game.record.moves == alone.record.moves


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
