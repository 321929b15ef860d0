"""The HTTP interface. docs/app.md describes it."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from labelwise.errors import LabelwiseError
from labelwise.labelling import bodies, label_changes, page_files, reports
from labelwise.labelling.answers import Answers
from labelwise.labelling.exports import Exports
from labelwise.labelling.gallery import Filter, Gallery
from labelwise.labelling.guard import Guard
from labelwise.labelling.interview import Interview, Wish
from labelwise.labelling.journal import Entry
from labelwise.labelling.reports import Json
from labelwise.labelling.session import Session
from labelwise.review.thumbnails import packed_heat

MOST_REQUEST_BYTES = 2**23  # A selection of a million images

_SMALL_SIDE, _LARGE_SIDE = 448, 1600
_STEPS_A_PAGE = 50
_KEPT = {"Cache-Control": "private, max-age=3600"}  # Each address has the token, which a new start changes.

AnyBody = TypeVar("AnyBody", bound=bodies.Body)


def application(session: Session, token: str) -> Starlette:
    def script(request: Request) -> Response:
        if (text := page_files.scripts().get(request.path_params["name"])) is None:
            raise HTTPException(404, "There is no such script.")
        return Response(text, media_type="text/javascript", headers=_KEPT)

    routes = [
        Route("/", lambda _: page_files.page(token)),
        Route("/page/{name:path}", script),
        _get("/api/state", lambda _: session.state()),
        *(route for part in (_pictures, _questions, _labels, _gallery, _finish) for route in part(session)),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(Guard, token)],
        exception_handlers=dict.fromkeys((LabelwiseError, ValidationError, HTTPException), _refusal),
        max_body_size=MOST_REQUEST_BYTES,
    )


def _pictures(session: Session) -> list[Route]:
    def row_of(request: Request) -> int:
        if (row := request.path_params["id"]) >= len(session.images):
            raise HTTPException(404, "No image has this id.")
        return int(row)

    def picture(request: Request) -> Response:
        side = _LARGE_SIDE if "large" in request.query_params else _SMALL_SIDE
        if (content := session.images.picture(row_of(request), side)) is None:
            raise HTTPException(404, "This image cannot be read.")
        kind = "image/png" if content.startswith(b"\x89PNG") else "image/jpeg"
        return Response(content, media_type=kind, headers=_KEPT)

    def heat(request: Request) -> Json | None:
        row, label, model = row_of(request), request.query_params.get("label", ""), session.learner.model
        if not (model and label in model.taught):
            return None
        places = session.images.heat(row, model.head, model.lesson.labels.index(label))
        return None if places is None else packed_heat(places)

    return [Route("/images/{id:int}", picture), _get("/images/{id:int}/heat", heat)]


def _questions(session: Session) -> list[Route]:
    interview = Interview(session)

    def wish(request: Request) -> Wish:
        query = request.query_params
        return Wish.model_validate({"only": "sample"} if "validation" in query else dict(query))

    def answer(body: bodies.Answers) -> Json:
        return interview.answer([(each.image, each.label, each.value) for each in body.answers])

    def answer_all(body: bodies.Selection) -> Json:
        return interview.answer([(row, body.label, body.value) for row in body.images])

    def history(request: Request) -> Json:
        """The newest first, without the moves that keep a group whole."""
        files, before = session.files, bodies.Page.model_validate(dict(request.query_params)).before
        with files.lock:
            shown = [n for n, step in enumerate(files.history.steps[:before]) if not step.only_moves][::-1]
            steps = [
                reports.of_step(files.history, n, files.answers, session.images)
                for n in shown[:_STEPS_A_PAGE]
            ]
        return {"steps": steps, "more": len(shown) > _STEPS_A_PAGE}

    return [
        _get("/api/question", lambda request: interview.question(wish(request))),
        _get("/api/upcoming", lambda request: interview.upcoming(wish(request))),
        _get("/api/history", history),
        _post("/api/answers", bodies.Answers, answer),
        _post("/api/answers/selection", bodies.Selection, answer_all),
        _post(
            "/api/skip", bodies.Skip, lambda body: interview.skip(body.images, body.labels, body.validation)
        ),
        _post("/api/undo", bodies.Step, lambda body: interview.undo(body.step)),
        _post("/api/redo", bodies.Step, lambda body: interview.redo(body.step)),
    ]


def _labels(session: Session) -> list[Route]:
    def route(path: str, body: type[AnyBody], step: Callable[[Answers, AnyBody], Entry]) -> Route:
        def take(given: AnyBody) -> Json:
            with session.files.lock:
                entry = step(session.files.answers, given)
                saved = {"revision": session.files.revision} if entry.is_empty else session.record(entry)
            return saved | {"added": entry.added, "renamed": entry.renamed}

        return _post(f"/api/labels{path}", body, take)

    def merging(answers: Answers, body: bodies.Merge) -> Entry:
        if session.batch and session.batch.columns(answers).keys() & {body.name, body.into}:
            raise LabelwiseError(
                f"A merge would spoil the audit of {session.batch.path}. Merge without --tags."
            )
        return label_changes.merging(answers, body.name, body.into)

    return [
        route("", bodies.NewLabels, lambda now, it: label_changes.adding(now, it.names, it.text)),
        route(
            "/change",
            bodies.LabelChange,
            lambda now, it: label_changes.changing(now, it.name, it.new_name, it.words),
        ),
        route("/merge", bodies.Merge, merging),
        route("/remove", bodies.Label, lambda now, it: label_changes.removing(now, it.name)),
    ]


def _gallery(session: Session) -> list[Route]:
    files, images, gallery = session.files, session.images, Gallery(session.images, session.names)

    def found(request: Request) -> Json:
        wanted, opinions = Filter.model_validate(dict(request.query_params)), session.opinions
        label_changes.require_labels(opinions.answers, [wanted.label] if wanted.label else [])
        among = np.full(len(images), wanted.step is None)
        if wanted.step is not None and wanted.step < len(files.history.steps):
            among[reports.rows_of(files.history, wanted.step, opinions.answers, images)] = True
        return {"ids": gallery.found(wanted, opinions, among).tolist()}

    def described(request: Request) -> Json:
        wanted, opinions = bodies.Described.model_validate(dict(request.query_params)), session.opinions
        if max(wanted.ids) >= len(images):
            raise HTTPException(404, f"No image has the id {max(wanted.ids)}.")
        also = opinions.answers.labels if wanted.every else [wanted.label or ""]
        return {"images": gallery.described(np.array(wanted.ids), opinions, set(also))}

    return [_get("/api/gallery", found), _get("/api/images", described)]


def _finish(session: Session) -> list[Route]:
    finisher, exports = session.finisher, Exports(session)

    def finish(body: bodies.Finish) -> Json:
        attempt = finisher.begin(session.files.revision)
        if body.stay:
            return attempt.plain()
        run = attempt.outcome.result().run
        finisher.close()
        val = run.metrics()["val"]
        return {
            "run": str(run),
            "table": str(session.files.table),
            "map": val["map"],
            "images": val["images"],
        }

    def close(_: bodies.Body) -> Json:
        finisher.close()
        return {}

    return [
        _post("/api/finish", bodies.Finish, finish),
        _get("/api/final", lambda _: exports.offer()),
        _post("/api/final", bodies.Export, lambda it: exports.write(it.to, with_guesses=it.guesses)),
        _post("/api/close", bodies.Body, close),
    ]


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
