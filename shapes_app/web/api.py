"""The server's routes. They and their request fields are public."""

from importlib.resources import files
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from shapes_app.saved_games import OvertakenError
from shapes_app.web import views
from shapes_app.web.guard import UPLOAD_PATH, Guard, Hosts, refusal
from shapes_app.web.judging import JudgeStatus
from shapes_app.web.lobby import HostedGame, Lobby, OutOfTurnError, UnknownGameError
from shapes_env.base.documents import MAX_BYTES
from shapes_env.base.errors import InputError
from shapes_env.game.encoding import MAX_COUNT
from shapes_env.records.files import parse_record, record_text
from shapes_env.records.record import MAX_NAME
from shapes_env.rendering.rulebook import rulebook
from shapes_env.rendering.text import printable
from shapes_env.rule_options import MAX_GOAL, MAX_PLAYERS, Rules
from shapes_env.rules import Position, winner

_LONGEST_FILE_NAME = 60
_STATUSES: dict[type[Exception], int] = {UnknownGameError: 404, OutOfTurnError: 409, OvertakenError: 409}
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}

Name = Annotated[str, Field(max_length=MAX_NAME)]
Hand = Annotated[list[Annotated[int, Field(ge=0, le=MAX_COUNT)]], Field(min_length=4, max_length=4)]


class Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class WithRules(Body):
    rules: dict[str, Any] = Field(default_factory=dict)

    def rules_for(self, players: int) -> Rules:
        rules = Rules.of(**{"num_players": players} | self.rules)
        if rules.num_players != players:
            raise InputError(f"num_players is {rules.num_players}, and there are {players} seats.")
        return rules


class Seat(Body):
    agent: Name | None = None
    """None for a person."""
    name: Name = ""


class NewGame(WithRules):
    seats: list[Seat] = Field(min_length=2, max_length=MAX_PLAYERS)


class NewMove(Body):
    at: int
    """How many moves the sender has seen, so that a repeated or stale move is known for one."""
    action: int | None = None


class NewPlayer(Body):
    at: int
    agent: Name | None = None


class Question(WithRules):
    me: Hand
    other: Hand
    agent: Name | None = None


def create_app(lobby: Lobby, hosts: Hosts) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.add_middleware(Guard, hosts=hosts)
    for kind in (InputError, OSError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _refuse)
    app.include_router(_game_routes(lobby))
    app.include_router(_page_routes())
    return app


def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, f"{error.detail}.")
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return refusal(422, f"{ascii('.'.join(map(str, first['loc'])))[1:-1]:.80}: {first['msg']}.")
    if isinstance(error, OSError):
        return refusal(500, views.error_text(error))
    return refusal(_STATUSES.get(type(error), 400), views.error_text(error))


def _page_routes() -> APIRouter:
    """The page's files are read here, once, so that no request touches the disk."""
    router = APIRouter()
    contents = {
        file.name: (file.read_bytes(), _MEDIA_TYPES[kind])
        for file in files(__package__).joinpath("static").iterdir()
        if (kind := file.name.rpartition(".")[2]) in _MEDIA_TYPES
    }

    @router.get("/")
    async def index() -> Response:
        return await static("index.html")

    @router.get("/static/{name}")
    async def static(name: str) -> Response:
        if name not in contents:
            raise HTTPException(404)
        content, media_type = contents[name]
        return Response(content, media_type=media_type)

    return router


def _not_yet(status: JudgeStatus) -> Response:
    """The answer while there is no judge. On 202 the page asks again."""
    if status.failure:
        return refusal(409, status.failure)
    return JSONResponse({"preparing": True, "waiting": status.waiting}, 202)


