"""The images of a YOLO data set, each with its label file and its split."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from labelwise.data.exports.source import Source
from labelwise.data.exports.subsets import split_named
from labelwise.data.exports.yolo_config import Config, has_config, is_names_file
from labelwise.data.images import image_names, is_hidden
from labelwise.data.table.locate import locate
from labelwise.data.table.messages import counted
from labelwise.data.table.text import without_suffix
from labelwise.errors import LabelwiseError, listed

# ruff: noqa: PTH118 - pathlib takes seconds over a large data set

_IMAGE_FOLDERS = ("images", "JPEGImages")


class Pair(NamedTuple):
    image: str
    label_file: str | None
    split: str


def is_yolo(folder: Path) -> bool:
    """Whether it has a `data.yaml`, or images with label files, or a `labels` folder of them."""
    if has_config(folder):
        return True
    images = _mirrored(folder.absolute(), "labels", "images")
    if any(_label_files(images)):
        return True
    return any(_label_file(folder.absolute(), name) for name in islice(image_names(folder), 1000))


def pairs_of(source: Source, config: Config | None) -> tuple[Path, list[Pair]]:
    """The folder that the image names start from, and the images."""
    folder = source.path.absolute()
    if config and config.keys.get("train") and config.path in (folder, folder / config.path.name):
        return config.path.parent, _configured(source, config)
    folder = _mirrored(folder if folder.is_dir() else folder.parent, "labels", "images")
    pairs = [pair._replace(split=_split_in(pair.image)) for pair in _in_folder(source, folder, "")]
    # A logo or a plot at the top of the data set is not one of its images.
    if any(_is_beneath_images(pair.image) for pair in pairs):
        pairs = [pair for pair in pairs if pair.label_file or _is_beneath_images(pair.image)]
    return folder if folder.is_dir() else source.root, pairs


def _configured(source: Source, config: Config) -> list[Pair]:
    pairs: list[Pair] = []
    used: set[Path] = set()
    for key, entries in config.keys.items():
        for entry in entries if isinstance(entries, list) else [entries]:
            if key not in ("train", "val", "valid", "validation", "test") or entry in ("", "null", "~"):
                continue
            place = _place(source, config, entry) if isinstance(entry, str) else None
            if place is None and key == "train":
                raise LabelwiseError(
                    f"{config.path}: the training images are not where it says. "
                    "Correct its train, or name the data set's folder with data.root."
                )
            if place is None:
                source.remarks.warn(f"Its {key} images are not where it says, so they are left out.")
            elif place in used:
                source.remarks.warn(f"Its {key} images, {entry}, are named twice and are read once.")
            else:
                used.add(place)
                pairs += _at(source, config.path.parent, place, split_named(key))
    return pairs


def _place(source: Source, config: Config, entry: str) -> Path | None:
    """The longest end of the path that is here: Roboflow writes `../train`, and `path` is often elsewhere."""
    home, base = config.path.parent, config.keys.get("path")
    whole = PurePosixPath(*(part.replace("\\", "/") for part in (base, entry) if isinstance(part, str)))
    parts = [part for part in whole.parts if part not in ("/", "..")]
    # `images` alone is not `valid/images`: it would be another split's.
    shortest = max((index for index, part in enumerate(parts) if split_named(part)), default=len(parts))
    ends = [PurePosixPath(*parts[start:]) for start in range(min(shortest, len(parts) - 1) + 1)]
    roots = [root.absolute() for root in (source.options.root, home) if root]
    for place in (*(root / end for root in roots for end in ends), home / whole):
        if os.path.exists(place) or os.path.isdir(_mirrored(place, "images", "labels")):  # noqa: PTH110, PTH112
            return Path(os.path.normpath(place))
    return None


def _at(source: Source, home: Path, place: Path, split: str) -> list[Pair]:
    """The images of a folder, or of a file that lists them, with names from `home`."""
    if place.is_file():
        lines = (
            line.strip().replace("\\", "/").removeprefix("./") for line in source.text(place).splitlines()
        )
        folder = source.options.root.absolute() if source.options.root else home
        names = locate(list(filter(None, lines)), folder, lambda _: str(place), source.remarks)
        pairs = [Pair(name, _label_file(folder, name), split) for name in names]
    else:
        folder, pairs = place, _in_folder(source, place, split)
    prefix = "" if folder == home else folder.relative_to(home) if folder.is_relative_to(home) else folder
    return [pair._replace(image=os.path.join(prefix, pair.image).replace(os.sep, "/")) for pair in pairs]


def _in_folder(source: Source, folder: Path, split: str) -> list[Pair]:
    names = image_names(folder) if folder.is_dir() else ()
    pairs = [Pair(name, _label_file(folder, name), split) for name in names]
    claimed = {pair.label_file for pair in pairs}
    spare = {file: name for file, name in _label_files(folder) if file not in claimed}
    if not pairs:  # The images are elsewhere, and `data.root` finds them by name
        root = source.options.root
        stems = list(spare.values())
        found = locate(stems, root, lambda row: list(spare)[row], source.remarks) if root else stems
        paths = [os.path.join(root.absolute(), name) for name in found] if root else found
        return [Pair(name, file, split) for name, file in zip(paths, spare, strict=True)]
    if spare:
        source.remarks.warn(
            f"Left out {counted(len(spare), 'label file')} with no image: {listed(spare, 3)}."
        )
    return pairs


def _label_file(folder: Path, image: str) -> str | None:
    """Under `labels` in place of the last `images`, or beside the image, or in a `labels` beside it."""
    stem = without_suffix(os.path.join(folder, image).replace(os.sep, "/"))
    parent, _, name = stem.rpartition("/")
    parts = (stem.rpartition(f"/{images}/") for images in _IMAGE_FOLDERS)
    mirrored = [f"{before}/labels/{after}" for before, found, after in parts if found]
    files = (f"{each}.txt" for each in (*mirrored, stem, f"{parent}/labels/{name}"))
    return next(filter(os.path.isfile, files), None)


def _label_files(folder: Path) -> Iterator[tuple[str, str]]:
    """The files in the `labels` folders that go with this one, each with its image's name less suffix."""
    top = _mirrored(folder, "images", "labels")
    top = top if top.is_dir() else folder
    for parent, inner, files in os.walk(top):
        inner[:] = sorted(name for name in inner if not is_hidden(name) and name not in _IMAGE_FOLDERS)
        below = Path(parent).relative_to(top)
        if top != folder or "labels" in below.parts:
            prefix = "".join(f"{part}/" for part in _mirrored(below, "labels", "images").parts)
            for name in sorted(files):
                if name.endswith(".txt") and not (is_hidden(name) or is_names_file(name)):
                    yield os.path.join(parent, name).replace(os.sep, "/"), prefix + name.removesuffix(".txt")


def _mirrored(folder: Path, old: str, new: str) -> Path:
    """`labels/val` for `images/val`, and `val/labels` for `val/images`. Any other folder stays as it is."""
    if folder.name == old:
        return folder.with_name(new)
    is_split = folder.parent.name == old and split_named(folder.name)
    return folder.parent.with_name(new) / folder.name if is_split else folder


def _is_beneath_images(image: str) -> bool:
    return any(f"/{folder}/" in f"/{image}" for folder in _IMAGE_FOLDERS)


def _split_in(image: str) -> str:
    return next(filter(None, map(split_named, image.split("/")[:-1])), "")
