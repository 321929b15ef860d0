"""Label tables, read as people have them.

    files → sheet → *_column(s) → cells → label_table

`files` gives a file's cells as text, `sheet` finds the header and the rows, the column modules tell what
each column is for, and `cells` makes the targets. Each step adds what it decided to the remarks.
"""
