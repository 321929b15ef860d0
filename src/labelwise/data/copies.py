"""Which images are one picture: exact copies by their bytes, augmented ones by their maker's mark."""

import hashlib
import re
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from labelwise.data.cache import file_digests
from labelwise.data.images import is_image_name
from labelwise.data.manifest import Manifest

# Only marks that nobody types by chance. Each finds the name of the picture that the copy was made from.
_MARKS = (
    # Roboflow: NAME_jpg.rf.HASH.jpg, with one more mark each time that an export is uploaded again
    re.compile(r"(.*?)(?:_(?:jpe?g|png|bmp|webp|tiff?))*(?:\.rf\.[0-9a-z]{6}|[-_]rf[-_][0-9a-f]{32})"),
    # Augmentor: FOLDER_original_NAME.jpg_UUID.jpg
    re.compile(r".*?_original_(.+)\.\w+_[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$"),
)
_USUAL_COPIES, _MOST_COPIES = 10, 50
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
    return {
        "data.group": manifest.group_names(),
        "exact copies": contents(manifest) if files else [],
        "augmented copies": originals(manifest.images.tolist()),
    }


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
    most = min(_MOST_COPIES, max(_USUAL_COPIES, len(images) // 5), len(images) - 1)
    counts = Counter(names) + Counter(local)
    return [
        next((each or "0" for each in (name, in_folder) if counts[each] <= most), "") if name in known else ""
        for name, in_folder in zip(names, local, strict=True)
    ]


def _marked_name(stem: str) -> str | None:
    return next((match[1].lstrip("0") for mark in _MARKS if (match := mark.match(stem))), None)


def repeats(tie: Sequence[Hashable]) -> bool:
    """Whether it ties any two images, in the sense of `joined`."""
    return len(set(tie) - {""}) < len(tie) - tie.count("")


def joined(*ties: Sequence[Hashable]) -> NDArray[np.intp]:
    """Number the groups of images that are tied, directly or through others.

    Each of `ties` is empty or has a value for every image. Equal values tie their images, unless blank.

    >>> joined(["a", "a", "", "", ""], ["", "x", "x", "", "y"]).tolist()
    [0, 0, 0, 1, 2]
    """
    count, pairs = max(map(len, ties)), []
    for values in ties:
        first: dict[Hashable, int] = {}
        pairs += [
            (row, first[value])
            for row, value in enumerate(values)
            if value != "" and first.setdefault(value, row) != row
        ]
    if not pairs:  # Spares most tables SciPy's import, which takes longer than the rest of `check`.
        return np.arange(count)
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(pairs), bool), tuple(np.transpose(pairs))), shape=(count, count))
    return np.asarray(csgraph.connected_components(links, directed=False)[1], np.intp)
