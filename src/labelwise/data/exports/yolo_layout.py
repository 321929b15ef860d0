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
    return folder if folder.is_dir() else source.root, _in_folder(source, folder, "")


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
    own = PurePosixPath(entry.replace("\\", "/"))
    whole = PurePosixPath(base.replace("\\", "/") if isinstance(base, str) else "", own)
    parts = [part for part in whole.parts if part not in ("/", "..")]
    # `images` alone is not `valid/images`: it would be another split's.
    shortest = next((size for size, part in enumerate(own.parts[::-1], 1) if split_named(part)), 1)
    ends = [PurePosixPath(*parts[-size:]) for size in range(len(parts), shortest - 1, -1)]
    roots = [root.absolute() for root in (home, source.options.root) if root]
    for place in (home / whole, *(root / end for root in roots for end in ends)):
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
        [pair.image for pair in pairs], root, lambda row: f"{pairs[row].label_file}", source.remarks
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
