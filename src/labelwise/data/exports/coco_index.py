"""COCO's JSON through pycocotools, for `data=coco` and for any other file in that format."""

import io
import re
from contextlib import redirect_stdout
from typing import Any

from labelwise.errors import listed

_OUTLINE = re.compile(rb'"segmentation": ?\[[^"}]*\]')


def without_outlines(content: bytes) -> bytes:
    """An object's outline is most of the file. Cutting it from the text saves parsing millions of numbers."""
    return _OUTLINE.sub(lambda outline: b'"segmentation":0' + b"\n" * outline[0].count(b"\n"), content)


def index_of(dataset: Any) -> Any:
    """A `pycocotools.COCO`. A damaged file raises one of the errors that `cause_of` explains."""
    from pycocotools.coco import COCO

    for section in ("images", "categories"):
        if not isinstance(dataset, dict) or section not in dataset:
            raise ValueError(f"it lists no {section}")
    coco = COCO()
    coco.dataset = dataset
    with redirect_stdout(io.StringIO()):  # pycocotools prints its progress
        coco.createIndex()
    for kind, used, known, entries in (
        ("category", coco.catToImgs, coco.cats, dataset["categories"]),
        ("image", coco.imgToAnns, coco.imgs, dataset["images"]),
    ):
        if unlisted := used.keys() - known.keys():
            ids = listed(sorted(unlisted))
            raise ValueError(f"annotations name the {kind} id {ids}, which it does not list")
        if shared := [entry["id"] for entry in entries if known[entry["id"]] != entry]:
            raise ValueError(f"several entries have the {kind} id {listed(shared)}")
    return coco


def cause_of(error: Exception) -> str:
    return f"an entry lacks {error}" if isinstance(error, KeyError) else str(error)
