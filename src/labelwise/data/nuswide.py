"""NUS-WIDE, in the official layout, split as in Wang et al. 2021."""

from codecs import BOM_UTF8
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labelwise.data.layout import cached_manifest, damaged, folder_setting, not_found, read_bytes, read_lines
from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN, Manifest, Splits
from labelwise.errors import LabelwiseError

HOME = "https://lms.comp.nus.edu.sg/wp-content/uploads/2019/research/nuswide/NUS-WIDE.html"
SPLIT_SEED = 999

LAYOUT = """\
    NUS-WIDE/
      ConceptsList/Concepts81.txt
      ImageList/TrainImagelist.txt, TestImagelist.txt
      Groundtruth/TrainTestLabels/Labels_CONCEPT_Train.txt, Labels_CONCEPT_Test.txt
      Flickr/actor/0001_2124494179.jpg, ...
"""

_IMAGE_FOLDERS = ("Flickr", "images", "Images", "image", "images/Flickr", ".")


def read_nuswide(root: Path | str, download: bool = False) -> Splits:
    """Images with no label are dropped, and the official test list is halved into val and test.

    `download` fetches nothing: if the data are not there, the error says where to get them.
    """
    root = folder_setting("data.root", root)
    if (root / "NUS-WIDE").is_dir():
        root /= "NUS-WIDE"
    concepts = _find(root, "ConceptsList", "Concepts81.txt")
    official = [_official_split(root, concepts, split) for split in ("Train", "Test")]
    train, rest = (split.take((split.targets == PRESENT).any(1)) for split in official)
    # The legacy generator, whose stream is frozen, gives the very halves that Wang et al. use.
    val_rows, test_rows = np.split(np.random.RandomState(SPLIT_SEED).permutation(len(rest)), [len(rest) // 2])

    dropped = sum(map(len, official)) - len(train) - len(rest)
    notes = [
        f"NUS-WIDE from {root}; {dropped:,} images with no label are dropped, "
        "and the official test list is halved into val and test."
    ]
    if stray := sum(int((split.targets == UNKNOWN).sum()) for split in official):
        notes.append(f"Lines of the label files that are neither 0 nor 1, and count as unknown: {stray:,}.")
    train, val, test = _located([train, rest.take(val_rows), rest.take(test_rows)])
    return Splits(train, val, test, tuple(notes))


def _find(root: Path, folder: str, name: str) -> Path:
    """Each official archive may have been unpacked into a folder of its name, or straight into the root."""
    for path in (root / folder / name, root / name):
        if path.exists():
            return path
    raise _not_found(root, f"there is no {root / folder / name}")


def _not_found(root: Path, cause: str) -> LabelwiseError:
    return not_found(
        f"NUS-WIDE is not in {root}: {cause}.",
        f"It cannot be fetched automatically: get the lists and the images through {HOME}, "
        "and name their folder with data.root=DIR.",
        LAYOUT,
    )


def _official_split(root: Path, concepts: Path, split: str) -> Manifest:
    labels = read_lines(concepts)
    image_list = _find(root, "ImageList", f"{split}Imagelist.txt")
    truth = _find(root, "Groundtruth", "TrainTestLabels")
    files = [truth / f"Labels_{label}_{split}.txt" for label in labels]

    def read() -> Manifest:
        names = [line.replace("\\", "/") for line in read_lines(image_list)]
        targets = np.empty((len(names), len(labels)), np.int8)
        for column, file in enumerate(files):
            cells = _cells(file)
            if len(cells) != len(names):
                raise LabelwiseError(
                    f"{file} has {len(cells):,} lines for the {len(names):,} images of {image_list}. "
                    "Restore both from the data set's archives, and leave out missing images with "
                    "data.missing=skip."
                )
            targets[:, column] = cells
        return Manifest.of(root, names, labels, targets)

    return cached_manifest(root, [concepts, image_list, *files], ["nuswide"], read)


def _cells(file: Path) -> NDArray[np.int8]:
    """One cell a line. The official Labels_lake_Train.txt has a line that reads -1130179."""
    lines = read_bytes(file).removeprefix(BOM_UTF8).split()
    text = b"".join(lines)
    if len(text) != len(lines):
        text = b"".join(line if len(line) == 1 else b"?" for line in lines)
    codes = np.full(256, UNKNOWN, np.int8)
    codes[ord("0")], codes[ord("1")] = ABSENT, PRESENT
    cells = codes[np.frombuffer(text, np.uint8)]
    if (stray := np.flatnonzero(cells == UNKNOWN)).size > 1:
        first = stray[0] + 1
        raise damaged(f"{file} has {stray.size:,} lines that are neither 0 nor 1, first line {first:,}")
    return cells


def _located(splits: list[Manifest]) -> list[Manifest]:
    """Point the splits at the folder that holds most of a sample. Some copies drop the lists' subfolders."""
    root = splits[0].root
    sample = [Path(name) for split in splits for name in split.images[:: len(split) // 20 + 1]]
    found = {
        (folder, flat): sum((root / folder / (name.name if flat else name)).is_file() for name in sample)
        for folder in _IMAGE_FOLDERS
        for flat in (False, True)
    }
    folder, flat = max(found, key=found.__getitem__)
    if sample and not found[folder, flat]:
        raise _not_found(root, f"its lists are, but not their images, such as {root / 'Flickr' / sample[0]}")
    if flat:
        splits = [
            replace(split, images=np.array([name.rpartition("/")[2] for name in split.images.tolist()], str))
            for split in splits
        ]
    return [replace(split, root=root / folder) for split in splits]
