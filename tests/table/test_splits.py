from shlex import split

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from labelwise.data.label_files.splits import read_table_splits
from labelwise.data.table.messages import override
from labelwise.errors import LabelwiseError

VISITS = "image,Patient ID,common,rare\n" + "".join(
    f"patient{row // 4}/{row}.jpg,{row // 4},{row % 2},{int(row % 10 == 0)}\n" for row in range(100)
)


def patients(manifest):
    return {image.split("/")[0] for image in manifest.images.tolist()}


def test_about_a_fifth_is_held_out_with_each_label_on_both_sides(write):
    splits, again = (read_table_splits(write(VISITS), group="none") for _ in range(2))
    assert (len(splits.train), len(splits.val)) == (75, 25)
    assert splits.train.targets.any(0).all()
    assert splits.val.targets.any(0).all()
    assert splits.val.images.tolist() == again.val.images.tolist()


@pytest.mark.parametrize("group", ["Patient ID", "patient[0-9]+", "^([^/]+)/"])
def test_a_group_stays_on_one_side(write, group):
    splits = read_table_splits(write(VISITS), group=group)
    assert patients(splits.val)
    assert not patients(splits.train) & patients(splits.val)
    assert not any(note.startswith("warning") for note in splits.notes)


def test_a_misspelt_group(write):
    with pytest.raises(LabelwiseError, match="Did you mean Patient ID"):
        read_table_splits(write(VISITS), group="PatientID")


@pytest.mark.parametrize(
    ("heading", "cells"),
    [("split", "Train train valid TEST"), ("partition", "0 0 1 2"), ("use", "train train dev test")],
)
def test_a_split_column_is_used(write, heading, cells):
    rows = zip("abcd", ["cat", "train", "cat", ""], cells.split(), strict=True)
    splits = read_table_splits(
        write(f"image,labels,{heading}\n" + "".join(f"{a}.jpg,{b},{c}\n" for a, b, c in rows))
    )
    assert [part.images.tolist() for part in splits.named().values()] == [
        ["a.jpg", "b.jpg"],
        ["c.jpg"],
        ["d.jpg"],
    ]
    assert splits.test.targets.tolist() == [[-1, -1]]


def test_is_valid(write):
    splits = read_table_splits(write("fname,labels,is_valid\na.jpg,cat,False\nb.jpg,cat,True\n"))
    assert splits.val.images.tolist() == ["b.jpg"]


@pytest.mark.parametrize(
    ("train", "val", "targets"),
    [
        ("labels\na.jpg,cat|hot dog\nb.jpg,dog", "labels\nv.jpg,hot dog", [[0, 0, 1]]),
        ("tags\na.jpg,haze primary\nb.jpg,haze\nc.jpg,primary", "tags\nv.jpg,Primary haze", [[1, 1]]),
        ("labels\na.jpg,0 2\nb.jpg,1", "labels\nv.jpg,1\nw.jpg,0", [[0, 1, 0], [1, 0, 0]]),
        ("Target\na.jpg,0 2\nb.jpg,1", "Target\nv.jpg,1\nw.jpg,0", [[0, 1, 0], [1, 0, 0]]),
        ("cat,dog\na.jpg,1,0\nb.jpg,0,-1\nc.jpg,0,1", "DOG,cat\nv.jpg,-1,1", [[1, -1]]),
        ("cat,dog\na.jpg,1,0\nb.jpg,0,\nc.jpg,0,1", "cat,dog\nv.jpg,1,", [[1, -1]]),
        ("cat,dog\na.jpg,1,0\nb.jpg,0,1", "cat,fox\nv.jpg,1,1", [[1, -1]]),
        ("cat,dog\na.jpg,1,0\nb.jpg,0,1", "labels\nv.jpg,dog", [[0, 1]]),
    ],
)
def test_validation_is_read_as_training_was(write, train, val, targets):
    splits = read_table_splits(write(f"image,{train}"), write(f"image,{val}", "val.csv"))
    assert splits.val.targets.tolist() == targets


def test_a_file_of_names_serves_both_tables(write):
    names = str(write("ant\nbee\ncow\n", "names.txt"))
    train, val = write("id,Target\na1,0 1\na2,2\n"), write("id,Target\nv1,2 1\n", "val.csv")
    splits = read_table_splits(train, val, labels=names)
    assert (splits.val.labels, splits.val.targets.tolist()) == (("ant", "bee", "cow"), [[0, 1, 1]])


def test_what_the_tables_do_not_share_is_said(write):
    train = write("image,labels\na.jpg,cat\nb.jpg,dog\n")
    splits = read_table_splits(
        train, write("image,labels\nb.jpg,dog|fox\n", "val.csv"), write("t.jpg\n", "test.txt")
    )
    warnings = " ".join(note for note in splits.notes if note.startswith("warning"))
    assert "left out: fox" in warnings
    assert "in both train and val" in warnings
    assert splits.test.targets.tolist() == [[-1, -1]]
    with pytest.raises(LabelwiseError, match="none of the labels"):
        read_table_splits(train, write("image,labels\nv.jpg,fox\n", "val.csv"))


def test_a_label_left_with_no_negatives_stops_training(write):
    path = write(
        "image,normal,edema\n" + "".join(f"{row}.jpg,{'1' * (row % 2)},{row // 5}\n" for row in range(10))
    )
    with pytest.raises(LabelwiseError, match=r"lack normal.*data\.blank=absent"):
        read_table_splits(path)
    assert read_table_splits(path, blank="absent").train.targets.min() == 0


@pytest.mark.parametrize("name", ["cat", "Patient ID", "Follow-up #", "patient[0-9]+", "o'clock, é", "N/A"])
def test_a_suggested_option_survives_the_shell_and_hydra(name):
    (word,) = split(override("ignore", name))
    assert OverridesParser.create().parse_override(word).value() == name
