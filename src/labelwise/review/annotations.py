"""The images under review with their annotations: the run's own, or those named on the command line."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelwise import console
from labelwise.data.label_files.reading import is_export, read_label_file
from labelwise.data.manifest import PRESENT, UNKNOWN, Manifest
from labelwise.data.table.blanks import UnclearBlanksError
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.options import Options
from labelwise.errors import LabelwiseError, listed
from labelwise.inference.image_files import ImageFiles, is_table, read_listed_images
from labelwise.review.corrections import TableEditor
from labelwise.review.evidence import Evidence, rows_among
from labelwise.review.judge import Judge
from labelwise.runs.migrations.splits import table_options

# A table as it is now, and what it says of the run's labels.
_Annotated = tuple[LabelFile, Manifest]


def own_images(judge: Judge) -> tuple[Evidence, list[LabelFile]]:
    """The run's splits, with their labels as the run's tables have them now."""
    splits = [split for split in ("val", "test") if judge.run.split_path(split).is_file()]
    held_out = {split: judge.stored_images(split) for split in splits}
    try:
        tables = _run_tables(judge)
    except LabelwiseError as error:
        console.warn(f"{error} The page uses the labels that the run stored, and offers them as a new table.")
        tables = {}

    def targets_now(split: str, stored: Manifest) -> NDArray[np.int8]:
        """Unknown for an image that its table does not name."""
        if not tables:
            return stored.by_people().targets
        _, annotated = tables.get(split, tables["train"])
        rows = rows_among(annotated, stored)
        return np.where(rows[:, None] >= 0, annotated.targets[rows], UNKNOWN).astype(np.int8)

    trained = judge.train.manifest
    targets, stored = targets_now("train", trained), trained.by_people().targets
    if (targets == UNKNOWN).all() and (stored != UNKNOWN).any():
        console.warn(
            "The run's table no longer leads to its images, so the page uses the labels that the run stored."
        )
        tables, targets = {}, stored
    # A model's tags teach the heads, as they taught the run, but they are no annotations to doubt.
    taught = np.where((targets == UNKNOWN) & (stored == UNKNOWN), trained.targets, targets)
    parts = [judge.training_images(taught).annotated(targets)]
    parts += [each.annotated(targets_now(split, each.manifest)) for split, each in held_out.items()]
    distinct = {table.path: table for table, _ in tables.values()}
    return Evidence.joined(parts), list(distinct.values())


def given_images(judge: Judge, images: Sequence[Path]) -> tuple[Evidence, list[LabelFile], int]:
    """The images of these tables, folders and files; the tables that have labels; how many were broken."""
    manifests, tables = [], []
    for path in dict.fromkeys(filter(is_table, images)):
        named = read_listed_images(path, judge.run)
        if annotated := _given_table(judge, path, named.root):
            tables.append(annotated[0])
        manifests.append(annotated[1] if annotated else Manifest.of(named.root, named.images, judge.labels))
    if others := [path for path in images if not is_table(path)]:
        files = dict.fromkeys(str(file.path) for file in ImageFiles(others))
        loose = Manifest.of(Path(), list(files), judge.labels)
        for folder in dict.fromkeys(filter(_holds_export, others)):
            if annotated := _given_table(judge, folder, None):
                tables.append(annotated[0])
                manifests.append(annotated[1])
                loose = loose.take(rows_among(annotated[1], loose) < 0)
        manifests += [loose] if len(loose) else []
    if not (parts := judge.given_images(manifests)):
        raise LabelwiseError("No image could be read, so there is nothing to review.")
    evidence = Evidence.joined(parts)
    return evidence, tables, sum(map(len, manifests)) - len(evidence)


def _holds_export(path: Path) -> bool:
    try:
        return path.is_dir() and is_export(path)
    except LabelwiseError as error:
        console.warn(f"{error} Its images are reviewed without their annotations.")
        return False


def _run_options(judge: Judge) -> dict[str, Any]:
    data = judge.settings.data.arguments
    return {each.name: data[each.name] for each in fields(Options) if each.name in data}


def _run_tables(judge: Judge) -> dict[str, _Annotated]:
    """The tables of a `data=table` run, by the split that they were given for."""
    data = judge.settings.data.arguments
    if not judge.settings.data.is_table:
        return {}
    tables = {"train": read_label_file(data["train"], **_run_options(judge) | table_options(judge.run))}
    for split in filter(data.get, ("val", "test")):
        if _has_positives(table := read_label_file(data[split], like=tables["train"])):
            tables[split] = table
    return {split: (table, _annotations(table, judge.labels)) for split, table in tables.items()}


def _given_table(judge: Judge, path: Path, root: Path | None) -> _Annotated | None:
    """A file from the command line, read as the run's training table was. None if it has no labels."""
    like = None
    with suppress(LabelwiseError, KeyError):
        trained_on, _ = _run_tables(judge)["train"]
        blank, uncertain = trained_on.settled.blank, trained_on.settled.uncertain
        settled = replace(Options.of(**_run_options(judge)), root=root, blank=blank, uncertain=uncertain)
        like = replace(trained_on, settled=settled)
    try:
        table = _labelled_part(path, like, root)
        if not _has_positives(table):
            return None
        manifest = _annotations(table, judge.labels)
    except LabelwiseError as error:
        console.warn(f"{error} Its images are reviewed without their annotations.")
        return None
    console.note(f"{path}: {' '.join(table.remarks.notes)}")
    for warning in table.remarks.warnings:
        console.warn(f"{path}: {warning}")
    known = {name.casefold() for name in judge.labels}
    if others := [name for name in table.manifest.labels if name.casefold() not in known]:
        console.warn(f"{path} has labels that the run lacks, which are kept unreviewed: {listed(others)}.")
    return table, manifest


def _labelled_part(path: Path, like: LabelFile | None, root: Path | None) -> LabelFile:
    """Blanks that may be work still to do are no annotations to doubt."""
    try:
        return read_label_file(path, like=like, root=root)
    except UnclearBlanksError:
        like = like and replace(like, settled=replace(like.settled, blank_images="unknown"))
        return read_label_file(path, like=like, root=root, blank_images="unknown")


def _annotations(table: LabelFile, labels: tuple[str, ...]) -> Manifest:
    if {name.casefold() for name in labels}.isdisjoint(name.casefold() for name in table.manifest.labels):
        raise LabelwiseError(f"{table.path} has none of the run's labels ({listed(labels)}).")
    targets = table.in_labels(labels).by_people().targets.copy()
    if editor := TableEditor.of(table):  # A fix that the table could not hold is never suggested
        targets[:, [not editor.can_write(label) for label in labels]] = UNKNOWN
    # As in training, test rows that name no label at all are unlabelled.
    if table.splits is not None and not (targets[table.splits == "test"] == PRESENT).any():
        targets[table.splits == "test"] = UNKNOWN
    return replace(table.manifest, labels=labels, targets=targets, origins=None)


def _has_positives(table: LabelFile) -> bool:
    """A table of nothing but zeros is a form to be filled in, and a model's tags are no annotations."""
    return bool((table.manifest.by_people().targets == PRESENT).any())
