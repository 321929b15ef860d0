"""The images of a YOLO data set, each with its label file and its split."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from labelwise.data.exports.documents import head_of
from labelwise.data.exports.source import Source
from labelwise.data.exports.subsets import split_named
from labelwise.data.exports.yolo_config import Config, has_config, is_names_file
from labelwise.data.exports.yolo_paths import NOTHING, DataSetRoot, mirrored
from labelwise.data.images import image_names, is_hidden
from labelwise.data.table.locate import locate
from labelwise.data.table.messages import counted
from labelwise.data.table.text import without_suffix
from labelwise.errors import LabelwiseError, listed

# ruff: noqa: PTH118 - pathlib takes seconds over a large data set

_IMAGE_FOLDERS = ("images", "JPEGImages")
_NUMBER = r"[-+]?\d[\d.]*(?:,\d+)?(?:e[-+]?\d+)?"
_BOX = re.compile(rf"\s*{_NUMBER}(?:\s+{_NUMBER})*\s*$|.*[\s,](?:0?[.,]\d+[\s,]*){{3}}", re.I)
_SAMPLED = 30


class Pair(NamedTuple):
    image: str
    label_file: str | None
    split: str


def is_yolo(folder: Path) -> bool:
    """Whether it has a `data.yaml`, or images with label files, or a `labels` folder of them."""
    if has_config(folder):
        return True
    images = mirrored(folder.absolute(), "labels", "images")
    beside = (_label_file(folder.absolute(), name) for name in islice(image_names(folder), 1000))
    files = [file for file, _ in islice(_label_files(images), 1000)] or list(filter(None, beside))
    heads = list(islice(filter(None, (head_of(Path(file)) for file in files)), _SAMPLED))
    return bool(files) and 2 * sum(map(holds_boxes, heads)) >= len(heads)


def holds_boxes(text: str) -> bool:
    """Whether a text file starts with a class number or a box, and not with tags."""
    lines = (line for line in text.splitlines() if line.strip() and not line.startswith("#"))
    return _BOX.match(next(lines, "")[:200]) is not None


def pairs_of(source: Source, config: Config | None) -> tuple[Path, list[Pair]]:
    """The folder that the image names start from, and the images."""
    folder = source.path.absolute()
    if config and config.keys.get("train") and config.path in (folder, folder / config.path.name):
        return config.path.parent, _configured(source, config)
    folder = mirrored(folder if folder.is_dir() else folder.parent, "labels", "images")
    return folder if folder.is_dir() else source.root, _in_folder(source, folder, "")


def _configured(source: Source, config: Config) -> list[Pair]:
    entries = _entries(config)
    train = next((entry for key, entry in entries if key == "train"), "")
    if not (root := DataSetRoot.of(source, config, train) if train else None):
        raise _no_training_images(config)
    pairs: list[Pair] = []
    used: set[Path] = set()
    for key, entry in entries:
        place = root.place(entry) if entry else None
        if place is None and key == "train":
            raise _no_training_images(config)
        if place is None:
            source.remarks.warn(f"Its {key} images are not where it says, so they are left out.")
        elif place in used:
            source.remarks.warn(f"Its {key} images, {entry}, are named twice and are read once.")
        else:
            used.add(place)
            pairs += _at(source, root, place, split_named(key))
    return pairs


def _entries(config: Config) -> list[tuple[str, str]]:
    """Each split's key with each of its paths, which is empty if it is no text."""
    val = next(
        (key for key in ("val", "validation", "valid") if config.keys.get(key, "") not in NOTHING), "val"
    )
    return [
        (key, entry if isinstance(entry, str) else "")
        for key, entries in config.keys.items()
        for entry in (entries if isinstance(entries, list) else [entries])
        if key in ("train", val, "test") and entry not in NOTHING
    ]


def _no_training_images(config: Config) -> LabelwiseError:
    return LabelwiseError(
        f"{config.path}: the training images are not where it says. "
        "Correct its train, or name the data set's folder with data.root."
    )


