"""Patients, sites and the like, whose images belong on one side of a split."""

import re
from collections.abc import Iterator

from labelwise.data.table import headings
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.label_table import LabelTable
from labelwise.data.table.messages import override
from labelwise.data.table.text import clean
from labelwise.errors import LabelwiseError, did_you_mean

_OWNER_IN_PATH = re.compile(r"((?:patient|subject)[-_]?)\d+", re.IGNORECASE)


def groups_of(table: LabelFile, group: str) -> list[str]:
    """Each image's cell in the column `group`, or else what that regular expression finds in its path."""
    if (values := table.values_of(group)) is not None:
        return values
    hint = did_you_mean(group, map(str, table.sheet.columns)) if isinstance(table, LabelTable) else ""
    try:
        pattern = re.compile(group)
    except re.error as error:
        raise LabelwiseError(
            f"data.group={group} is neither a column of {table.path} nor a regular expression "
            f"({error}).{hint}"
        ) from None
    groups = []
    for row, image in enumerate(table.manifest.images.tolist()):
        if not (match := pattern.search(image)):
            raise LabelwiseError(
                f"{table.at(row)}: data.group={group} is not a column, and as a regular expression "
                f"it is not found in {image}.{hint}"
            )
        groups.append(match[match.lastindex or 0])
    return groups


def unused_groups(table: LabelFile) -> Iterator[str]:
    """A warning for each sign that several images come from one source."""
    cure = "to keep each on one side of the validation split."
    if isinstance(table, LabelTable):
        subjects = len(table.manifest if table.together is None else set(table.together))
        for column in table.unused:
            ids = [cell for position in table.first_positions if (cell := clean(column.cells[position]))]
            is_id = headings.names_id(column.heading) and not headings.names_one_loosely(column.heading)
            repeat = 1 < len(set(ids)) < min(len(ids), subjects)
            if repeat and (is_id or headings.names_owner(column.heading)):
                yield f"Ids repeat in the column {column}. Pass {override('group', column.name)} {cure}"
    owners = [match for image in table.manifest.images.tolist() if (match := _OWNER_IN_PATH.search(image))]
    if 1 < len({match[0] for match in owners}) < len(owners):
        option = override("group", f"{owners[0][1]}[0-9]+")
        yield f"Ids such as {owners[0][0]} repeat in the paths. Pass {option} {cure}"
