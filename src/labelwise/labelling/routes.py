"""The HTTP interface. docs/app.md describes it."""

import base64
import hashlib
from collections.abc import Callable
from importlib import resources
from typing import Any, TypeVar

from pydantic import BaseModel, Field, StrictInt, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from labelwise.errors import LabelwiseError
from labelwise.labelling.guard import Guard
from labelwise.labelling.journal import Value
from labelwise.labelling.session import Json, Session

MOST_REQUEST_BYTES = 2**20

_SMALL_SIDE, _LARGE_SIDE = 448, 1600
_COMPONENTS = [f"review/components/{name}" for name in ("base", "picture", "enlarged", "legend")]
_STYLES = [*_COMPONENTS, *(f"labelling/page/{name}" for name in ("question", "progress", "page"))]
_SCRIPTS = [*_COMPONENTS, *(f"labelling/page/{name}" for name in ("server", "question", "progress", "page"))]


class Body(BaseModel, extra="forbid"):
    pass


class Labels(Body):
    names: list[str] = Field(min_length=1)


class Label(Body):
    name: str


class Answer(Body):
    image: StrictInt
    label: str
    value: Value


class Answers(Body):
    answers: list[Answer] = Field(min_length=1)


AnyBody = TypeVar("AnyBody", bound=Body)


def application(session: Session, token: str, finish: Callable[[], Json]) -> Starlette:
    def row_of(request: Request) -> int:
        if (row := request.path_params["id"]) >= len(session.pool):
            raise HTTPException(404, "No image has this id.")
        return int(row)

    def picture(request: Request) -> Response:
        side = _LARGE_SIDE if "large" in request.query_params else _SMALL_SIDE
        if (content := session.pool.picture(row_of(request), side)) is None:
            raise HTTPException(404, "This image cannot be read.")
        kind = "image/png" if content.startswith(b"\x89PNG") else "image/jpeg"
        return Response(content, media_type=kind, headers={"Cache-Control": "private, max-age=3600"})

    def answer(body: Answers) -> Json:
        return session.answer([(each.image, each.label, each.value) for each in body.answers])

    page = _page()
    routes = [
        Route("/", lambda _: HTMLResponse(*page)),
        Route("/images/{id:int}", picture),
        _get("/images/{id:int}/heat", lambda it: session.heat(row_of(it), it.query_params.get("label", ""))),
        _get("/api/state", lambda _: session.state()),
        _get("/api/question", lambda request: session.question(*_wish(request))),
        _get("/api/upcoming", lambda request: session.upcoming(*_wish(request))),
        _post("/api/labels", Labels, lambda body: session.add_labels(body.names)),
        _post("/api/labels/remove", Label, lambda body: session.remove_label(body.name)),
        _post("/api/answers", Answers, answer),
        _post("/api/undo", Body, lambda _: session.undo()),
        _post("/api/finish", Body, lambda _: finish()),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(Guard, token)],
        exception_handlers=dict.fromkeys((LabelwiseError, ValidationError, HTTPException), _refusal),
        max_body_size=MOST_REQUEST_BYTES,
    )


def _wish(request: Request) -> tuple[str | None, bool]:
    return request.query_params.get("label"), "validation" in request.query_params


def _get(path: str, read: Callable[[Request], Any]) -> Route:
    return Route(path, lambda request: JSONResponse(read(request), headers={"Cache-Control": "no-store"}))


def _post(path: str, body: type[AnyBody], act: Callable[[AnyBody], Json]) -> Route:
    async def endpoint(request: Request) -> Response:
        return JSONResponse(
            await run_in_threadpool(act, body.model_validate_json(await request.body() or "{}"))
        )

    return Route(path, endpoint, methods=["POST"])


def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return JSONResponse(
            {"error": f"{'.'.join(map(str, first['loc'])) or 'The body'}: {first['msg']}."}, 400
        )
    return JSONResponse({"error": str(error)}, 507 if isinstance(error.__cause__, OSError) else 400)


def _page() -> tuple[str, int, dict[str, str]]:
    """It holds nothing of the user's, and may run no script but its own."""

    def joined(names: list[str], suffix: str) -> str:
        files = (resources.files("labelwise").joinpath(name + suffix) for name in names)
        return "\n".join(file.read_text(encoding="utf-8") for file in files)

    script, html = joined(_SCRIPTS, ".js"), joined(["labelling/page/page"], ".html")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src 'self' data:; "
        "connect-src 'self'; frame-ancestors 'none'; form-action 'none'"
    )
    headers = {
        "Content-Security-Policy": policy,
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-store",
    }
    return html.replace("{{ style }}", joined(_STYLES, ".css")).replace("{{ script }}", script), 200, headers
