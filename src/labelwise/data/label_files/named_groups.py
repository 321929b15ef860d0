"""Which columns, keys and parts of paths plainly name a group, when `data.group` does not say."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from labelwise.data.manifest import Manifest
from labelwise.data.matrix import present_cells
from labelwise.data.table import headings
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.label_table import LabelTable
from labelwise.data.table.messages import Remarks, override
from labelwise.data.table.options import NO_GROUP
from labelwise.data.table.text import Code, clean, code_of, folded
from labelwise.data.ties import joined, repeats
from labelwise.errors import listed

PATH = "path"  # The kind of an id that is found in the paths

_IN_PATHS = [
    re.compile(rf"(?<![a-z])(?:{start})\d+", re.IGNORECASE)
    for start in ("(?:patient|subject|participant)[-_ ]?|sub-", "video[-_ ]?")
]
_ID = re.compile(r"(?=.*\d)\w+([-./:#]\w+)*( \d+)?")
_NOT_KNOWN = (Code.BLANK, Code.UNSURE, Code.MINUS_ONE)
_MOST_GRADES = 5  # So few numbers or words under `lesion` or `patient` are grades or kinds


@dataclass(frozen=True)
class Tie:
    kind: str
    source: str  # As the user knows it
    ids: list[str]  # For the images of all the files, one file after another


def group_keys(table: LabelFile) -> list[str]:
    """The columns or keys that are not labels, and that are called as a group is."""
    if isinstance(table, LabelTable):
        ignored = filter(None, map(table.sheet.find, table.settled.ignore))
        keys = [column.name for column in (*table.unused, *ignored)]
    else:
        keys = list(table.facts)
    return [key for key in keys if headings.group_kind(key) and key not in table.settled.labels]


def column_tie(files: Sequence[LabelFile], key: str) -> Tie:
    """Another file may spell the heading in another way, or lack it."""
    kind, ids = headings.group_kind(key), []
    for file in files:
        keys = [key, *(other for other in group_keys(file) if headings.group_kind(other) == kind)]
        ids += _ids(next(filter(None, map(file.values_of, keys)), [""] * len(file.manifest)))
    return Tie(kind or folded(key), key, ids)


def named_columns(files: Sequence[LabelFile]) -> list[Tie]:
    """The widest kind comes first. Of two columns of a kind, an id is surer than a name."""
    by_kind: dict[str, Tie] = {}
    for file in files:
        for key in sorted(group_keys(file), key=lambda key: not headings.names_id(key)):
            kind, ids = headings.group_kind(key) or "", set(_ids(file.values_of(key) or [])) - {""}
            is_plain = len(ids) > 1 and (not headings.names_bare_group(key) or _are_ids(kind, ids))
            if is_plain and kind not in by_kind:
                by_kind[kind] = column_tie(files, key)
    return [by_kind[kind] for kind in headings.GROUP_KINDS if kind in by_kind]


def named_in_paths(images: Sequence[str]) -> Iterator[Tie]:
    for pattern in _IN_PATHS:
        # The last, since a folder above the data set may have such a name too.
        ids = [found[-1].casefold() if (found := pattern.findall(image)) else "" for image in images]
        if len(set(ids) - {""}) > 1:
            yield Tie(PATH, f"names such as {next(filter(None, ids))} in the paths", ids)


def true_groups(found: list[Tie], first: Manifest, remarks: Remarks) -> list[Tie]:
    """Those of `found` that are groups indeed. One note names them."""
    ties: list[Tie] = []
    for tie in found:
        if not _is_the_class(tie.ids[: len(first)], first) and not _restarts(tie, ties):
            ties.append(tie)
    if sources := [tie.source for tie in ties if repeats(tie.ids)]:
        remarks.note(
            f"Images are grouped by {listed(sources)}, and no group is both trained on and measured. "
            f"data.group={NO_GROUP} turns that off."
        )
    return ties


def possible_groups(table: LabelFile) -> Iterator[str]:
    """A warning for each column that may name a group, though not plainly: a `site` may be a body's."""
    if isinstance(table, LabelTable):
        subjects = len(table.manifest if table.together is None else set(table.together))
        for column in table.unused:
            ids = [cell for position in table.rows.first if (cell := clean(column.cells[position]))]
            is_id = headings.names_id(column.heading) and not headings.names_one_loosely(column.heading)
            repeat = 1 < len(set(ids)) < min(len(ids), subjects)
            if repeat and (
                is_id or headings.names_owner(column.heading) or headings.names_possible_group(column.heading)
            ):
                yield (
                    f"Values repeat in the column {column}. If they tell where the images come from, pass "
                    f"{override('group', column.name)} to keep each on one side of the validation split."
                )


def _ids(cells: list[str]) -> list[str]:
    """Images whose patient is `unknown` or `N/A` are not one patient's."""
    blanks = {cell for cell in set(cells) if code_of(cell) in _NOT_KNOWN}
    return ["" if cell in blanks else cell for cell in cells]


def _are_ids(kind: str, values: set[str]) -> bool:
    """`subject` may as well head keywords, `lesion` a diagnosis, and `sequence` an MRI's T1 and T2."""
    are_many = len(values) > _MOST_GRADES
    if sum(_ID.fullmatch(value) is not None for value in values) < 0.9 * len(values):
        return are_many and kind in ("patient", "product")
    return are_many or (kind != "sequence" and not any(map(str.isdigit, values)))


def _is_the_class(ids: list[str], manifest: Manifest) -> bool:
    """Whether each group has labels of its own, as when the task is to tell the subjects apart."""
    group_of = joined(ids)
    rows, labels = present_cells(manifest.targets)
    pairs = np.unique(np.column_stack([group_of[rows], labels]), axis=0)
    is_labelled = 2 * len(np.unique(pairs[:, 0])) > group_of.max() + 1
    return bool(repeats(ids) and is_labelled and len(np.unique(pairs[:, 1])) == len(pairs))


def _restarts(tie: Tie, wider: list[Tie]) -> bool:
    """Whether its ids begin anew in each wider group, as lesion 1 of every patient, and so tie them all."""
    if not wider:
        return False
    ids = [each.ids for each in wider]
    before, after = np.bincount(joined(*ids)).max(), np.bincount(joined(*ids, tie.ids)).max()
    return bool(after > max(before, len(tie.ids) / 2))
