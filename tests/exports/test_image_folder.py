"""Shapes that are known from tables, in `metadata.jsonl`."""

import pytest
from exports.written import write, write_lines

from labelwise.data.label_files.reading import read_label_file


def metadata(folder, keys, *rows):
    records = [dict(zip(("file_name", *keys), row, strict=True)) for row in rows]
    return write_lines(folder / "metadata.jsonl", records)


@pytest.mark.parametrize("vectors", [("[1. 0. 1.]", "[0. 1. 0.]"), (["1", "0", "1"], ["0", "1", "0"])])
def test_a_vector_as_text(tmp_path, read, vectors):
    path = metadata(tmp_path, ["labels"], *zip(("a.jpg", "b.jpg"), vectors, strict=True))
    assert read(path) == {"a.jpg": {"0", "2"}, "b.jpg": {"1"}}


def test_raters_with_one_name_a_line(tmp_path, read):
    rows = [("a.jpg", "Al", "cat"), ("a.jpg", "Al", "dog"), ("a.jpg", "Bo", "cat"), ("a.jpg", "Cy", "cat")]
    path = metadata(tmp_path, ["rater", "label"], *rows)
    assert (read(path), read(path, disagree="majority")) == ({"a.jpg": {"cat", "dog?"}}, {"a.jpg": {"cat"}})


def test_a_line_that_says_no_is_not_taken_for_present(tmp_path, read):
    path = metadata(tmp_path, ["label", "value"], ("a.jpg", "cat", 1), ("a.jpg", "dog", 0))
    assert read(path) == {"a.jpg": {"cat"}}
    assert read_label_file(path).manifest.labels == ("cat", "dog")


@pytest.mark.parametrize("key", ["set", "Split"])
def test_other_keys_of_splits(tmp_path, key):
    path = metadata(tmp_path, ["label", key], ("a.jpg", "cat", "train"), ("b.jpg", "dog", "test"))
    assert read_label_file(path).splits.tolist() == ["train", "test"]
    assert read_label_file(path, ignore=key).splits is None


def test_roboflows_folder_of_tables(tmp_path):
    for split, row in (("train", "1, 0"), ("valid", "0, 1")):
        write(tmp_path / split / "_classes.csv", f"filename, cat, dog\na.jpg, {row}\n")
    export = read_label_file(tmp_path)
    assert (export.splits.tolist(), export.manifest.targets.tolist()) == (["train", "val"], [[1, 0], [0, 1]])
