"""Which images are one picture: exact copies by bytes, near ones by looks, augmented ones by name."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from labelwise.data.cache import file_digests
from labelwise.data.images import image_sketches, is_image_name
from labelwise.data.images.sketch import Sketches
from labelwise.data.manifest import PRESENT, Manifest
from labelwise.data.near_copies import picture_numbers
from labelwise.data.table.messages import Remarks, counted
from labelwise.data.ties import Numbers, joined, most_copies

# Only marks that nobody types by chance. Each finds the name of the picture that the copy was made from.
_MARKS = (
    # Roboflow: NAME_jpg.rf.HASH.jpg, with one more mark each time that an export is uploaded again
    re.compile(r"(.*?)(?:_(?:jpe?g|png|bmp|webp|tiff?))*(?:\.rf\.[0-9a-z]{6}|[-_]rf[-_][0-9a-f]{32})"),
    # Augmentor: FOLDER_original_NAME.jpg_UUID.jpg
    re.compile(r".*?_original_(.+)\.\w+_[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$"),
)
_RESAVED_LEVELS = 16  # By which saving a picture again may change its sketch
_EMPTY_FILE = hashlib.sha256().hexdigest()


def contents(manifest: Manifest) -> list[str]:
    """A text for each image that its exact copies share. Blank for a file that is missing or empty."""
    digests = file_digests(manifest.root, manifest.paths())
    return ["" if digest == _EMPTY_FILE else digest for digest in digests]


def group_numbers(manifest: Manifest) -> NDArray[np.intp]:
    """A number for each image, from 0 with no gap, that it shares with its group and its copies."""
    return joined(*ties_of(manifest).values())


def ties_of(manifest: Manifest, *, files: bool = True) -> dict[str, Sequence[Hashable]]:
    """Each reason why images are not independent, as `joined` takes it. Without `files`, none is opened."""
    digests = contents(manifest) if files else []
    return {
        "data.group": manifest.group_names(),
        "exact copies": digests,
        "near copies": _near_copies(manifest, digests) if files else [],
        "augmented copies": originals(manifest.images.tolist()),
    }


def filed_together(manifest: Manifest, splits: Sequence[str], remarks: Remarks) -> tuple[Manifest, Numbers]:
    """For images that are filed by their labels: each copy with the labels of them all, and a number for it.

    Copies that have the same labels keep numbers of their own.
    """
    rows_of = defaultdict(list)
    pictures = joined(contents(manifest), _saved_again(manifest)).tolist()
    for row, key in enumerate(zip(pictures, splits, strict=True)):
        rows_of[key].append(row)
    found = [rows for rows in rows_of.values() if rows[1:] and np.ptp(manifest.targets[rows], axis=0).any()]
    targets, picture_of = manifest.targets.copy() if found else manifest.targets, np.arange(len(manifest))
    for rows in found:
        targets[rows], picture_of[rows] = targets[rows].max(0), rows[0]
    if found:
        such = " and ".join(manifest.images[found[0][:2]])
        remarks.note(f"{counted(len(found), 'picture')} with the labels of several folders, as in {such}.")
    return replace(manifest, targets=targets), picture_of


def _saved_again(manifest: Manifest) -> list[Hashable]:
    """A tie between near copies under one name that hardly differ, since a false one would lose a picture."""
    stems = [folder_and_stem(image)[1] for image in manifest.images.tolist()]
    counts, ties = Counter(stems), list[Hashable]([""] * len(stems))
    rows = np.flatnonzero([counts[stem] > 1 for stem in stems])
    sketches, first = image_sketches(manifest.take(rows)), dict[Hashable, int]()
    for place, (row, number) in enumerate(zip(rows, picture_numbers(sketches).tolist(), strict=True)):
        pair = sketches[[place, first.setdefault(key := (stems[row], number), place)]]
        ties[row] = key if np.ptp(pair, axis=0).max() <= _RESAVED_LEVELS else ""
    return ties


def _near_copies(manifest: Manifest, digests: list[str]) -> list[Hashable]:
    """Blank for a picture that has only exact copies."""
    numbers = picture_numbers(image_sketches(manifest)).tolist()
    files = Counter(number for number, _ in set(zip(numbers, digests, strict=True)))
    return [number if files[number] > 1 else "" for number in numbers]


@dataclass(frozen=True, eq=False)
class Pictures:
    """All that some images are known again by. A run stores it, so their files may be gone."""

    manifest: Manifest
    digests: Sequence[str]
    sketches: Sketches

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        return cls(manifest, contents(manifest), image_sketches(manifest))

    def twins_among(self, others: "Pictures") -> NDArray[np.intp]:
        """For each, one of `others` that it is an exact, near or augmented copy of, or −1."""
        twins = _first_alike(self.digests, others.digests)
        numbers = picture_numbers(np.concatenate([self.sketches, others.sketches])).tolist()
        twins = np.where(twins < 0, _first_alike(numbers[: len(twins)], numbers[len(twins) :]), twins)
        return np.where(twins < 0, augmented_from(self.manifest, others.manifest), twins)

    def copies_of(self, others: "Pictures") -> NDArray[np.bool_]:
        """Both have the same labels."""
        return self.twins_among(others) >= 0


def numbered(parts: Sequence[Pictures]) -> NDArray[np.intp]:
    """For the images of all these in turn, a number that each shares with its copies, and with itself."""
    paths = [os.path.realpath(path) for part in parts for path in part.manifest.paths()]
    near = picture_numbers(np.concatenate([part.sketches for part in parts])).tolist()
    return joined(paths, [digest for part in parts for digest in part.digests], near, originals(paths))


def _first_alike(own: Sequence[Hashable], others: Sequence[Hashable]) -> NDArray[np.intp]:
    row_of = {key: row for row, key in reversed(list(enumerate(others))) if key != ""}
    return np.array([row_of.get(key, -1) for key in own], np.intp)


def folder_and_stem(image: str) -> tuple[str, str]:
    """Without the suffix, letter case and leading zeros, in which a table may differ from its files."""
    folder, _, name = image.casefold().replace("\\", "/").rpartition("/")
    return folder, (name.rpartition(".")[0] if is_image_name(name) else name).strip().lstrip("0")


def originals(images: Sequence[str]) -> list[str]:
    """A text for each image that its augmented copies and their original share. Blank if it has none.

    Uploads that were all called `image.jpg` carry one name too. So a name with more images than an export
    makes of one picture counts only within a folder, and not at all if they are too many there as well.
    """
    places = list(map(folder_and_stem, images))
    marked = [_marked_name(stem) for _, stem in places]
    if not (known := set(marked) - {None}):
        return [""] * len(images)
    names = [stem if name is None else name for name, (_, stem) in zip(marked, places, strict=True)]
    local = [f"{folder.rpartition('/')[2]}/{name}" for name, (folder, _) in zip(names, places, strict=True)]
    most = min(most_copies(len(images)), len(images) - 1)
    counts = Counter(names) + Counter(local)
    return [
        next((each or "0" for each in (name, in_folder) if counts[each] <= most), "") if name in known else ""
        for name, in_folder in zip(names, local, strict=True)
    ]


def _marked_name(stem: str) -> str | None:
    return next((match[1].lstrip("0") for mark in _MARKS if (match := mark.match(stem))), None)


def augmented_from(images: Manifest, others: Manifest) -> NDArray[np.intp]:
    """For each image, one of `others` that was made from the same picture, or −1. Both have the same labels.

    The name must be borne out by the labels, since `1.jpg` among the cats is not `1.jpg` among the dogs.
    """
    names = originals([*images.images.tolist(), *others.images.tolist()])
    rows_of: dict[str, list[int]] = {}
    for row, name in enumerate(names[len(images) :]):
        rows_of.setdefault(name, []).append(row)
    found = np.full(len(images), -1, np.intp)
    for row, name in enumerate(names[: len(images)]):
        if name and (candidates := rows_of.get(name)):
            own, theirs = images.targets[row] == PRESENT, others.targets[candidates] == PRESENT
            agrees = (own & theirs).any(1) | ~theirs.any(1) | ~own.any()
            found[row] = candidates[agrees.argmax()] if agrees.any() else -1
    return found
