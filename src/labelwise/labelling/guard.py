"""Keeping out other sites, and the machine's other users."""

import re
import secrets

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

# On any port, so that a tunnel works. A site that points its own name at this machine fails here.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")


class Guard:
    """The token is no cookie, since a browser would send that to every other port too."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(HTTPConnection(scope))
        await (JSONResponse({"error": refusal}, 403) if refusal else self._app)(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> str | None:
        host = request.headers.get("host", "")
        if not _OWN_HOST.fullmatch(host):
            return "This server answers only to 127.0.0.1 and localhost."
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return "This server answers only its own page."
        given = request.query_params.get("token") or request.headers.get("authorization", "")
        if not secrets.compare_digest(given.removeprefix("Bearer ").encode(), self._token):
            return "Open the address that `labelwise label` printed. It has a new token at every start."
        return None
