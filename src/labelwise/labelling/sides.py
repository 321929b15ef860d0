"""Keeping each group on one side, in training or in validation."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labelwise.data.copies import ties_of
from labelwise.data.label_files.groups import with_groups
from labelwise.data.manifest import UNKNOWN, Manifest
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.messages import Remarks
from labelwise.data.table.options import Options
from labelwise.data.table.text import as_id, folded
from labelwise.data.ties import joined
from labelwise.errors import LabelwiseError, did_you_mean
from labelwise.labelling.answers import Answers
from labelwise.labelling.columns import GROUP, SHARED_ROW, Columns
from labelwise.labelling.groups import Numbers

_LEAST_KEPT = 0.25  # Of the validation images


def named_groups(
    table: Path, answers: Answers, columns: Columns, group: str | None
) -> tuple[Numbers, list[str]]:
    """The groups that training would find in a table of all the images, and its notes. No file is opened."""
    images = list(answers.rows)
    facts = {heading: [as_id(cells.get(name, "")) for name in images] for heading, cells in columns.items()}
    group = group or (GROUP if GROUP in facts else None)
    group = next((heading for heading in facts if group and folded(heading) == folded(group)), group)
    manifest, remarks = Manifest.of(table.parent, images, answers.labels, answers.targets), Remarks()
    whole = LabelFile(
        path=table, manifest=manifest, settled=Options(group=group), remarks=remarks, facts=facts
    )
    try:
        (whole,) = with_groups([whole])
    except LabelwiseError as error:
        raise LabelwiseError(f"{error}{did_you_mean(group or '', facts)}") from error
    ties = ties_of(whole.manifest, files=False)
    return joined(*ties.values(), facts.get(SHARED_ROW, [])), remarks.notes


def with_validation(answers: Answers) -> Answers:
    """For a source with no validation split: a random fifth of its well-labelled images, by group."""
    is_train, groups = answers.splits == "train", answers.groups
    if "val" in answers.splits:
        return answers
    is_whole = (answers.cells != UNKNOWN).sum(1) > len(answers.labels) / 2
    is_val = is_train & groups.touched_by(groups.drawn(is_train & is_whole))
    return replace(answers, splits=np.where(is_val, "val", answers.splits))


def planned_splits(answers: Answers) -> NDArray[np.str_]:
    """Each image's split, or the one that it will be in: that of its group.

    The random sample follows the groups' order too, and at any length only a fifth of it should validate.
    """
    own, groups, names = answers.splits, answers.groups, ["train", "val", "test"]
    has_side = [groups.touched_by(own == name) for name in names]
    is_reserved = groups.spread().drawn(np.ones(len(own), bool))
    return np.where(own != "", own, np.select([*has_side, is_reserved], [*names, "val"], "train"))


def moves(answers: Answers) -> dict[str, str]:
    """The new splits that put each group on one side, for groups or copies that have come to light.

    Such groups train, but for enough of them to make up for the validation images that this takes away.
    A group with answers that a model chose cannot validate, so it is taken only if too little else is left.
    """
    groups, is_train, is_val = answers.groups, answers.splits == "train", answers.splits == "val"
    is_mixed = groups.touched_by(is_train) & groups.touched_by(is_val) & (is_train | is_val)
    names = list(answers.rows)
    # An image has its split from the source, which may no longer give it one.
    has_answer = (answers.cells != UNKNOWN).any(1)
    found = {names[row]: "train" for row in np.flatnonzero(has_answer & (answers.splits == ""))}
    if found or not is_mixed.any():
        return found
    had_questions = groups.touched_by(answers.has_chosen)
    held = groups.drawn(is_mixed & ~had_questions, int((is_val & is_mixed).sum()))
    if (held | (is_val & ~is_mixed)).sum() < _LEAST_KEPT * is_val.sum():
        held = groups.drawn(is_mixed, int((is_val & is_mixed).sum()))
    rows = np.flatnonzero(is_mixed & (held != is_val))
    return {names[row]: "val" if held[row] else "train" for row in rows.tolist()}
