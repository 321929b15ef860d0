"""The cards, their pictures and the tables to correct, joined into one HTML file."""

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
from numpy.typing import NDArray

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.drawing.captions import file_captions
from labelwise.review.card_pictures import CardPictures
from labelwise.review.cards import Card, image_id
from labelwise.review.download import Download, packed
from labelwise.review.evidence import Evidence
from labelwise.review.lists import CardList
from labelwise.review.thumbnails import packed_heat

# Of the page's data, and of the decisions that a browser keeps for it.
FORMAT_VERSION = 2

_COMPONENTS = [f"components/{name}" for name in ("base", "picture", "enlarged", "legend")]
_STYLES = [*_COMPONENTS, "cards", "page"]
_SCRIPTS = [*_COMPONENTS, "decisions", "migration", "dropped", "address", "cards", "grid", "page"]


def render(
    title: str,
    identity: str,
    evidence: Evidence,
    lists: Sequence[CardList],
    downloads: Sequence[Download],
    notes: Sequence[str],
    pictures: CardPictures,
) -> str:
    """The page. Decisions are kept under `identity`, so they outlive a page that is written again."""
    rows = sorted({card.row for cards in lists for card in cards.cards})
    captions = file_captions([*evidence.names.tolist(), *pictures.neighbour_names.values()])
    data = {
        "storageKey": f"labelwise-review-{FORMAT_VERSION}-{identity}",
        "labels": evidence.labels,
        "images": {
            row: {
                "name": captions[row],
                "split": str(evidence.splits[row]),
                "familiarity": float(evidence.familiarity[row]),
                "thumbnail": pictures.thumbnails.get(row),
                **_annotations(evidence.targets[row]),
            }
            for row in rows
        },
        "training": {
            row: {"name": name, "thumbnail": pictures.neighbour_thumbnails.get(row)}
            for row, name in zip(pictures.neighbour_names, captions[len(evidence) :], strict=True)
        },
        "lists": [vars(each) | {"cards": [_card(card, pictures) for card in each.cards]} for each in lists],
        "downloads": [
            {key: value for key, value in vars(download).items() if key != "folder"} for download in downloads
        ],
        # To tell which of an earlier page's fixes are still to be made.
        "annotated": packed(
            {
                image_id(evidence, row): {"name": captions[row], **_annotations(evidence.targets[row])}
                for row in np.flatnonzero((evidence.targets != UNKNOWN).any(1)).tolist()
            }
        ),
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
        has_curves=evidence.a is not None,
        has_heat=bool(pictures.heat),
        # With every "<" escaped, no name can close the element that holds it.
        data=Markup(json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", r"\u003c")),
        style=Markup(style),
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return resources.files("labelwise.review").joinpath(name).read_text(encoding="utf-8")


def _card(card: Card, pictures: CardPictures) -> dict[str, Any]:
    heat, neighbours = pictures.heat.get(card.cell), pictures.neighbours.get(card.cell)
    return vars(card) | {
        "heat": None if heat is None else packed_heat(heat),
        "neighbours": neighbours and asdict(neighbours),
        "variants": [_card(variant, pictures) for variant in card.variants],
    }


def _annotations(targets: NDArray[np.int8]) -> dict[str, list[int]]:
    present, absent, unknown = ((targets == cell).nonzero()[0] for cell in (PRESENT, ABSENT, UNKNOWN))
    # The shorter of the two tells the other.
    name, rest = ("absent", absent) if len(absent) < len(unknown) else ("unknown", unknown)
    return {"present": present.tolist(), name: rest.tolist()}
