"""The page and its scripts. They hold nothing of the user's, and may run no script but their own."""

import base64
import hashlib
import json
from functools import cache
from importlib import resources

from starlette.responses import HTMLResponse

_PACKAGE = resources.files("labelwise")
_PAGE = _PACKAGE / "labelling" / "page"
_COMPONENTS = [f"review/components/{name}" for name in ("base", "picture", "enlarged", "legend")]
_LIBRARIES = {"preact": "vendor/preact.js", "preact/hooks": "vendor/hooks.js", "htm": "vendor/htm.js"}


@cache
def scripts() -> dict[str, str]:
    """By their paths below /page/. The shared components are one plain script, and the rest modules."""
    own = [file.name for file in _PAGE.iterdir() if file.name.endswith(".js")]
    modules = {
        name: _PAGE.joinpath(name).read_text(encoding="utf-8") for name in [*own, *_LIBRARIES.values()]
    }
    return modules | {"components.js": _joined([f"{name}.js" for name in _COMPONENTS])}


def page(token: str) -> HTMLResponse:
    """An import cannot send the token, so an import map puts it into every script's address."""
    addresses = {f"/page/{name}": f"/page/{name}?token={token}" for name in scripts()}
    addresses |= {library: addresses[f"/page/{name}"] for library, name in _LIBRARIES.items()}
    imports = json.dumps({"imports": addresses})
    digest = base64.b64encode(hashlib.sha256(imports.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'self' 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "img-src 'self' data:; connect-src 'self'; frame-ancestors 'none'; "
        "form-action 'none'; base-uri 'none'"
    )
    own = sorted(f"labelling/page/{file.name}" for file in _PAGE.iterdir() if file.name.endswith(".css"))
    html = (
        _joined(["labelling/page/page.html"]).replace("{{ imports }}", imports).replace("{{ token }}", token)
    )
    html = html.replace("{{ style }}", _joined([*(f"{name}.css" for name in _COMPONENTS), *own]))
    headers = {
        "Content-Security-Policy": policy,
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-store",
    }
    return HTMLResponse(html, headers=headers)


def _joined(names: list[str]) -> str:
    return "\n".join(_PACKAGE.joinpath(name).read_text(encoding="utf-8") for name in names)
