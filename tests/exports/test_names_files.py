"""`data.labels=FILE` means the same for a table and for every export."""

import json

import pytest
from exports import written
from exports.written import write

from labelwise.data.label_files.reading import read_label_file
from labelwise.data.manifest import Manifest
from labelwise.errors import LabelwiseError

NUMBERED = Manifest.of("/", ["a.jpg", "b.jpg"], ["0", "1"], [[1, 1], [0, 1]])
RECORDS = [{"id": 1, "supercategory": "food", "name": "hot dog"}, {"id": 0, "name": "cat"}]


def table(folder, _):
    return write(folder / "labels.csv", "image,labels\na.jpg,0|1\nb.jpg,1\n")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("names.txt", "0: cat\r\n1: hot dog\r\n"),
        ("names.txt", "{0: 'cat',\n 1: 'hot dog'}"),
        ("names.yaml", "nc: 2\nnames:\n  0: cat\n  1: hot dog\n"),
        ("names.csv", "id,parent,name\n0,pet,cat\n1,food,hot dog\n"),
        ("names.csv", ",id,name\n0,1,hot dog\n1,0,cat\n"),
        ("names.json", json.dumps({"categories": RECORDS})),
    ],
)
def test_spellings(tmp_path, read, name, text):
    found = read(table(tmp_path, NUMBERED), labels=str(write(tmp_path / name, text)))
    assert list(found.values()) == [{"cat", "hot dog"}, {"hot dog"}]


@pytest.mark.parametrize(
    "export",
    [table, written.label_studio_csv, written.cvat, written.metadata_lists, written.coco, written.yolo],
)
def test_every_reader(tmp_path, read, export):
    path = export(tmp_path, NUMBERED)
    names = str(write(tmp_path / "names.csv", "id,name\n1,hot dog\n0,cat\n"))
    assert list(read(path, labels=names).values()) == [{"cat", "hot dog"}, {"hot dog"}]
    for options in ({"labels": names, "ignore": 1}, {"labels": [names, "cat"]}):
        assert list(read(path, **options).values()) == [{"cat"}, set()]
    with pytest.raises(LabelwiseError, match="do not fit"):
        read(path, labels=str(write(tmp_path / "short.txt", "cat")))


def test_a_line_too_many_may_be_a_heading(tmp_path):
    names = write(tmp_path / "names.csv", "name\ncat\ndog\n")
    (warning,) = read_label_file(table(tmp_path, NUMBERED), labels=str(names)).remarks.warnings
    assert "'name' names number 0" in warning


@pytest.mark.parametrize(
    ("name", "text"), [("n.yaml", "names:\n- cat\n- dog"), ("n.json", "[" * 100_000)], ids=["list", "nested"]
)
def test_markup_is_not_taken_for_names(tmp_path, name, text):
    with pytest.raises(LabelwiseError, match=name):
        read_label_file(table(tmp_path, NUMBERED), labels=str(write(tmp_path / name, text)))