def _at(source: Source, root: DataSetRoot, place: Path, split: str) -> list[Pair]:
    """The images of a folder, or of a file that lists them, with names from the folder of `data.yaml`."""
    if place.is_file():
        found = [
            (folder, Pair(name, _label_file(folder, name), split)) for folder, name in root.listed_in(place)
        ]
    else:
        found = [(place, pair) for pair in _in_folder(source, place, split)]
    home = os.path.join(os.path.normpath(root.home), "")
    paths = (os.path.normpath(os.path.join(folder, pair.image)).removeprefix(home) for folder, pair in found)
    return [
        pair._replace(image=path.replace(os.sep, "/")) for path, (_, pair) in zip(paths, found, strict=True)
    ]


def _in_folder(source: Source, folder: Path, split: str) -> list[Pair]:
    """Without a `split`, each image has the one that its path names."""
    names = image_names(folder) if folder.is_dir() else ()
    pairs = [Pair(name, _label_file(folder, name), split or _split_in(name)) for name in names]
    label_files = dict(_label_files(folder))
    # A logo or a plot at the top of the data set is not one of its images.
    if any(map(_is_beneath_images, (*label_files.values(), *(pair.image for pair in pairs)))):
        pairs = [pair for pair in pairs if pair.label_file or _is_beneath_images(pair.image)]
    if not pairs:
        pairs = [Pair(name, file, split or _split_in(name)) for file, name in label_files.items()]
        return _beneath_root(source, folder, pairs, split)
    if spare := sorted(label_files.keys() - {pair.label_file for pair in pairs}):
        found = counted(len(spare), "label file")
        source.remarks.warn(f"Left out {found} with no image: {listed(spare, 3)}.")
    return pairs


def _beneath_root(source: Source, folder: Path, pairs: list[Pair], split: str) -> list[Pair]:
    """Label files that were exported without their images, which `data.root` holds."""
    if not (source.options.root and pairs):
        return pairs
    top, ends = source.root, folder.parts[-2:]
    own = [top.joinpath(*ends), *(top / end for end in ends if split_named(end))]
    root = next(filter(Path.is_dir, own), top)
    names = locate(
        [pair.image for pair in pairs],
        root,
        lambda row: f"{pairs[row].label_file}",
        source.remarks,
        source.options,
    )
    pairs = [pair._replace(image=name) for pair, name in zip(pairs, names, strict=True)]
    # Where all the splits' images lie together, nothing says whose the background images are.
    if root != top or not any((*map(split_named, ends), *(pair.split for pair in pairs))):
        pairs += [Pair(name, None, split) for name in sorted(set(image_names(root)).difference(names))]
    return [pair._replace(image=os.path.join(root, pair.image)) for pair in pairs]


def _label_file(folder: Path, image: str) -> str | None:
    """Under `labels` in place of the last `images`, or beside the image, or in a `labels` beside it."""
    stem = without_suffix(os.path.join(folder, image).replace(os.sep, "/"))
    parent, _, name = stem.rpartition("/")
    parts = (stem.rpartition(f"/{images}/") for images in _IMAGE_FOLDERS)
    beneath = [f"{before}/labels/{after}" for before, found, after in parts if found]
    files = (f"{each}.txt" for each in (*beneath, stem, f"{parent}/labels/{name}"))
    return next(filter(os.path.isfile, files), None)


def _label_files(folder: Path) -> Iterator[tuple[str, str]]:
    """The files in the `labels` folders that go with this one, each with its image's name less suffix."""
    top = mirrored(folder, "images", "labels")
    top = top if top.is_dir() else folder
    for parent, inner, files in os.walk(top):
        inner[:] = sorted(name for name in inner if not is_hidden(name) and name not in _IMAGE_FOLDERS)
        below = Path(parent).relative_to(top)
        if top != folder or "labels" in below.parts:
            prefix = "".join(f"{part}/" for part in mirrored(below, "labels", "images").parts)
            for name in sorted(files):
                if name.endswith(".txt") and not (is_hidden(name) or is_names_file(name)):
                    yield os.path.join(parent, name).replace(os.sep, "/"), prefix + name.removesuffix(".txt")


def _is_beneath_images(image: str) -> bool:
    return any(f"/{folder}/" in f"/{image}" for folder in _IMAGE_FOLDERS)


def _split_in(image: str) -> str:
    return next(filter(None, map(split_named, image.split("/")[:-1])), "")
