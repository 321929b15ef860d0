"""Guessing and reading are two steps, and our own tables need only the second."""

import csv
import doctest
import io

import numpy as np
import pytest
from exports.written import said
from hypothesis import given, settings
from hypothesis import strategies as st

from labelwise.cli.main import main
from labelwise.data.table import infer, own, schema
from labelwise.data.table.body import read_sheet
from labelwise.data.table.label_table import read_by, read_label_table
from labelwise.data.table.options import Options
from labelwise.data.table.schema import ColumnPerLabel, NameLists, RowPerLabel, Schema
from labelwise.data.table.spreadsheet import as_text
from labelwise.errors import LabelwiseError

TABLE = "image,labels,age,thumb\na.jpg,hot dog,1,p.jpg\nb.jpg,cat,0,q.jpg\n"


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        (Schema(("image",), NameLists(("labels",), " ")), {"a.jpg": {"hot", "dog"}, "b.jpg": {"cat"}}),
        (Schema(("thumb",), ColumnPerLabel(("age",))), {"p.jpg": {"age"}, "q.jpg": set()}),
        (
            Schema(("image",), RowPerLabel("labels", "age"), folders=("age",), blank="unknown"),
            {"1/a.jpg": {"hot dog", "cat?"}, "0/b.jpg": {"hot dog?"}},
        ),
    ],
)
def test_a_schema_is_followed_whatever_the_headings_suggest(write, by, expected):
    assert said(read_by(read_sheet(write(TABLE)), by, Options(), find_images=False).manifest) == expected


def test_a_schema_that_names_a_missing_column(write):
    with pytest.raises(LabelwiseError, match="no column file, only image"):
        read_by(read_sheet(write(TABLE)), Schema(("file",)), Options())


def test_check_prints_the_schema(write, run_json, capsys):
    path = write("file,tags,use,note\na.jpg,cat;dog,train,\nb.jpg,TODO,train,dark\nc.jpg,dog,dev,\n")
    (found,) = run_json("check", path, "--no-images")["schema"].values()
    assert (found["images"], found["split"], found["unused"]) == (["file"], "use", ["note"])
    assert found["layout"].items() >= {"kind": "names", "separator": ";"}.items()
    main(["check", str(path), "--no-images"])
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[2:8] == [
        "Schema",
        "Images file",
        "Labels names in tags, split by semicolons",
        "Words TODO is unknown",
        "Splits use, dev is val",
        "Not labels note",
    ]
    assert doctest.testmod(schema) == (0, 1)


ODD = [
    "image",
    "Split",
    "label",
    "value",
    "labels",
    "age",
    "id",
    "rater",
    "rle",
    "is_valid",
    "x",
    "y",
    "a.jpg",
]
ODD += [
    "group",
    "0",
    "#",
    "=1+1",
    "a;b",
    'say "no"',
    "x (label)",
    "x (not a label)",
    "total",
    "[1, 0]",
    "é|ü",
]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(ODD), min_size=1, max_size=5, unique=True), st.booleans(), st.integers(0, 99))
def test_our_own_table_comes_back_with_no_guess(tmp_path_factory, labels, is_long, seed):
    assert not own.unwritable(labels)
    targets = np.random.default_rng(seed).integers(-1, 2, size=(4, len(labels)))
    cells = np.array(["0", "1", "?"])[targets]
    if is_long:
        rows = [["image", "label", "value"]]
        rows += [[f"{row}.jpg", labels[k], cell] for (row, k), cell in np.ndenumerate(cells)]
    else:
        aside = own.aside_heading("seen", ["yes"], ())
        rows = [["image", *map(own.heading_of, labels), "decided_by_model", "tags", aside]]
        rows += [[f"{row}.jpg", *cells[row], "", "p|q", "yes"] for row in range(4)]
    csv.writer(text := io.StringIO()).writerows([map(as_text, row) for row in rows])
    (path := tmp_path_factory.getbasetemp() / "own.csv").write_text(text.getvalue(), encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(infer, "infer_images")
        table = read_label_table(path, find_images=False)
    assert sorted(table.manifest.labels) == sorted(labels)
    assert np.array_equal(table.targets_for(tuple(labels)), targets)


def test_our_own_lists_are_no_vectors_and_no_paths_unless_the_table_says_so(read):
    rows = 'a.jpg,"[""0"", ""1""]",\nb.jpg,"[""1"", ""p|q""]",\nc.jpg,[],\n'
    assert read(f"image,labels,decided_by_model\n{rows}").manifest.labels == ("0", "1", "p|q")
    manifest = read(f"image,labels,keyword_paths\n{rows}").manifest
    assert (manifest.labels, manifest.keyword_paths) == (("0", "1", "q"), ("p|q",))


def test_names_that_no_table_gives_back():
    assert own.unwritable(["cat", "Cat", "1.0", " a", "", "dog"]) == ["cat", "Cat", "1.0", " a", ""]


def test_questions_that_nobody_has_answered_say_nothing(read):
    assert set(read("image,label,value\na.jpg,cat,\nb.jpg,dog,\n").manifest.targets.flat) == {-1}
