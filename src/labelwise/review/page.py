"""The cards, their thumbnails and the tables to correct, joined into one HTML file."""

import base64
import hashlib
import io
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from importlib import resources
from typing import Any

import jinja2
from markupsafe import Markup
from PIL import Image

from labelwise import console
from labelwise.data.images import DEFAULT_DECODING, BrokenImageError, Decoding, open_image
from labelwise.review.download import Download
from labelwise.review.evidence import Evidence
from labelwise.review.lists import CardList

# Of the page's data, and of the decisions that a browser keeps for it.
FORMAT_VERSION = 1

_THUMBNAIL_SIDE = 448
_SCRIPTS = ("decisions.js", "cards.js", "page.js")


def render(
    title: str,
    identity: str,
    evidence: Evidence,
    lists: Sequence[CardList],
    downloads: Sequence[Download],
    notes: Sequence[str],
    decoding: Decoding = DEFAULT_DECODING,
) -> str:
    """The page. Decisions are kept under `identity`, so they outlive a page that is written again."""
    rows = sorted({card.row for cards in lists for card in cards.cards})
    data = {
        "storageKey": f"labelwise-review-{FORMAT_VERSION}-{identity}",
        "labels": evidence.labels,
        "images": _images(evidence, rows, decoding),
        "lists": [asdict(cards) for cards in lists],
        "downloads": [asdict(download) for download in downloads],
    }
    style, script = _asset("page.css"), "\n".join(map(_asset, _SCRIPTS))
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(_asset("page.html")).render(
        title=title,
        images=len(evidence),
        labels=len(evidence.labels),
        lists=lists,
        downloads=downloads,
        notes=notes,
        # With every "<" escaped, no name can close the element that holds it.
        data=Markup(json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", r"\u003c")),
        style=Markup(style),
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return resources.files("labelwise.review").joinpath(name).read_text(encoding="utf-8")


def _images(evidence: Evidence, rows: list[int], decoding: Decoding) -> dict[int, dict[str, Any]]:
    with ThreadPoolExecutor(4) as pool:
        made = pool.map(partial(_thumbnail, decoding=decoding), evidence.images[rows].tolist())
        thumbnails = list(console.progress(made, "Making thumbnails", len(rows)))
    if lost := [row for row, thumbnail in zip(rows, thumbnails, strict=True) if thumbnail is None]:
        console.warn(
            f"{len(lost):,} of the page's images can no longer be read, such as {evidence.images[lost[0]]}. "
            "Their cards have no thumbnail."
        )
    return {
        row: {
            "name": str(evidence.names[row]),
            "split": str(evidence.splits[row]),
            "familiarity": float(evidence.familiarity[row]),
            "thumbnail": thumbnail,
        }
        for row, thumbnail in zip(rows, thumbnails, strict=True)
    }


def _thumbnail(path: str, decoding: Decoding) -> str | None:
    try:
        image = open_image(path, _THUMBNAIL_SIDE, decoding)
    except BrokenImageError:
        return None
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), Image.Resampling.LANCZOS)
    encoded = io.BytesIO()
    # A tiny image is shown enlarged, and its compression artefacts would be too.
    image.save(
        encoded, "WEBP", quality=70, method=1, lossless=max(image.size) <= 64, exif=b"", icc_profile=b""
    )
    return "data:image/webp;base64," + base64.b64encode(encoded.getvalue()).decode()
