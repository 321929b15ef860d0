"""`data=table`: from one to three label tables to training, validation and test splits."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN, Manifest, Splits
from labelwise.data.table import headings
from labelwise.data.table.label_table import LabelTable, read_label_table
from labelwise.data.table.layout import ColumnPerLabel, RowPerLabel
from labelwise.data.table.options import Names
from labelwise.data.table.remarks import Remarks, counted
from labelwise.data.table.text import clean, whole_number
from labelwise.errors import LabelwiseError, did_you_mean, listed

VALIDATION_SHARE = 0.2
# Not the run's seed: runs that differ in `seed` must be measured on the same images.
VALIDATION_SEED = 0


def read_table_splits(
    train: Path | str,
    val: Path | str | None = None,
    test: Path | str | None = None,
    root: Path | str | None = None,
    blank: str | None = None,
    uncertain: str | None = None,
    labels: Names = None,
    ignore: Names = None,
    group: str | None = None,
    image: str | None = None,
    separator: str | None = None,
) -> Splits:
    first = read_label_table(
        train,
        root=root,
        blank=blank,
        uncertain=uncertain,
        labels=labels,
        ignore=ignore,
        group=group,
        image=image,
        separator=separator,
    )
    require_labels(first)
    others = {
        name: read_label_table(path, like=first) for name, path in (("val", val), ("test", test)) if path
    }
    remarks = Remarks()
    manifests = given_splits(first, others, remarks)
    if "val" not in manifests:
        manifests |= _hold_out(first, remarks)
    if problem := lacks_negatives(first, manifests["train"]):
        raise LabelwiseError(problem)
    notes = []
    for table in (first, *others.values()):
        size = f"{counted(len(table.manifest), 'image')}, {counted(len(table.manifest.labels), 'label')}"
        notes.append(f"{table.sheet.path}: {size}. {' '.join(table.remarks.notes)}")
        notes += [f"warning: {table.sheet.path}: {warning}" for warning in table.remarks.warnings]
    warnings = [*remarks.warnings, *shared_images(manifests), *group_warnings(first, others)]
    notes += [*remarks.notes, *(f"warning: {warning}" for warning in warnings)]
    return Splits(manifests["train"], manifests["val"], manifests.get("test"), tuple(notes))


def require_labels(table: LabelTable) -> None:
    if not table.manifest.labels:
        raise LabelwiseError(
            f"{table.sheet.path} has no labels. It needs a column of label names, or a column of 1s and 0s for each "
            f"label; its columns are {listed((column.name for column in table.sheet.columns), 12)}. "
            "data.labels chooses among them."
        )


def given_splits(first: LabelTable, others: dict[str, LabelTable], remarks: Remarks) -> dict[str, Manifest]:
    """The splits that a split column and the further tables give. There may be no `val` among them."""
    manifests = {
        name: part
        for name in ("train", "val", "test")
        if len(part := first.manifest.take(_rows(first, name)))
    }
    if "train" not in manifests:
        raise LabelwiseError(
            f"The split column of {first.sheet.path} marks no row as train. Correct it, or leave it out with data.ignore=COLUMN."
        )
    for name, table in others.items():
        if name in manifests:
            remarks.warnings.append(
                f"{table.sheet.path} is the {name} split, so the {name} rows of {first.sheet.path} are not used."
            )
        manifest = with_labels_of(first, table, remarks)
        own = _rows(table, name)
        manifests[name] = manifest.take(own) if own.any() else manifest
    if "val" in others:
        require_labels(others["val"])
    if (test := manifests.get("test")) is not None and not (test.targets == PRESENT).any():
        manifests["test"] = Manifest.of(test.root, test.images, test.labels)
        remarks.notes.append("The test images have no labels.")
    return manifests


def _rows(table: LabelTable, split: str) -> NDArray[np.bool_]:
    return (
        np.full(len(table.manifest), split == "train")
        if table.splits is None
        else np.asarray(table.splits == split)
    )


def with_labels_of(first: LabelTable, table: LabelTable, remarks: Remarks) -> Manifest:
    """The second table's manifest, with the labels of the first in their order."""
    labels, own = first.manifest.labels, table.manifest
    position = {name.casefold(): index for index, name in enumerate(own.labels)} | {
        name: index for index, name in enumerate(own.labels)
    }
    source = [position.get(name, position.get(name.casefold())) for name in labels]
    if own.labels and all(index is None for index in source):
        raise LabelwiseError(
            f"{table.sheet.path} has none of the labels of {first.sheet.path}: it has {listed(own.labels)}, "
            f"not {listed(labels)}. Write both tables the same way."
        )
    # A list that never names a label says that it is absent; a column that is not there says nothing.
    layout = table.layout
    silent = isinstance(layout, ColumnPerLabel) or (
        isinstance(layout, RowPerLabel)
        and layout.value_column is not None
        and table.settled.blank != "absent"
    )
    targets = np.full((len(own), len(labels)), UNKNOWN if silent else ABSENT, np.int8)
    targets[(own.targets == UNKNOWN).all(axis=1)] = UNKNOWN
    for label, index in enumerate(source):
        if index is not None:
            targets[:, label] = own.targets[:, index]
    if extra := [name for index, name in enumerate(own.labels) if index not in set(source)]:
        remarks.warnings.append(
            f"{table.sheet.path} has labels that training lacks, which are left out: {listed(extra)}."
        )
    if (
        own.labels
        and silent
        and (lacking := [name for name, index in zip(labels, source, strict=True) if index is None])
    ):
        remarks.warnings.append(
            f"{table.sheet.path} says nothing of {listed(lacking)}, so those are unknown there."
        )
    return replace(own, labels=labels, targets=targets)


