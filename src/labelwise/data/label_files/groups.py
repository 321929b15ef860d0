"""Patients, videos and the like, whose images belong on one side of a split.

A group is named by its kind and its id, as in `patient: 7`, so that it is known in another file too.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from labelwise.data.manifest import Manifest
from labelwise.data.matrix import present_cells
from labelwise.data.table import headings
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.label_table import LabelTable
from labelwise.data.table.messages import Remarks, override
from labelwise.data.table.text import Code, clean, code_of, folded
from labelwise.data.ties import joined, repeats
from labelwise.errors import LabelwiseError, did_you_mean, listed

NO_GROUP = "none"

_PATH, _ROW = "path", "row"
_IN_PATHS = [
    re.compile(rf"(?<![a-z])(?:{start})\d+", re.IGNORECASE)
    for start in ("(?:patient|subject|participant)[-_ ]?|sub-", "video[-_ ]?")
]
_ID = re.compile(r"(?=.*\d)\w+([-./:#]\w+)*( \d+)?")
_NOT_KNOWN = (Code.BLANK, Code.UNSURE, Code.MINUS_ONE)
_MOST_GRADES = 5  # So few numbers or words under `lesion` or `patient` are grades or kinds


@dataclass(frozen=True)
class _Tie:
    kind: str
    source: str  # As the user knows it
    ids: list[str]  # For the images of all the files, one file after another


def with_groups(tables: Sequence[LabelFile], answers: Sequence[LabelFile] = ()) -> list[LabelFile]:
    """All these files, with the groups in their manifests. The first decides what the groups are.

    They are what `data.group` says, or else what the file plainly names, of which its remarks get a note.
    """
    first, files = tables[0], [*tables, *answers]
    images = [image for file in files for image in file.manifest.images.tolist()]
    if (group := first.settled.group) is None:
        found = [*_named_columns(files), *_named_in_paths(images)]
        ties = _plain(found, first.manifest, first.remarks)
    elif is_off(group):
        ties = []
    elif first.values_of(group) is not None:
        ties = [_column(files, group)]
    else:
        ids = [name for table in tables for name in asked_groups(table, group)]
        ties = [_Tie(_PATH, group, ids + _found(re.compile(group), images[len(ids) :]))]
    if any(file.together is not None for file in files):
        ties.append(_Tie(_ROW, "", [row for file in files for row in _rows(file)]))
    manifests = _grouped([file.manifest for file in files], ties)
    return [replace(file, manifest=each) for file, each in zip(files, manifests, strict=True)]


def with_groups_in_paths(
    splits: dict[str, Manifest], group: str | None, remarks: Remarks
) -> dict[str, Manifest]:
    """As `with_groups`, for images that have no table."""
    manifests = list(splits.values())
    images = [image for manifest in manifests for image in manifest.images.tolist()]
    if group is None:
        ties = _plain(list(_named_in_paths(images)), manifests[0], remarks)
    elif is_off(group):
        ties = []
    else:
        pattern = _compiled(group, "is not a regular expression")
        if stray := next((image for image in images if not pattern.search(image)), None):
            raise LabelwiseError(f"data.group={group} is not found in {stray}. It must match in every path.")
        ties = [_Tie(_PATH, group, _found(pattern, images))]
    return dict(zip(splits, _grouped(manifests, ties), strict=True))


def groups_of(table: LabelFile) -> list[str]:
    """Each image's group, or a blank, as `with_groups` finds them."""
    return with_groups([table])[0].manifest.group_names()


def is_off(group: str) -> bool:
    return group.casefold() == NO_GROUP


def id_in(group: str) -> str:
    """`7` for `patient: 7`. Blank for images that only share a row, which has no id."""
    kind, _, name = group.partition(": ")
    return "" if kind == _ROW else name


def asked_groups(table: LabelFile, group: str) -> list[str]:
    """Each image's cell in the column `group`, or else what that regular expression finds in its path."""
    if (values := table.values_of(group)) is not None:
        return values
    hint = did_you_mean(group, map(str, table.sheet.columns)) if isinstance(table, LabelTable) else ""
    pattern = _compiled(group, f"is neither a column of {table.path} nor a regular expression", hint)
    images = table.manifest.images.tolist()
    for row, image in enumerate(images):
        if not pattern.search(image):
            raise LabelwiseError(
                f"{table.at(row)}: data.group={group} is not a column, and as a regular expression "
                f"it is not found in {image}.{hint}"
            )
    return _found(pattern, images)


def group_keys(table: LabelFile) -> list[str]:
    """The columns or keys that are not labels, and that are called as a group is."""
    if isinstance(table, LabelTable):
        ignored = filter(None, map(table.sheet.find, table.settled.ignore))
        keys = [column.name for column in (*table.unused, *ignored)]
    else:
        keys = list(table.facts)
    return [key for key in keys if headings.group_kind(key) and key not in table.settled.labels]


def possible_groups(table: LabelFile) -> Iterator[str]:
    """A warning for each column that may name a group, though not plainly: a `site` may be a body's."""
    if isinstance(table, LabelTable):
        subjects = len(table.manifest if table.together is None else set(table.together))
        for column in table.unused:
            ids = [cell for position in table.first_positions if (cell := clean(column.cells[position]))]
            is_id = headings.names_id(column.heading) and not headings.names_one_loosely(column.heading)
            repeat = 1 < len(set(ids)) < min(len(ids), subjects)
            if repeat and (is_id or headings.names_owner(column.heading)):
                yield (
                    f"Values repeat in the column {column}. If they tell where the images come from, pass "
                    f"{override('group', column.name)} to keep each on one side of the validation split."
                )


