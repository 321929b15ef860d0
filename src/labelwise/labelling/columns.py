"""A table's other columns, such as a patient or a note, which go along into the table that the app writes."""

from collections.abc import Sequence

from labelwise.data.table import headings
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.label_table import LabelTable
from labelwise.data.table.own import NO_LABEL, aside_heading
from labelwise.data.table.sheet import Column
from labelwise.data.table.text import clean, folded

Columns = dict[str, dict[str, str]]  # By heading, each image's cell

GROUP = "group"  # Our own tables' heading for it
SHARED_ROW = "row_subject_id"  # For images that the source has in one row


def unread_columns(table: LabelTable) -> list[Column]:
    """Those that name no image, split or label."""
    aside = {*table.unused, *map(table.sheet.find, (*table.settled.ignore, table.settled.group or ""))}
    return [
        column
        for column in table.sheet.columns
        if column in aside
        or (headings.names_rater(column.heading) and column.name not in table.manifest.labels)
    ]


def other_columns(file: LabelFile, names: Sequence[str]) -> Columns:
    """All that the file says of its images, which are called `names`, besides their labels and splits."""
    found = dict(file.facts)
    if isinstance(file, LabelTable):
        if GROUP in file.schema.own:
            found[GROUP] = file.manifest.group_names()
        for column in unread_columns(file):
            heading = column.name.removesuffix(NO_LABEL)
            heading += NO_LABEL * (folded(heading) == GROUP != folded(file.settled.group or ""))
            while heading in found:
                heading += "_"
            found[heading] = [column.cells[position] for position in file.rows.first]
    if file.together is not None:
        found[SHARED_ROW] = [f"row-{number + 1}" for number in file.together.tolist()]
    return {heading: dict(zip(names, cells, strict=True)) for heading, cells in found.items()}


def differences(columns: Columns, base: Columns) -> Columns:
    """What `columns` add to `base`, or say otherwise."""
    return {
        heading: {
            name: cell
            for name, cell in cells.items()
            if clean(cell) != clean(base.get(heading, {}).get(name, ""))
        }
        for heading, cells in columns.items()
    }


def overlaid(base: Columns, changes: Columns) -> Columns:
    return {heading: base.get(heading, {}) | changes.get(heading, {}) for heading in base | changes}


def heading_in_table(heading: str, cells: Sequence[str], taken: set[str], group: str | None) -> str:
    """`taken` are folded headings. The column that names the groups must still be found."""
    is_group = folded(heading) in (folded(group or GROUP), GROUP) and folded(heading) not in taken
    return heading if is_group else aside_heading(heading, cells, taken)
