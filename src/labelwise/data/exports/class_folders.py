"""Images sorted into one subfolder a class, with or without train, val and test folders above them."""

import re
from pathlib import Path

import numpy as np

from labelwise.data.copies import filed_together
from labelwise.data.exports.source import Source
from labelwise.data.images import image_names, is_image_name
from labelwise.data.layout import not_found
from labelwise.data.manifest import PRESENT, UNKNOWN, Manifest
from labelwise.data.matrix import all_absent, only_columns
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.messages import counted
from labelwise.data.table.text import folded
from labelwise.data.table.vocabulary import choose_labels
from labelwise.data.ties import firsts
from labelwise.errors import LabelwiseError, did_you_mean, listed

_SPLIT_OF_NAME = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}

LAYOUT = """\
    DIR/              or    DIR/
      cat/*.jpg               train/cat/*.jpg, train/dog/*.jpg
      dog/*.jpg               val/cat/*.jpg, val/dog/*.jpg (optional)
                              test/ (optional)
"""
_NO_LABEL = "no_label"  # CVAT's folder for the images that have none
_DATED = re.compile(r"(19|20)\d\d")
FOLDERS = "folders"  # For `data.labels`
FOLDERS_CURE = f"If its subfolders are the classes, pass data.labels={FOLDERS}."

_Folders = dict[str, list[str]]  # Each subfolder's images, by their paths in it


def read_class_folders(source: Source) -> LabelFile:
    """A picture that lies in several of them is one image, with all their labels."""
    root, remarks, is_earlier = source.path.absolute(), source.remarks, source.options.earlier_rules
    everything = [name for name in image_names(root) if not is_earlier or is_image_name(name)]
    folders = _split_folders(root, everything)
    classes = [name for name in _by_folder(folders["train"][1]) if is_earlier or name != _NO_LABEL]
    if len(classes) < (1 if source.known else 2) or all(name.lower() in _SPLIT_OF_NAME for name in classes):
        problem = f"{root / folders['train'][0]} does not have two class folders with images in them."
        raise not_found(problem, "If the labels are in a table, use data=table data.train=FILE.", LAYOUT)
    remarks.note(f"{len(classes):,} classes, one a folder: {listed(classes)}.")
    filed = [
        (prefix + name, label, split)
        for split, (prefix, names) in folders.items()
        for name, label in _filed(root / prefix, names, classes, split)
    ]
    images, labels, splits = map(list, zip(*filed, strict=True))
    if others := sorted(set(everything).difference(images)):
        remarks.warn(f"Left out {counted(len(others), 'image')} in no class folder: {listed(others, 3)}.")

    column_of = {label: column for column, label in enumerate(classes)}
    rows = [row for row, label in enumerate(labels) if label in column_of]
    targets = all_absent(len(images), len(classes))
    targets[rows, [column_of[labels[row]] for row in rows]] = PRESENT
    targets[[not label for label in labels]] = UNKNOWN
    chosen, _ = choose_labels(root, classes, source.options, remarks, (), source.known is None)
    manifest = Manifest.of(root, images, [*chosen.values()], only_columns(targets, chosen))
    kept = np.arange(len(images))
    if source.find_images and not is_earlier:
        manifest, picture_of = filed_together(manifest, splits, remarks)
        manifest = manifest.take(kept := firsts(picture_of))
    return LabelFile(
        path=source.path,
        manifest=manifest,
        settled=source.options,
        remarks=remarks,
        splits=np.array(splits)[kept] if len(folders) > 1 else None,
        is_filed=True,
    )


def weigh_class_folders(source: Source, own: Manifest) -> None:
    """Against the pictures' `own` labels, which may be no more than what a stock agency left in them."""
    tops = {
        next((part for part in name.split("/")[:-1] if part.lower() not in _SPLIT_OF_NAME), "")
        for name in own.images.tolist()
    }
    classes = sorted(top for top in tops if top and not _DATED.match(top))
    is_settled = source.options.labels or source.options.blank or source.known or own.origins is not None
    if is_settled or len(classes) < 2 or {*map(folded, classes)} <= {*map(folded, own.labels)}:
        return
    marked = own.targets[(own.targets == PRESENT).any(axis=1)]
    if 2 * len(marked) <= len(own) or (marked == marked[0]).all():
        raise LabelwiseError(
            f"{source.path}: the labels could be its subfolders ({listed(classes, 4)}), or what "
            f"{len(marked):,} of {counted(len(own), 'image')} have beside or inside them "
            f"({listed(own.labels, 4)}). {FOLDERS_CURE} If not, say what the images with no label are: "
            "data.blank=absent or data.blank=unknown."
        )
    source.remarks.warn(f"Not read as labels: the subfolders {listed(classes, 4)}. {FOLDERS_CURE}")


def _by_folder(names: list[str]) -> _Folders:
    found: _Folders = {}
    for folder, _, rest in (name.partition("/") for name in names if "/" in name):
        found.setdefault(folder, []).append(rest)
    return found


def _split_folders(root: Path, names: list[str]) -> dict[str, tuple[str, list[str]]]:
    """Each split's folder and images. train is a class, the vehicle, if it is like its neighbours."""
    inside, folders = _by_folder(names), dict[str, str]()
    named = {folder: split for folder in inside if (split := _SPLIT_OF_NAME.get(folder.lower()))}
    nested = [folder for folder, own in inside.items() if 2 * sum("/" in name for name in own) > len(own)]
    if "train" not in map(named.get, nested) or (len(named) == 1 and len(nested) == len(inside) > 1):
        return {"train": ("", names)}
    for folder, split in named.items():
        if (rival := folders.setdefault(split, folder)) != folder:
            raise LabelwiseError(
                f"Both {root / rival} and {root / folder} could be the {split} split. Rename one."
            )
    return {split: (f"{folder}/", inside[folder]) for split, folder in folders.items()}


def _filed(folder: Path, names: list[str], classes: list[str], split: str) -> list[tuple[str, str]]:
    """Each image with its folder, which is blank in a test split that has no class folders."""
    found = _by_folder(names)
    if split == "test" and found.keys().isdisjoint(classes):
        return [(name, "") for name in names]
    if not found:
        raise not_found(f"{folder} has no class folder with images.", "Fill it, or move it away.", LAYOUT)
    if unknown := sorted(found.keys() - {*classes, _NO_LABEL}):
        raise LabelwiseError(
            f"{folder} has classes with no training image: {listed(unknown)}."
            f"{did_you_mean(unknown[0], classes)} Rename those folders, or add them to the training folder."
        )
    return [(f"{label}/{name}", label) for label, own in found.items() for name in own]
