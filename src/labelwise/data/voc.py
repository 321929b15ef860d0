"""PASCAL VOC 2007 and 2012, in the official layout."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from labelwise import console
from labelwise.data.archives import Archive, fetch_missing, is_asked_for
from labelwise.data.layout import cached_manifest, damaged, folder_setting, not_found, read_lines
from labelwise.data.manifest import ABSENT, PRESENT, Manifest, Splits
from labelwise.errors import LabelwiseError, did_you_mean, require_choice

LABELS = (
    "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "diningtable",
    "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor",
)  # fmt: skip

HOME = "https://thor.robots.ox.ac.uk/pascal/VOC"

# Addresses and digests as in torchvision.datasets.voc.
_TRAIN, _TEST = "ImageSets/Main/train.txt", "ImageSets/Main/test.txt"
ARCHIVES = {
    "2007": (
        Archive(f"{HOME}/voc2007/VOCtrainval_06-Nov-2007.tar", "c52e279531787c972589f7e41ab4ae64", _TRAIN),
        Archive(f"{HOME}/voc2007/VOCtest_06-Nov-2007.tar", "b6e924de25625d8de591ea690078ad9f", _TEST),
    ),
    "2012": (
        Archive(f"{HOME}/voc2012/VOCtrainval_11-May-2012.tar", "6cd6e144f989b92b3379bac3b3de84fd", _TRAIN),
    ),
}

LAYOUT = """\
    VOCdevkit/VOC{year}/
      Annotations/ID.xml
      ImageSets/Main/train.txt, val.txt and, optionally, test.txt
      JPEGImages/ID.jpg
"""


def read_voc(root: Path | str, year: int = 2012, difficult: str = "absent", download: bool = False) -> Splits:
    """`root` is VOCdevkit, its parent or the year's folder. The test split is read if it is there."""
    require_choice("data.year", str(year), ARCHIVES)
    require_choice("data.difficult", difficult, ("absent", "present"))
    root = folder_setting("data.root", root)
    folder = _year_folder(root, str(year))
    if is_asked_for(download):
        fetch_missing(ARCHIVES[str(year)], folder, strip=2)
    lists = folder / "ImageSets" / "Main"
    for needed in (lists / "train.txt", lists / "val.txt", folder / "Annotations", folder / "JPEGImages"):
        if not needed.exists():
            raise not_found(
                f"PASCAL VOC {year} is not in {root}: there is no {needed}.",
                f"Name its folder with data.root=DIR, fetch it with data.download=true, or get it from "
                f"{HOME}/voc{year}/.{_other_year(root, str(year))}",
                LAYOUT.format(year=year),
            )

    train, val = (_labelled(folder, lists / f"{split}.txt", difficult) for split in ("train", "val"))
    notes = [f"PASCAL VOC {year} from {folder}; objects marked difficult count as {difficult}."]
    test = None
    if (test_list := lists / "test.txt").exists():
        if str(year) == "2007":
            test = _labelled(folder, test_list, difficult)
        else:  # The few XML files in 2012's test archive belong to other tasks, and name only people
            test = Manifest.of(folder, _image_names(read_lines(test_list)), LABELS)
            notes.append("The test split has no public labels.")
    return Splits(train, val, test, tuple(notes))


def _year_folder(root: Path, year: str) -> Path:
    """Where the year's files are, or else where they belong."""
    name = f"VOC{year}"
    is_another_year = root.name != name and root.name.removeprefix("VOC") in ARCHIVES
    itself = root.parent / name if is_another_year else root
    for folder in (root / name, root / "VOCdevkit" / name, itself):
        if (folder / "ImageSets").is_dir():
            return folder
    if itself.name == name:
        return itself
    return root / name if root.name == "VOCdevkit" else root / "VOCdevkit" / name


def _other_year(root: Path, year: str) -> str:
    found = [other for other in ARCHIVES if other != year and _year_folder(root, other).is_dir()]
    return f" VOC {found[0]} is there: data.year={found[0]} reads it." if found else ""


def _image_names(ids: list[str]) -> list[str]:
    return [f"JPEGImages/{image_id}.jpg" for image_id in ids]


def _labelled(folder: Path, image_list: Path, difficult: str) -> Manifest:
    ids = read_lines(image_list)
    files = [f"{folder}/Annotations/{image_id}.xml" for image_id in ids]

    def read() -> Manifest:
        targets = np.full((len(ids), len(LABELS)), ABSENT, np.int8)
        for row, file in enumerate(console.progress(files, "Reading annotations", len(files))):
            targets[row, _columns_present(file, difficult)] = PRESENT
        return Manifest.of(folder, _image_names(ids), LABELS, targets)

    return cached_manifest(folder, [image_list, *files], ["voc", difficult], read)


def _columns_present(file: str, difficult: str) -> list[int]:
    try:
        annotation = ElementTree.parse(file)
    except (ElementTree.ParseError, OSError, LookupError, ValueError) as error:
        raise damaged(f"Cannot read {file} ({error})") from error
    columns = []
    # Direct children only: a person's parts (head, hand, foot) have names of their own.
    for thing in annotation.findall("object"):
        name = thing.findtext("name", "").strip().lower()
        if name not in LABELS:
            raise LabelwiseError(
                f"{file} names an object {name!r}, which is none of VOC's 20 labels."
                f"{did_you_mean(name, LABELS)} For labels of your own, use data=table."
            )
        if difficult == "present" or thing.findtext("difficult", "").strip() != "1":
            columns.append(LABELS.index(name))
    return columns