def _game_routes(lobby: Lobby) -> APIRouter:
    router = APIRouter(prefix="/api")

    def shown(hosted: HostedGame, status_code: int = 200) -> Response:
        return JSONResponse(views.game_view(hosted, lobby.judges.of(hosted.game.record.rules)), status_code)

    def open_upload(content: bytes, name: str) -> Response:
        return shown(lobby.open_copy(parse_record(content, printable(name, _LONGEST_FILE_NAME))), 201)

    @router.post(UPLOAD_PATH.removeprefix(router.prefix))
    async def upload(request: Request, name: str = "The file") -> Response:
        return await run_in_threadpool(open_upload, await request.body(), name)

    @router.get("/options")
    async def options() -> dict[str, Any]:
        limits = {"players": MAX_PLAYERS, "goal": MAX_GOAL, "count": MAX_COUNT, "record_bytes": MAX_BYTES}
        return {"agents": lobby.roster.names, "rules": Rules().as_dict(), "limits": limits, "form": views.form_view()}

    @router.post("/rules")
    def rules_in_words(body: WithRules) -> Response:
        return JSONResponse(rulebook(Rules.of(**body.rules)))

    @router.post("/agents")
    def agents(body: WithRules) -> Response:
        return JSONResponse({"agents": views.agents_view(lobby.roster, Rules.of(**body.rules))})

    @router.post("/games")
    def new_game(body: NewGame) -> Response:
        names, agents = [seat.name for seat in body.seats], [seat.agent for seat in body.seats]
        return shown(lobby.open(body.rules_for(len(body.seats)), names, agents), 201)

    @router.get("/games")
    def games(page: Annotated[int, Query(ge=1)] = 1) -> Response:
        return JSONResponse(views.games_view(lobby, page))

    @router.delete("/games/{id}")
    def delete(id: str) -> Response:
        lobby.delete(id)
        return JSONResponse({"deleted": id})

    @router.get("/games/{id}")
    def game(id: str) -> Response:
        hosted = lobby.find(id)
        with hosted.lock:
            return shown(hosted)

    @router.post("/games/{id}/moves")
    def move(id: str, body: NewMove) -> Response:
        hosted = lobby.find(id)
        with hosted.lock:
            hosted.move(body.at, body.action, lobby.judges.of(hosted.game.record.rules))
            return shown(hosted)

    @router.post("/games/{id}/players")
    def fill_seat(id: str, body: NewPlayer) -> Response:
        hosted = lobby.find(id)
        with hosted.lock:
            hosted.fill_seat(body.at, body.agent, lobby.roster)
            return shown(hosted)

    @router.get("/games/{id}/hint")
    def hint(id: str) -> Response:
        record = lobby.find(id).record_now()
        if record.over:
            raise OutOfTurnError("The game is over.")
        if (status := lobby.judges.of(record.rules)).judge is None:
            return _not_yet(status)
        values = views.values_view(record.rules, record.position, record.labels, status.judge)
        return JSONResponse(values | {"at": len(record.moves)})

    @router.get("/games/{id}/review")
    def review(id: str) -> Response:
        hosted = lobby.find(id)
        if (status := lobby.judges.of(hosted.game.record.rules)).judge is None:
            return _not_yet(status)
        return JSONResponse(views.review_view(hosted, status.judge))

    @router.get("/games/{id}/record")
    def download(id: str) -> Response:
        record, _ = lobby.glance(id)
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''shapes-{quote(id, safe='')}.json"}
        return Response(record_text(record), headers=headers, media_type="application/json")

    @router.post("/explore")
    def explore(body: Question) -> Response:
        rules, position = body.rules_for(2), Position((tuple(body.me), tuple(body.other)))
        if winner(rules, position) is not None:
            raise InputError(f"A hand with {rules.goal} squares has won already.")
        agent = None if body.agent is None else lobby.roster.policy(body.agent, rules)
        if (status := lobby.judges.of(rules)).judge is None:
            return _not_yet(status)
        if obstacle := status.obstacle_to(agent):
            raise InputError(obstacle)
        notes = views.agent_notes(rules, [body.agent], [agent])
        return JSONResponse(views.explorer_view(rules, position, agent, status.judge) | {"notes": notes})

    return router
