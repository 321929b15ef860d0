"""Label tables, read as people have them.

    files → sheet → *_column(s) → cells → label_table → splits

`files` gives a file's cells as text, `sheet` finds the header and the rows, the column modules tell what
each column is for, and `cells` makes the targets. Each step adds what it decided to the remarks.
"""

from labelwise.data.table.label_table import LabelTable, read_image_list, read_label_table
from labelwise.data.table.layout import ColumnPerLabel, NameLists, RowPerLabel, Spelling
from labelwise.data.table.splits import read_table_splits

__all__ = [
    "ColumnPerLabel",
    "LabelTable",
    "NameLists",
    "RowPerLabel",
    "Spelling",
    "read_image_list",
    "read_label_table",
    "read_table_splits",
]