def _compiled(group: str, fault: str, hint: str = "") -> re.Pattern[str]:
    try:
        return re.compile(group)
    except re.error as error:
        raise LabelwiseError(f"data.group={group} {fault} ({error}).{hint}") from None


def _found(pattern: re.Pattern[str], images: Sequence[str]) -> list[str]:
    return [match[match.lastindex or 0] if match else "" for match in map(pattern.search, images)]


def _column(files: Sequence[LabelFile], key: str) -> _Tie:
    """Another file may spell the heading in another way, or lack it."""
    kind, ids = headings.group_kind(key), []
    for file in files:
        keys = [key, *(other for other in group_keys(file) if headings.group_kind(other) == kind)]
        ids += _ids(next(filter(None, map(file.values_of, keys)), [""] * len(file.manifest)))
    return _Tie(kind or folded(key), key, ids)


def _ids(cells: list[str]) -> list[str]:
    """Images whose patient is `unknown` or `N/A` are not one patient's."""
    blanks = {cell for cell in set(cells) if code_of(cell) in _NOT_KNOWN}
    return ["" if cell in blanks else cell for cell in cells]


def _named_columns(files: Sequence[LabelFile]) -> list[_Tie]:
    """The widest kind comes first. Of two columns of a kind, an id is surer than a name."""
    by_kind: dict[str, _Tie] = {}
    for file in files:
        for key in sorted(group_keys(file), key=lambda key: not headings.names_id(key)):
            kind, ids = headings.group_kind(key) or "", set(_ids(file.values_of(key) or [])) - {""}
            is_plain = len(ids) > 1 and (not headings.names_bare_group(key) or _are_ids(kind, ids))
            if is_plain and kind not in by_kind:
                by_kind[kind] = _column(files, key)
    return [by_kind[kind] for kind in headings.GROUP_KINDS if kind in by_kind]


def _are_ids(kind: str, values: set[str]) -> bool:
    """`subject` may as well head keywords, `lesion` a diagnosis, and `sequence` an MRI's T1 and T2."""
    are_many = len(values) > _MOST_GRADES
    if sum(_ID.fullmatch(value) is not None for value in values) < 0.9 * len(values):
        return are_many and kind == "patient"
    return are_many or (kind != "sequence" and not any(map(str.isdigit, values)))


def _named_in_paths(images: Sequence[str]) -> Iterator[_Tie]:
    for pattern in _IN_PATHS:
        # The last, since a folder above the data set may have such a name too.
        ids = [found[-1].casefold() if (found := pattern.findall(image)) else "" for image in images]
        if len(set(ids) - {""}) > 1:
            yield _Tie(_PATH, f"names such as {next(filter(None, ids))} in the paths", ids)


def _plain(found: list[_Tie], first: Manifest, remarks: Remarks) -> list[_Tie]:
    """Those that are groups indeed."""
    ties: list[_Tie] = []
    for tie in found:
        if not _is_the_class(tie.ids[: len(first)], first) and not _restarts(tie, ties):
            ties.append(tie)
    if sources := [tie.source for tie in ties if repeats(tie.ids)]:
        remarks.note(
            f"Images are grouped by {listed(sources)}, and no group is both trained on and measured. "
            f"data.group={NO_GROUP} turns that off."
        )
    return ties


def _is_the_class(ids: list[str], manifest: Manifest) -> bool:
    """Whether each group has labels of its own, as when the task is to tell the subjects apart."""
    group_of = joined(ids)
    rows, labels = present_cells(manifest.targets)
    pairs = np.unique(np.column_stack([group_of[rows], labels]), axis=0)
    is_labelled = 2 * len(np.unique(pairs[:, 0])) > group_of.max() + 1
    return bool(repeats(ids) and is_labelled and len(np.unique(pairs[:, 1])) == len(pairs))


def _restarts(tie: _Tie, wider: list[_Tie]) -> bool:
    """Whether its ids begin anew in each wider group, as lesion 1 of every patient, and so tie them all."""
    if not wider:
        return False
    ids = [each.ids for each in wider]
    before, after = np.bincount(joined(*ids)).max(), np.bincount(joined(*ids, tie.ids)).max()
    return bool(after > max(before, len(tie.ids) / 2))


def _rows(file: LabelFile) -> list[str]:
    if file.together is None:
        return [""] * len(file.manifest)
    first: dict[int, str] = {}
    pairs = zip(file.together.tolist(), file.manifest.paths(), strict=True)
    return [first.setdefault(row, path) for row, path in pairs]


def _grouped(manifests: list[Manifest], ties: list[_Tie]) -> list[Manifest]:
    if not ties:
        return manifests
    parts = np.split(np.array(_names(ties)), np.cumsum(list(map(len, manifests)))[:-1])
    return [replace(manifest, groups=part) for manifest, part in zip(manifests, parts, strict=True)]


def _names(ties: list[_Tie]) -> list[str]:
    """Images that are tied, directly or through others, take the least id of the widest kind among them."""
    group_of = joined(*(tie.ids for tie in ties)).tolist()
    names: dict[int, str] = {}
    for tie in ties:
        for name, group in sorted(set(zip(tie.ids, group_of, strict=True))):
            if name:
                names.setdefault(group, f"{tie.kind}: {name}")
    return [names.get(group, "") for group in group_of]
