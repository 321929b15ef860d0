"""A table's other columns, such as a patient or a note, which go along into the table that the app writes."""

from collections.abc import Sequence

from labelwise.data.table import headings
from labelwise.data.table.infer.lists import has_lists
from labelwise.data.table.infer.packed import holds_masks
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.label_table import LabelTable
from labelwise.data.table.sheet import Column
from labelwise.data.table.text import clean, folded, is_picture

Columns = dict[str, dict[str, str]]  # By heading, each image's cell

SHARED_ROW = "row_subject_id"  # For images that the source has in one row

_NO_LABEL = " (not a label)"
_MISLEADING = (headings.names_labels, headings.names_image, headings.names_mask)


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
        for column in unread_columns(file):
            heading = column.name.removesuffix(_NO_LABEL)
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


def safe_heading(heading: str, cells: Sequence[str], taken: set[str], group: str | None) -> str:
    """As it is, unless the column would then be read as labels or images. `taken` are folded headings."""
    column = Column(0, heading, tuple(cells))
    if folded(heading) in taken:
        return heading + _NO_LABEL
    if folded(heading) == folded(group or ""):
        return heading
    looks_like_labels = (column.sample and column.nearly_codes) or has_lists(column) or holds_masks(column)
    misleads = any(test(heading) for test in _MISLEADING) or column.share(is_picture) > 0.5
    return heading + _NO_LABEL * bool(misleads or (looks_like_labels and not headings.names_record(heading)))
