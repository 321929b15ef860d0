"""Random labels, written by the csv module, openpyxl and pandas in random ways, come back as they were."""

import csv
import io
import json
from contextlib import suppress

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelwise.data.table.label_table import read_label_table
from labelwise.data.table.spreadsheet import as_text, from_text
from labelwise.errors import LabelwiseError
from labelwise.review.corrections import TableEditor

WORDS = ["cat", "train", "N/A", "0", "17", "café", "no-vest", "photo", "<b>", "o'clock", "Öl", "x"]
PHRASES = ["hot dog", "No Finding", "traffic light"]
CODES = [("1", "0"), ("1.0", "0.0"), ("1,0", "0,0"), ("TRUE", "FALSE"), ("yes", "no"), ("1", "-1"), ("1", "")]
NAMES = ["{}.jpg", "train_{}", "{:06}", "C:\\My Data\\p{}\\view.PNG", "/home/é/img {}.jpeg", "1.2.840.{}"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@st.composite
def labelled(draw, names):
    """Image names, labels and targets. Each label is present alone in one image, and all are in another."""
    labels = draw(st.lists(st.sampled_from(names), min_size=2, max_size=6, unique=True).filter(has_word))
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    rest = random.random((draw(st.integers(0, 12)), len(labels))) < 0.4
    targets = random.permutation(np.vstack([np.eye(len(labels)), np.ones(len(labels)), rest])).astype(int)
    pattern = draw(st.sampled_from(NAMES))
    return [pattern.format(row + 2) for row in range(len(targets))], labels, targets


def has_word(labels):
    return not {"0", "17", "x", "N/A"} >= set(labels)


@st.composite
def saved(draw, rows, folder):
    """A header and its rows, saved as some program or person would."""
    header, *body = rows
    header = [draw(st.sampled_from(["image", "File Name", "ID", "image_id", "PATH"])), *header[1:]]
    if draw(st.booleans()):
        header, body = [*header, "Patient Age"], [[*row, str(20 + index)] for index, row in enumerate(body)]
    kind = draw(st.sampled_from([",", ",", ";", "\t", "xlsx", "parquet"]))
    path = folder / "table"
    if kind == "parquet":
        pd.DataFrame(body, columns=header).to_parquet(path)
        return path
    if draw(st.booleans()):
        header, body = ["", *header], [[str(index), *row] for index, row in enumerate(body)]
    body.insert(draw(st.integers(0, len(body))), [])
    rows = [
        *draw(st.sampled_from([[], [["Image labels, May 2024"], []], [["Exported", "2024-05-01"]]])),
        header,
        *body,
    ]
    if kind == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
        return path
    text, pad = io.StringIO(), draw(st.sampled_from(["", " "]))
    quoting, end = (
        draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
        draw(st.sampled_from(["\n", "\r\n", "\r"])),
    )
    writer = csv.writer(text, delimiter=kind, quoting=quoting, lineterminator=end)
    writer.writerows([cell + pad for cell in row] for row in rows)
    path.write_bytes(
        text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"])))
    )
    return path


def assert_reads_as(path, images, labels, targets):
    manifest = read_label_table(path, find_images=False).manifest
    assert manifest.images.tolist() == [image.replace("\\", "/") for image in images]
    assert dict(zip(manifest.labels, manifest.targets.T.tolist(), strict=True)) == dict(
        zip(labels, targets.T.tolist(), strict=True)
    )


@settings(max_examples=120)
@given(st.data(), labelled(WORDS + PHRASES), st.sampled_from(CODES))
def test_one_column_a_label(folder, data, table, codes):
    images, labels, targets = table
    rows = [[image, *(codes[1 - cell] for cell in row)] for image, row in zip(images, targets, strict=True)]
    assert_reads_as(data.draw(saved([["", *labels], *rows], folder)), *table)


@settings(max_examples=120)
@given(st.data(), st.sampled_from([" ".join, "|".join, ",".join, ", ".join, "; ".join, repr, json.dumps]))
def test_lists_of_names(folder, data, join):
    images, labels, targets = table = data.draw(
        labelled(WORDS if join(["a", "b"]) == "a b" else WORDS + PHRASES)
    )
    rows = [
        [image, join(np.array(labels)[row == 1].tolist())] for image, row in zip(images, targets, strict=True)
    ]
    heading = data.draw(st.sampled_from(["labels", "Tags", "Target", "Genre"]))
    assert_reads_as(data.draw(saved([["", heading], *rows], folder)), *table)


@settings(max_examples=100)
@given(st.data(), labelled(WORDS + PHRASES), st.sampled_from(CODES))
def test_one_row_for_each_image_and_label(folder, data, table, codes):
    images, labels, targets = table
    rows = [[images[row], labels[label], codes[1 - cell]] for (row, label), cell in np.ndenumerate(targets)]
    assert_reads_as(data.draw(saved([["", "label", "value"], *rows], folder)), *table)


@given(labelled(WORDS), st.sampled_from(CODES[:-1]), st.integers(0, 2**16))
def test_writing_a_cell_in_the_tables_spelling_changes_that_target_alone(folder, table, codes, seed):
    images, labels, targets = table
    rows = [
        ["image", *labels],
        *([image, *(codes[1 - cell] for cell in row)] for image, row in zip(images, targets, strict=True)),
    ]
    pd.DataFrame(rows).to_csv(folder / "before.csv", header=False, index=False)
    read = read_label_table(folder / "before.csv", find_images=False)
    image, label = np.random.default_rng(seed).integers(targets.shape)
    targets[image, label] ^= 1
    rows = [list(row) for row in read.sheet.rows]
    changes = {labels[label]: bool(targets[image, label])}
    for index, (row,) in TableEditor.of(read).corrected(image, changes).items():
        rows[index] = row
    pd.DataFrame(rows).to_csv(folder / "after.csv", header=False, index=False)
    assert_reads_as(folder / "after.csv", images, labels, targets)


PIECES = [
    *",,,;\t|  \"'[]#\n\n\n\n01",
    "-1",
    "a.jpg",
    "b2",
    "image",
    "labels",
    "label",
    "split",
    "train",
    "value",
    "é",
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_any_text_is_read_or_refused_with_a_message(folder, pieces):
    (folder / "any.csv").write_bytes("".join(pieces).encode())
    with suppress(LabelwiseError):
        manifest = read_label_table(folder / "any.csv", find_images=False).manifest
        assert len(manifest) > 0
        assert np.isin(manifest.targets, (-1, 0, 1)).all()


@given(st.text("'=+-@\t\ra 1"))
def test_text_never_starts_a_formula_and_comes_back(cell):
    assert not as_text(cell).startswith(tuple("=+-@\t\r"))
    assert from_text(as_text(cell)) == cell