def lacks_negatives(table: LabelTable, train: Manifest) -> str | None:
    """Why training cannot start, if reading cells as unknown left a label with nothing but positives."""
    targets = train.targets
    lacking = (
        (targets == UNKNOWN).any(axis=0) & (targets == PRESENT).any(axis=0) & ~(targets == ABSENT).any(axis=0)
    )
    if not lacking.any():
        return None
    options = [name for name in ("blank", "uncertain") if getattr(table.settled, name) == "unknown"] or [
        "blank"
    ]
    return (
        f"{table.sheet.path}: no training image is known to lack {listed(np.array(train.labels)[lacking])}, since the "
        f"other cells are read as unknown. Pass {' or '.join(f'data.{name}=absent' for name in options)} if that is "
        "what they mean, or leave those labels out with data.ignore."
    )


def _hold_out(table: LabelTable, remarks: Remarks) -> dict[str, Manifest]:
    from labelwise.data.sampling import hold_out

    rows = _rows(table, "train")
    whole, groups = table.manifest.take(rows), groups_of(table)
    groups = None if groups is None else groups[rows]
    if len(whole if groups is None else set(groups)) < 2:
        what = "image" if groups is None else f"group of data.group={table.settled.group}"
        raise LabelwiseError(
            f"{table.sheet.path} has only one {what}, so none can be held out for validation. Add more, or pass data.val=TABLE."
        )
    held = hold_out(whole.targets, VALIDATION_SHARE, VALIDATION_SEED, groups)
    by = "" if groups is None else f", keeping each of {len(set(groups)):,} groups on one side"
    remarks.notes.append(
        f"No validation split was given, so {int(held.sum()):,} of {len(whole):,} images are held out, stratified by label{by}."
    )
    return {"train": whole.take(~held), "val": whole.take(held)}


def groups_of(table: LabelTable) -> NDArray[np.str_] | None:
    """Each image's group under `data.group`: a column, or a regular expression to find in its path."""
    group, sheet = table.settled.group, table.sheet
    if group is None:
        return None
    if column := sheet.find(group):
        cells = [whole_number(clean(column.cells[position])).casefold() for position in table.first_positions]
        return np.array([cell or f"image {row}" for row, cell in enumerate(cells)])
    hint = did_you_mean(group, [column.name for column in sheet.columns])
    try:
        pattern = re.compile(group)
    except re.error as error:
        raise LabelwiseError(
            f"data.group={group} is neither a column of {sheet.path} nor a regular expression ({error}).{hint}"
        ) from None
    groups = []
    for position, image in zip(table.first_positions, table.manifest.images.tolist(), strict=True):
        if not (match := pattern.search(image)):
            raise LabelwiseError(
                f"{sheet.at(position)}: data.group={group} is not a column, and as a regular expression it is not found in {image}.{hint}"
            )
        groups.append(match[match.lastindex or 0])
    return np.array(groups)


def shared_images(manifests: dict[str, Manifest]) -> list[str]:
    """A warning for each pair of splits that name the same file."""
    paths = {
        name: {
            image if image[:1] == "/" else f"{manifest.root}/{image}": image
            for image in manifest.images.tolist()
        }
        for name, manifest in manifests.items()
    }
    warnings = []
    for one, other in (("train", "val"), ("train", "test"), ("val", "test")):
        if both := [image for path, image in paths.get(one, {}).items() if path in paths.get(other, {})]:
            warnings.append(
                f"{counted(len(both), 'image')} in both {one} and {other}, which flatters the results: {listed(both)}."
            )
    return warnings


def group_warnings(first: LabelTable, others: dict[str, LabelTable]) -> list[str]:
    """Patients or sites that may be, or are, on both sides."""
    groups = groups_of(first)
    given = "val" in others or _rows(first, "val").any()
    if groups is not None:
        held = set(groups[~_rows(first, "train")])
        for table in others.values():
            if table.sheet.find(first.settled.group or "") or not first.sheet.find(first.settled.group or ""):
                held |= (
                    set(() if (more := groups_of(table)) is None else more) if table.splits is None else set()
                )
        both = sorted(
            name for name in held & set(groups[_rows(first, "train")]) if not name.startswith("image ")
        )
        return (
            [f"{counted(len(both), 'group')} in training and also in another split: {listed(both)}."]
            if both
            else []
        )
    if given:
        return []
    warnings = []
    for column in first.unused:
        ids = [cell for position in first.first_positions if (cell := column.cells[position].strip())]
        is_id = headings.names_owner(column.heading) or (
            headings.names_id(column.heading) and not headings.names_one_loosely(column.heading)
        )
        if is_id and 1 < len(set(ids)) < len(ids):
            warnings.append(
                f"Ids repeat in the column {column.name}. Pass data.group='{column.name}' to keep each on one side of the validation split."
            )
    owners = [
        match
        for image in first.manifest.images[:2000].tolist()
        if (match := re.search(r"(?i)(patient|subject)[-_]?\d+", image))
    ]
    if not warnings and len({match[0] for match in owners}) < len(owners):
        warnings.append(
            f"Several paths name the same {owners[0][1]}. Pass data.group=\"'{owners[0][0].rstrip('0123456789')}[0-9]+'\" to keep each on one side of the validation split."
        )
    return warnings
