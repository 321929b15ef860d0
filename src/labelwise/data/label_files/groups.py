"""Patients, videos and the like, whose images belong on one side of a split.

A group is named by its kind and its id, as in `patient: 7`, so that it is known in another file too.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from labelwise.data.label_files.named_groups import (
    PATH,
    Tie,
    column_tie,
    named_columns,
    named_in_paths,
    true_groups,
)
from labelwise.data.manifest import Manifest
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.label_table import LabelTable
from labelwise.data.table.options import is_off
from labelwise.data.ties import joined
from labelwise.errors import LabelwiseError, did_you_mean

_ROW = "row"


def with_groups(tables: Sequence[LabelFile], answers: Sequence[LabelFile] = ()) -> list[LabelFile]:
    """All these files, with the groups in their manifests. The first decides what the groups are.

    They are what `data.group` says, or else what the file plainly names, of which its remarks get a note.
    """
    first, files = tables[0], [*tables, *answers]
    images = [image for file in files for image in file.manifest.images.tolist()]
    if (group := first.settled.group) is None:
        found = [*named_columns(files), *named_in_paths(images)]
        ties = true_groups(found, first.manifest, first.remarks)
        if any(file.manifest.groups is not None for file in files):  # As our own table has them
            ties.insert(0, Tie("", "", [name for file in files for name in file.manifest.group_names()]))
    elif is_off(group):
        ties = []
    elif first.values_of(group) is not None:
        ties = [column_tie(files, group)]
    else:
        ids = [name for table in tables for name in asked_groups(table, group)]
        ties = [Tie(PATH, group, ids + _found(re.compile(group), images[len(ids) :]))]
    if any(file.together is not None for file in files):
        ties.append(Tie(_ROW, "", [row for file in files for row in _rows(file)]))
    manifests = _grouped([file.manifest for file in files], ties)
    return [replace(file, manifest=each) for file, each in zip(files, manifests, strict=True)]


def id_in(group: str) -> str:
    """`7` for `patient: 7`. Blank for images that only share a row, which has no id."""
    kind, _, name = group.partition(": ")
    return "" if kind == _ROW else name


def asked_groups(table: LabelFile, group: str) -> list[str]:
    """Each image's cell in the column `group`, or else what that regular expression finds in its path."""
    if (values := table.values_of(group)) is not None:
        return values
    hint = did_you_mean(group, map(str, table.sheet.columns)) if isinstance(table, LabelTable) else ""
    try:
        pattern = re.compile(group)
    except re.error as error:
        fault = f"is neither a column of {table.path} nor a regular expression ({error})"
        raise LabelwiseError(f"data.group={group} {fault}.{hint}") from None
    images = table.manifest.images.tolist()
    for row, image in enumerate(images):
        if not pattern.search(image):
            raise LabelwiseError(
                f"{table.at(row)}: data.group={group} is not a column, and as a regular expression "
                f"it is not found in {image}.{hint}"
            )
    return _found(pattern, images)


def _found(pattern: re.Pattern[str], images: Sequence[str]) -> list[str]:
    return [match[match.lastindex or 0] if match else "" for match in map(pattern.search, images)]


def _rows(file: LabelFile) -> list[str]:
    if file.together is None:
        return [""] * len(file.manifest)
    first: dict[int, str] = {}
    pairs = zip(file.together.tolist(), file.manifest.paths(), strict=True)
    return [first.setdefault(row, path) for row, path in pairs]


def _grouped(manifests: list[Manifest], ties: list[Tie]) -> list[Manifest]:
    if not ties:
        return manifests
    parts = np.split(np.array(_names(ties)), np.cumsum(list(map(len, manifests)))[:-1])
    return [replace(manifest, groups=part) for manifest, part in zip(manifests, parts, strict=True)]


def _names(ties: list[Tie]) -> list[str]:
    """Images that are tied, directly or through others, take the least id of the widest kind among them."""
    group_of = joined(*(tie.ids for tie in ties)).tolist()
    names: dict[int, str] = {}
    for tie in ties:
        for name, group in sorted(set(zip(tie.ids, group_of, strict=True))):
            if name:
                kind = tie.kind or ("" if ": " in name else "group")  # Our own table has the kind already
                names.setdefault(group, f"{kind}: {name}" if kind else name)
    return [names.get(group, "") for group in group_of]
