"""Label tables, read as people have them.

    files → body → Sheet → infer → Schema → rows, cells → label_table

`files` gives a file's cells as text, and `body` finds the header and the rows. `infer` guesses what the
columns mean, unless `own` knows it. `rows` and `cells` follow that schema, and guess nothing.
"""
