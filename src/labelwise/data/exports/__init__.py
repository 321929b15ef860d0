"""What annotation tools export, with one reader a format.

    documents → a format's reader → export

`documents` parses a file, a reader turns that into `Annotation`s, and `export` makes a manifest of those.
`label_files/reading.py` chooses the reader.
"""
