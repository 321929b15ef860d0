"""`data.encoding`, and what is said when the encoding is a guess."""

import pytest

from labelwise.data.label_files.splits import read_table_splits
from labelwise.data.table.encoding import decode
from labelwise.data.table.label_table import read_image_list
from labelwise.data.table.messages import Remarks
from labelwise.errors import LabelwiseError
from labelwise.review.corrections import TableEditor

TEXT = "image,labels\nłąka.jpg,żółw\nb.jpg,kůň\n"
LABELS = ("kůň", "żółw")


def test_a_guess_shows_a_word_and_names_the_option(read):
    (warning,) = read("image,labels\na.jpg,café\n".encode("cp1252")).remarks.warnings
    assert "'café'" in warning
    assert "data.encoding" in warning


@pytest.mark.parametrize(
    ("saved", "named"),
    [
        ("cp1250", "cp1250"),
        ("cp1250", 1250),
        ("utf-16-be", "utf-16-be"),
        ("utf-8", "utf8"),
        ("utf-8-sig", "cp1250"),
        ("utf-16", None),
    ],
)
def test_a_named_or_marked_encoding_needs_no_warning(read, saved, named):
    table = read(TEXT.encode(saved), encoding=named)
    assert table.manifest.labels == LABELS
    assert not table.remarks.warnings


def test_utf8_under_another_name_gets_a_warning(read):
    assert "looks like UTF-8" in read("image,labels\na.jpg,café\n", encoding="cp1252").remarks.warnings[0]


@pytest.mark.parametrize(
    ("saved", "named", "message"),
    [
        ("cp1250", "klingon", "data.encoding=klingon is not known"),
        ("cp1250", "hex", "data.encoding=hex is not known"),
        ("cp1250", "utf-8", "labels.csv is not in data.encoding=utf-8"),
        ("cp1250", "utf-16", "labels.csv is not in data.encoding=utf-16"),
        ("utf-16", "latin-1", "labels.csv is not in data.encoding=latin-1"),
    ],
)
def test_a_wrong_encoding_is_refused(read, saved, named, message):
    with pytest.raises(LabelwiseError, match=message):
        read(f"{TEXT}\n".encode(saved), encoding=named)


def test_the_file_of_names_is_read_in_it_and_written_back_as_numbers(read, write):
    names = write("\n".join(LABELS).encode("cp1250"), "names.txt")
    table = read("image,labels\na.jpg,0|1\nb.jpg,1\n", labels=str(names), encoding="cp1250")
    assert table.manifest.labels == LABELS
    assert TableEditor(table).corrected(1, {"kůň": True}) == {2: [["b.jpg", "1|0"]]}


def test_every_reader_takes_it(write, run_json):
    path = write(TEXT.encode("cp1250"))
    scores = write("image,kůň,żółw\nłąka.jpg,0.1,0.9\nb.jpg,0.8,0.2\n", "scores.csv")
    assert read_table_splits(path, path, encoding="cp1250").val.targets.tolist() == [[0, 1], [1, 0]]
    assert read_image_list(path, encoding="cp1250").images[0] == "łąka.jpg"
    assert run_json("check", path, "data.encoding=cp1250", "--no-images")["labels"] == list(LABELS)
    assert run_json("score", path, scores, "data.encoding=cp1250")["map"] == 1


@pytest.mark.parametrize("name", ["é", "µm", "żółw", "кот", "猫", "🐈", "+AGE-", "~{x~}"])
@pytest.mark.parametrize("rows_before", [0, 30_000])
def test_utf8_is_never_misread(tmp_path, name, rows_before):
    text, remarks = "a.jpg,cat\n" * rows_before + f"b.jpg,{name}", Remarks()
    assert decode(tmp_path, text.encode(), None, remarks) == text
    assert not remarks.warnings


def test_a_header_is_not_drowned_by_its_rows(read):
    text = "image,γάτα,σκύλος\n" + "".join(f"img_{row}.jpg,1,0\n" for row in range(200))
    assert read(text.encode("cp1253")).manifest.labels == ("γάτα", "σκύλος")
