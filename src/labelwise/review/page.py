"""The cards, their exhibits and the tables to correct, joined into one HTML file."""

import base64
import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from importlib import resources
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.review.cards import Card
from labelwise.review.download import Download
from labelwise.review.evidence import Evidence
from labelwise.review.exhibits import Exhibits
from labelwise.review.lists import CardList
from labelwise.review.thumbnails import packed_heat

# Of the page's data, and of the decisions that a browser keeps for it.
FORMAT_VERSION = 1

_COMPONENTS = [f"components/{name}" for name in ("base", "picture", "enlarged", "legend")]
_STYLES = [*_COMPONENTS, "cards", "page"]
_SCRIPTS = [*_COMPONENTS, "decisions", "dropped", "cards", "grid", "page"]


def render(
    title: str,
    identity: str,
    evidence: Evidence,
    lists: Sequence[CardList],
    downloads: Sequence[Download],
    notes: Sequence[str],
    exhibits: Exhibits,
) -> str:
    """The page. Decisions are kept under `identity`, so they outlive a page that is written again."""
    rows = sorted({card.row for cards in lists for card in cards.cards})
    data = {
        "storageKey": f"labelwise-review-{FORMAT_VERSION}-{identity}",
        "labels": evidence.labels,
        "images": {row: _image(evidence, row, exhibits) for row in rows},
        "training": {
            row: {"name": name, "thumbnail": exhibits.neighbour_pictures.get(row)}
            for row, name in exhibits.neighbour_names.items()
        },
        "lists": [vars(each) | {"cards": [_card(card, exhibits) for card in each.cards]} for each in lists],
        "downloads": [asdict(download) for download in downloads],
    }
    style = "\n".join(_asset(f"{name}.css") for name in _STYLES)
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(_asset("page.html")).render(
        title=title,
        images=len(evidence),
        labels=len(evidence.labels),
        lists=lists,
        downloads=downloads,
        notes=notes,
        has_heat=bool(exhibits.heat),
        # With every "<" escaped, no name can close the element that holds it.
        data=Markup(json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", r"\u003c")),
        style=Markup(style),
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return resources.files("labelwise.review").joinpath(name).read_text(encoding="utf-8")


def _card(card: Card, exhibits: Exhibits) -> dict[str, Any]:
    heat, neighbours = exhibits.heat.get(card.cell), exhibits.neighbours.get(card.cell)
    return asdict(card) | {
        "heat": None if heat is None else packed_heat(heat),
        "neighbours": neighbours and asdict(neighbours),
    }


def _image(evidence: Evidence, row: int, exhibits: Exhibits) -> dict[str, Any]:
    present, absent, unknown = (
        np.flatnonzero(evidence.targets[row] == value).tolist() for value in (PRESENT, ABSENT, UNKNOWN)
    )
    return {
        "name": str(evidence.names[row]),
        "split": str(evidence.splits[row]),
        "familiarity": float(evidence.familiarity[row]),
        "thumbnail": exhibits.pictures.get(row),
        "present": present,
        # The shorter of the two tells the other.
        **({"absent": absent} if len(absent) < len(unknown) else {"unknown": unknown}),
    }
