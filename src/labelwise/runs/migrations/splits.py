"""A run keeps the split that it began with, leaks and all, and is told of them.

Version 1 held images out by their labels alone, and measured on copies of training images. Version 2 knew no
near copies, and groups only by `data.group` and within the split that it made.
"""

from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from labelwise.config import DataSettings
from labelwise.data.copies import augmented_from, contents, originals
from labelwise.data.folder import folder_tables
from labelwise.data.label_files.answers import are_measured, with_answers
from labelwise.data.label_files.groups import asked_groups
from labelwise.data.label_files.splits import Tables
from labelwise.data.leaks import Leaks, without_leaks
from labelwise.data.manifest import Manifest, Splits
from labelwise.data.sampling import hold_out
from labelwise.data.sources import DataSet
from labelwise.data.table.options import is_off
from labelwise.data.ties import joined
from labelwise.data.validation_split import VERSION, lasting_names, validation_rows
from labelwise.errors import require_format
from labelwise.runs.folder import RunFolder
from labelwise.runs.migrations.tables import EARLIER_READING

_FIRST_SHARE, _FIRST_SEED = 0.2, 0


def data_set_for(run: RunFolder, data: DataSettings) -> DataSet:
    """Split as the run's were if these data are its own, wherever they lie. Others are read as today."""
    if (version := _version(run)) == VERSION:
        return DataSet.read(data)
    if data.is_table:
        found = DataSet.of(_table_splits(data, version), data)
    elif data.is_folder:
        found = DataSet.of(_folder_splits(data, version), data)
    else:
        found = DataSet.read(data)
    if found.fingerprint != run.record().get("data_fingerprint"):
        return DataSet.read(data)
    return replace(found, settle_leaks=partial(_as_it_began, version=version))


def table_options(run: RunFolder) -> dict[str, Any]:
    """What it takes, beside the run's settings, to read its own tables as it did."""
    return EARLIER_READING if _version(run) < 3 else {}


def _version(run: RunFolder) -> int:
    version: int = run.record().get("split_version", 1)
    require_format(run / "run.json", version, VERSION)
    return version


def _table_splits(data: DataSettings, version: int) -> Splits:
    tables = Tables.read(**data.arguments | EARLIER_READING)
    tables.first.require_labels()
    splits = tables.given_splits()
    if version == 2 and "val" in tables.others and _copies(splits["val"], splits["train"]).rows.all():
        tables = tables.without_val()
        splits = tables.given_splits()
    if is_held_out := "val" not in splits:
        splits |= _held_out_of_table(tables, splits["train"], version)
    if answers := tables.all_answers():
        splits["train"] = with_answers(
            splits["train"], answers, are_measured(answers, splits), tables.remarks
        )
    return Splits.of(splits, tables.notes(splits), is_held_out)


def _held_out_of_table(tables: Tables, whole: Manifest, version: int) -> dict[str, Manifest]:
    first, rows, paths = tables.first, tables.rows("train"), whole.images.tolist()
    group = first.settled.group
    groups = list(compress(asked_groups(first, group), rows)) if group and not is_off(group) else []
    if version == 1:
        named = [name or f"\n{row}" for row, name in enumerate(groups)]  # A blank is a group of its own.
        return whole.train_and_val(hold_out(whole.targets, _FIRST_SHARE, _FIRST_SEED, named or None))
    pictures, together = originals(paths), [] if first.together is None else first.together[rows].tolist()
    choices = zip(groups or [""] * len(whole), pictures, lasting_names(paths), strict=True)
    names = [next(filter(None, each), "") for each in choices]
    group_of = joined(groups, together, contents(whole), pictures)
    return whole.train_and_val(validation_rows(whole.images, whole.targets, names, group_of))


def _folder_splits(data: DataSettings, version: int) -> Splits:
    tables = folder_tables(**data.arguments | EARLIER_READING)
    splits = tables.given_splits()
    if is_held_out := "val" not in splits:
        splits |= _held_out_of_folder(splits["train"], version)
    return Splits.of(splits, tables.notes(splits), is_held_out)


def _held_out_of_folder(whole: Manifest, version: int) -> dict[str, Manifest]:
    if version == 1:
        return whole.train_and_val(hold_out(whole.targets, _FIRST_SHARE, _FIRST_SEED))
    paths = whole.images.tolist()
    pictures, digests = originals(paths), contents(whole)
    names = [next(filter(None, each)) for each in zip(pictures, digests, paths, strict=True)]
    return whole.train_and_val(validation_rows(whole.images, whole.targets, names, joined(digests, pictures)))


def _copies(images: Manifest, train: Manifest) -> Leaks:
    """The leaks that version 2 knew: exact and augmented copies."""
    is_exact = np.isin(contents(images), list(set(contents(train)) - {""}))
    return Leaks(images, is_exact | (augmented_from(images, train) >= 0), np.zeros(len(images), bool))


def _as_it_began(whole: Splits, version: int) -> Splits:
    splits = whole if version == 1 else without_leaks(whole, _copies)
    warnings = (
        f"warning: {leaks.rows.sum():,} of the run's {len(images):,} {name} images {leaks.cause}, "
        "which flatters its results. A run that is trained anew is not measured on such images."
        for name, images in {"val": splits.val, "test": splits.test}.items()
        if images and (leaks := Leaks.of(images, splits.train)).rows.any()
    )
    held_out = [f"{len(whole.val):,} images are held out, as when the run began."] * whole.is_held_out
    return replace(splits, notes=(*splits.notes, *held_out, *warnings))
