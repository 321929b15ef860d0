"""MS-COCO 2014 and 2017, in the official layout, through pycocotools."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from labelwise.data.archives import Archive, fetch_missing, is_asked_for
from labelwise.data.exports.coco_index import cause_of, index_of, without_outlines
from labelwise.data.exports.documents import without_collection
from labelwise.data.images import image_names
from labelwise.data.layout import cached_manifest, damaged, folder_setting, not_found, read_bytes
from labelwise.data.manifest import ABSENT, PRESENT, Manifest, Splits
from labelwise.errors import LabelwiseError, listed, require_choice

_ZIPS = "http://images.cocodataset.org/zips"
_ANNOTATIONS = "http://images.cocodataset.org/annotations"

# Digests as in LAVIS and PaddlePaddle. Only 2014's test images are fetched: the paper's protocol uses them.
ARCHIVES = {
    "2014": (
        Archive(
            f"{_ANNOTATIONS}/annotations_trainval2014.zip",
            "0a379cfc70b0e71301e0f377548639bd",
            "annotations/instances_train2014.json",
        ),
        Archive(f"{_ZIPS}/train2014.zip", "0da8c0bd3d6becc4dcb32757491aca88", "train2014"),
        Archive(f"{_ZIPS}/val2014.zip", "a3d79f5ed8d289b7a7554ce06a5782b3", "val2014"),
        Archive(f"{_ZIPS}/test2014.zip", "04127eef689ceac55e3a572c2c92f264", "test2014"),
    ),
    "2017": (
        Archive(
            f"{_ANNOTATIONS}/annotations_trainval2017.zip",
            "f4bbac642086de4f52a3fdda2de5fa2c",
            "annotations/instances_train2017.json",
        ),
        Archive(f"{_ZIPS}/train2017.zip", "cced6f7f71b7629ddf16f17bbcfab6b2", "train2017"),
        Archive(f"{_ZIPS}/val2017.zip", "442b8da7639aecaf257c1dceb8ba8c80", "val2017"),
    ),
}

LAYOUT = """\
    coco/
      annotations/instances_train{year}.json, instances_val{year}.json
      train{year}/*.jpg
      val{year}/*.jpg
      test{year}/*.jpg (optional)
"""


def read_coco(root: Path | str, year: int | None = None, download: bool = False) -> Splits:
    """With no `year`, 2014 unless only 2017 is there. The unlabelled test split is read if it is there."""
    if year is not None:
        require_choice("data.year", str(year), ARCHIVES)
    root = folder_setting("data.root", root)
    if not (root / "annotations").is_dir() and (root / "coco" / "annotations").is_dir():
        root /= "coco"
    there = [known for known in ARCHIVES if _annotations(root, f"train{known}").exists()]
    chosen = str(year or (there or ["2014"])[0])
    if is_asked_for(download):
        lacking = [archive for archive in ARCHIVES[chosen] if not (root / "images" / archive.holds).is_dir()]
        fetch_missing(lacking, root)
    _require_layout(root, chosen, there)

    train, val = _annotated(root, f"train{chosen}"), _annotated(root, f"val{chosen}")
    if train.labels != val.labels:
        raise LabelwiseError(
            f"The train and val files in {root / 'annotations'} differ in their categories "
            f"({listed(sorted({*train.labels} ^ {*val.labels})) or 'in their ids'}). Give both the same list."
        )
    reason = " (data.year is not set, and 2014 is not there)" if year is None and chosen != "2014" else ""
    notes = [f"COCO {chosen} from {root}{reason}."]
    if (test := _test_split(root, f"test{chosen}", train.labels)) is not None:
        notes.append("The test split has no public labels.")
    return Splits(train, val, test, tuple(notes))


def _require_layout(root: Path, year: str, years_there: list[str]) -> None:
    cure = (
        "Name its folder with data.root=DIR, fetch it with data.download=true, or get it from "
        "https://cocodataset.org/#download."
    )
    if years_there and year not in years_there:
        cure += f" COCO {years_there[0]} is there: data.year={years_there[0]} reads it."
    for split in (f"train{year}", f"val{year}"):
        for needed in (_annotations(root, split), root / _image_folder(root, split)):
            if not needed.exists():
                problem = f"COCO {year} is not in {root}: there is no {needed}."
                raise not_found(problem, cure, LAYOUT.format(year=year))


def _annotations(root: Path, split: str, kind: str = "instances") -> Path:
    return root / "annotations" / f"{kind}_{split}.json"


def _image_folder(root: Path, split: str) -> str:
    """The archives unpack beside `annotations`; the COCO API's instructions put them under `images`."""
    return f"images/{split}" if (root / "images" / split).is_dir() and not (root / split).is_dir() else split


def _test_split(root: Path, split: str, labels: tuple[str, ...]) -> Manifest | None:
    folder = _image_folder(root, split)
    if not (root / folder).is_dir():
        return None
    if _annotations(root, split, "image_info").exists():
        names = _annotated(root, split, "image_info").images.tolist()
    else:
        names = [f"{folder}/{name}" for name in image_names(root / folder)]
    return Manifest.of(root, names, labels) if names else None


def _annotated(root: Path, split: str, kind: str = "instances") -> Manifest:
    folder, file = _image_folder(root, split), _annotations(root, split, kind)

    def read() -> Manifest:
        text = read_bytes(file)
        try:
            with without_collection():
                return _manifest(root, folder, index_of(json.loads(without_outlines(text))))
        except (KeyError, TypeError, ValueError) as error:
            raise damaged(f"{file} is damaged or not in COCO's format: {cause_of(error)}") from error

    return cached_manifest(root, [file], ["coco", folder], read)


def _manifest(root: Path, folder: str, coco: Any) -> Manifest:
    """One column a category, by id, since the ids have gaps. Images with no annotation are kept."""
    row_of = {image_id: row for row, image_id in enumerate(sorted(coco.imgs))}
    categories = sorted(coco.cats)
    targets = np.full((len(row_of), len(categories)), ABSENT, np.int8)
    for column, category in enumerate(categories):
        targets[[row_of[image_id] for image_id in coco.catToImgs[category]], column] = PRESENT
    names = [f"{folder}/{coco.imgs[image_id]['file_name']}" for image_id in row_of]
    labels = [str(coco.cats[category]["name"]) for category in categories]
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise ValueError(f"several categories are named {listed(repeated)}")
    return Manifest.of(root, names, labels, targets)
