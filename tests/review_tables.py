"""The layouts and file formats of the tables that the review page must give back."""

import csv
import io
import json

import pandas as pd

LABELS = ("bird", "cat", "dog")


def _names(row):
    return [label for label, present in zip(LABELS, row, strict=True) if present]


def _wide(no, yes):
    return ["image", *LABELS], lambda name, row: [[name, *(yes if cell else no for cell in row)]]


def _lists(join):
    return ["image", "labels"], lambda name, row: [[name, join(_names(row))]]


SHAPES = {
    "0 and 1": _wide("0", "1"),
    "-1 and 1": _wide("-1", "1"),
    "yes and no": _wide("No", "Yes"),
    "ticks": _wide("", "x"),
    "pipes": _lists("|".join),
    "commas": _lists(", ".join),
    "spaces": _lists(" ".join),
    "python": _lists(repr),
    "json": _lists(json.dumps),
    "spread": (["image", "label1", "label2"], lambda name, row: [[name, *[*_names(row), ""][:2]]]),
    "long": (["image", "label"], lambda name, row: [[name, label] for label in _names(row)]),
    "answers": (
        ["image", "label", "value"],
        lambda name, row: [[name, label, str(cell)] for label, cell in zip(LABELS, row, strict=True)],
    ),
}


def _delimited(delimiter=",", ending="\n", encoding="utf-8", above=""):
    def save(path, rows):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, lineterminator=ending).writerows(rows)
        path.write_bytes((above + text.getvalue()).encode(encoding))

    return save


FORMATS = {
    "labels.csv": _delimited(),
    "windows.csv": _delimited(";", "\r\n", "cp1252", above="Sightings\r\n\r\n"),
    "labels.tsv": _delimited("\t", encoding="utf-16"),
    "labels.txt": _delimited(" "),
    "labels.xlsx": lambda path, rows: pd.DataFrame(rows[1:], columns=rows[0]).to_excel(path, index=False),
    "labels.parquet": lambda path, rows: pd.DataFrame(rows[1:], columns=rows[0]).to_parquet(path),
}
