"""Vectors, split words, paired images, keys, masks, raters and files of names."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from labelwise.data.label_files.reading import read_label_file
from labelwise.data.table.label_table import read_image_list, read_label_table
from labelwise.data.table.votes import vote
from labelwise.errors import LabelwiseError
from labelwise.review.corrections import TableEditor


def columns(table):
    return dict(zip(table.manifest.labels, table.manifest.targets.T.tolist(), strict=True))


def warnings(table):
    return " ".join(table.remarks.warnings)


@pytest.mark.parametrize(
    "spell",
    [
        lambda row: str(row.tolist()),
        lambda row: str(row.astype(float)),
        lambda row: str(row.astype(bool)),
        lambda row: repr(row.astype(np.float32)),
        lambda row: repr(list(row)),
        lambda row: repr(list(row.astype(bool))),
        lambda row: " ".join(map(str, row)),
        lambda row: "|".join(map(str, row)),
        lambda row: "{" + ",".join("ft"[entry] for entry in row) + "}",
        lambda row: f"({','.join(map(str, row))})",
        lambda row: f"tensor({row.tolist()}, device='cuda:0', dtype=torch.int32)",
    ],
)
@pytest.mark.parametrize("length", [2, 60])
def test_a_vector_in_a_cell(read, spell, length):
    targets = np.random.default_rng(0).integers(2, size=(6, length))
    frame = pd.DataFrame({"image": [f"{row}.jpg" for row in range(6)], "target": map(spell, targets)})
    table = read(frame.to_csv(index=False).encode())
    assert table.manifest.targets.tolist() == targets.tolist()
    assert "data.labels=FILE" in warnings(table)


@pytest.mark.parametrize(
    "text",
    [
        "image,one_hot\na.jpg,[1, 0, 1]\nb.jpg,[0, 1, -1]\n",
        "a.jpg,[1, 0, 1]\nb.jpg,[0, 1, nan]\n",
        "a.jpg [1 0 1]\nb.jpg [0 1 -1]\n",
        "image,labels\na.jpg,1,0,1\nb.jpg,0,1,-1\n",
        "image,y,fold\na.jpg,1 0 1,0\nb.jpg,0 1 -1,1\n",
    ],
)
def test_a_file_names_the_places_of_a_vector(read, write, text):
    names = str(write("ant\nbee\ncow\n", "names.txt"))
    assert columns(read(text, labels=names)) == {"ant": [1, 0], "bee": [0, 1], "cow": [1, -1]}
    assert columns(read(text, labels=names, ignore="bee")) == {"ant": [1, 0], "cow": [1, -1]}
    with pytest.raises(LabelwiseError, match=r"4 names .* 3 labels"):
        read(text, labels=str(write("name\nant\nbee\ncow\n", "names.txt")))


@pytest.mark.parametrize("bits", [("0110", "1000"), ("010", "110"), ("101", "100"), ("01", "11")])
def test_a_string_of_bits(read, bits):
    table = read("image,labels\na.jpg,{}\nb.jpg,{}\n".format(*bits))
    assert table.manifest.targets.tolist() == [list(map(int, row)) for row in bits]


def test_bits_that_lost_their_leading_zeros_and_numbers_that_look_like_bits(read):
    with pytest.raises(LabelwiseError, match=r"row 4.*3 entries"):
        read("image,labels\na.jpg,101\nb.jpg,110\nc.jpg,10\n")
    assert read("image,labels\na.jpg,10\nb.jpg,11\nc.jpg,1\n").manifest.labels == ("1", "10", "11")


def test_numbers_that_may_be_counts(read, write):
    assert "counts or grades" in warnings(read('image,labels\na.jpg,"[0, 2, 0]"\nb.jpg,"[3, 0, 1]"\n'))
    lines = '{"file_name": "a.jpg", "labels": [0, 2, 0]}\n{"file_name": "b.jpg", "labels": [3, 0, 1]}'
    assert "counts or grades" in warnings(read_label_file(write(lines, "m.jsonl"), find_images=False))
    assert not warnings(read("image,labels\na.jpg,0 2 5\nb.jpg,3 0 1\n"))
    assert not warnings(read("image,labels\na.jpg,2 2 5\nb.jpg,3\n"))


ANSWERS = [{"cat": 1, "dog's": 0}, {"cat": 0, "dog's": 1}, {"cat": 1}, {}]
ANSWERED = {"cat": [1, 0, 1, -1], "dog's": [0, 1, -1, -1]}


@pytest.mark.parametrize("spell", [str, json.dumps])
@pytest.mark.parametrize("answer", [int, bool, float, ["no", "yes"].__getitem__])
def test_a_map_in_a_cell(read, spell, answer):
    cells = [spell({name: answer(said) for name, said in each.items()}) for each in ANSWERS]
    text = pd.DataFrame({"image": [f"{row}.jpg" for row in range(4)], "seen": cells}).to_csv(index=False)
    assert columns(read(text)) == columns(read(text, labels="seen")) == ANSWERED
    assert list(columns(read(text, ignore="cat"))) == ["dog's"]


@pytest.mark.parametrize("kind", [pa.map_(pa.string(), pa.int8()), None])
def test_parquet_with_maps_or_structs(tmp_path, kind):
    images = [f"{row}.jpg" for row in range(4)]
    pq.write_table(pa.table({"image": images, "labels": pa.array(ANSWERS, kind)}), tmp_path / "maps")
    table = read_label_table(tmp_path / "maps")
    assert columns(table) == ANSWERED
    assert TableEditor.of(table) is None  # So corrections come back as a plain table


@pytest.mark.parametrize(("cell", "message"), [("{'cat': 0.7}", "cat is '0.7'"), ("cat", "their answers")])
def test_a_map_with_a_score_or_a_stray_cell(read, cell, message):
    with pytest.raises(LabelwiseError, match=f"row 4.*{message}"):
        read(f"image,labels\na.jpg,{{'cat': 1}}\nb.jpg,{{'cat': 0}}\nc.jpg,{cell}\n")


def test_lists_of_the_numbers_0_and_1_are_no_vectors(read):
    assert columns(read("image,labels\na.jpg,0 1\nb.jpg,1\nc.jpg,0\n")) == {"0": [1, 0, 1], "1": [1, 1, 0]}


def test_parquet_with_vectors_and_extension_types(tmp_path):
    frame = pd.DataFrame(
        {
            "image": pd.array(["a.jpg", "b.jpg"], "string"),
            "month": pd.period_range("2024-01", periods=2, freq="M"),
            "span": pd.interval_range(0, 2),
            "cat": pd.array([True, None], "boolean"),
            "dog": pd.array([0, 1], "UInt8"),
            "fox": np.array([1, 0], np.float16),
        }
    )
    frame.to_parquet(tmp_path / "wide")
    assert columns(read_label_table(tmp_path / "wide")) == {"cat": [1, -1], "dog": [0, 1], "fox": [1, 0]}
    frame[["image"]].assign(labels=[[1.0, None], [0.0, 1.0]]).to_parquet(tmp_path / "lists")
    assert columns(read_label_table(tmp_path / "lists")) == {"0": [1, 0], "1": [-1, 1]}


@pytest.mark.parametrize(
    ("words", "splits"),
    [
        (["TRAIN,", "VALIDATION,", "TEST,"], ["train", "val", "test"]),
        (["UNASSIGNED,"] * 3, ["train"] * 3),
        (["", "test,", ","], ["train", "test", "train"]),
        ([""] * 3, None),
    ],
)
def test_rows_of_differing_length_after_a_split_word(read, words, splits):
    rows = ["gs://b/a.jpg,cat,hot dog", "gs://b/b.jpg,cat", "gs://b/c.jpg"]
    table = read("".join(f"{word}{row}\n" for word, row in zip(words, rows, strict=True)))
    assert table.manifest.images.tolist() == [row[:12] for row in rows]
    assert columns(table) == {"cat": [1, 1, 0], "hot dog": [1, 0, 0]}
    assert splits == (None if table.splits is None else table.splits.tolist())


def test_numbered_labels_after_a_split_word(read):
    assert columns(read("TRAIN,a.jpg,0,3\nTEST,b.jpg,1\n")) == {"0": [1, 0], "1": [0, 1], "3": [1, 0]}


def test_addresses_after_a_label(read):
    assert columns(read("cat,gs://b/a.jpg\ndog,gs://b/b.jpg\ncat,gs://b/c.jpg\n"))["cat"] == [1, 0, 1]


def test_a_list_that_disagrees_with_the_columns_is_named(read):
    text = "image,cat,hot dog,tags\na.jpg,1,1,cat|hot dog\nb.jpg,{},1,hot dog\n"
    assert not warnings(read(text.format(0)))
    assert all(
        part in warnings(read(text.format(1))) for part in ("cat, hot dog", "row 3", "data.labels=tags")
    )


def test_several_images_a_row(read, write):
    text = "Left,Right,cat,dog\na.jpg,b.jpg,1,0\nc.jpg,,0,1\nd.jpg,a.jpg,1,0\n"
    with pytest.raises(LabelwiseError, match=r"data\.image=\[Left,Right\]"):
        read(text)
    table = read(text, image=["Left", "Right"])
    assert table.manifest.images.tolist() == ["a.jpg", "b.jpg", "c.jpg", "d.jpg"]
    assert columns(table) == {"cat": [1, 1, 0, 1], "dog": [0, 0, 1, 0]}
    assert table.together.tolist() == [0, 0, 1, 0]
    assert table.at(3).endswith("row 4")
    assert len(read_image_list(write(text), image=["Left", "Right"])) == 4
    assert "data.image=[image,back]" in warnings(read("image,back,cat\na.jpg,b.jpg,1\nc.jpg,d.jpg,0\n"))


@pytest.mark.parametrize(
    "text",
    [
        "ImageId_ClassId,EncodedPixels\na.jpg_1,\na.jpg_2_b,4 2 9 1\nb.jpg_1,7 3\nb.jpg_2_b,\n",
        "Image_Label,EncodedPixels\na.jpg_1,\na.jpg_2_b,4 2 9 1\nb.jpg_1,7 3\nb.jpg_2_b,nan\n",
        "ImageId,ClassId,EncodedPixels\na.jpg,2_b,4 2 9 1\nb.jpg,1,7 3\n",
        "id,class,segmentation\na1,1,-1\na1,2_b,4 2\na1,2_b,9 1\nb1,1,7 3\nb1,2_b,-1\n",
        "image,class,pixels\na.jpg,1,1 0\na.jpg,2_b,4 2\nb.jpg,1,7 3\nb.jpg,2_b,\n",
        "image,label,rle\na.jpg,1,\na.jpg,2_b,Ya`03m0\nb.jpg,1,PQ2b0\nb.jpg,2_b,\n",
        "key,found\na.jpg#1,0\na.jpg#2_b,1\nb.jpg#1,1\nb.jpg#2_b,0\n",
        "key,found\na.jpg_1,0\na.jpg_2_b,1\nb.jpg_1,1\nb.jpg_2_b,0\n",
    ],
)
def test_keys_and_masks(read, text):
    assert columns(read(text)) == {"1": [0, 1], "2_b": [1, 0]}
    assert columns(read(text, ignore=1)) == {"2_b": [1, 0]}


def test_masks_with_no_class_are_one_label(read):
    table = read("ImageId, EncodedPixels\n1.2.7, -1\n1.2.8, 55 2 1019 8\n1.2.8, 7 1\n1.2.9,-1\n")
    assert columns(table) == {"EncodedPixels": [0, 1, 0]}
    assert columns(read("image,mask,hat\na.jpg,1,0\nb.jpg,0,1\n")) == {"mask": [1, 0], "hat": [0, 1]}


KEYS = "ID,Label\nID_0a_any,1\nID_0a_sub_dural,0\nID_1b_any,0\nID_1b_sub_dural,1\n"


def test_a_key_with_no_suffix(read, write, run_json):
    table = read(KEYS)
    assert table.manifest.images.tolist() == ["ID_0a", "ID_1b"]
    assert columns(table) == {"any": [1, 0], "sub_dural": [0, 1]}
    assert "data.separator=none" in warnings(table)
    assert read_image_list(write(KEYS)).images.tolist() == ["ID_0a", "ID_1b"]
    scores = write("image,any,sub_dural\nID_0a.png,0.9,0.1\nID_1b.png,0.2,0.8\n", "scores.csv")
    assert run_json("score", write(KEYS), scores)["map"] == 1


def test_names_that_only_look_like_keys(read, write, pictures):
    whole = {"Label": [1, 0, 0, 1]}
    assert columns(read(KEYS, separator="none")) == whole
    assert columns(read("id,Label\n1_left,1\n1_right,0\n2_left,0\n2_right,1\n")) == whole
    pictures("ID_0a_any.png")
    assert columns(read_label_table(write(KEYS))) == whole


def test_the_vote():
    yes, no = np.array([2, 2, 1, 1, 0, 0]), np.array([0, 1, 1, 2, 2, 0])
    assert vote(yes, no, "unknown").tolist() == [1, -1, -1, -1, 0, -1]
    assert vote(yes, no, "majority").tolist() == [1, 1, -1, 0, 0, -1]
    assert vote(yes, no, "any").tolist() == [1, 1, 1, 1, 0, -1]


@pytest.mark.parametrize(
    "text",
    [
        "image,rad_id,mass,pleural effusion\na1,R1,1,1\na1,R2,1,0\na1,R3,0,0\nb1,R1,1,0\nb1,R2,0,0\n",
        "image,mass,pleural effusion\na1,1,1\na1,1,0\na1,0,0\nb1,1,0\nb1,0,0\n",
        "image,rater,mass,pleural effusion\na1,0,x,x\na1,1,x,\na1,2,,\nb1,0,x,\nb1,1,,\n",
        "image,labeled_by,tags\na1,Al,mass|pleural effusion\na1,Bo,mass\na1,Cy,\nb1,Al,mass\nb1,Bo,\n",
        "image,user,tags\na1,Al,mass|pleural effusion\na1,Bo,mass\na1,Cy,\nb1,Al,mass\nb1,Bo,\n",
        "image,annotator,tags\na1,Al,mass|pleural effusion\na1,Bo,mass\na1,Cy,\nb1,Al,mass\nb1,Bo,\n",
        "image_id,class_name,rad_id,x_min\na1,mass,R1,4\na1,pleural effusion,R1,5\na1,pleural effusion,R1,9\n"
        "a1,mass,R2,4\na1,No finding,R3,\nb1,mass,R1,2\nb1,mass,R1,8\nb1,No finding,R2,\n",
    ],
)
@pytest.mark.parametrize(
    ("disagree", "mass", "effusion"),
    [("unknown", [-1, -1], [-1, 0]), ("majority", [1, -1], [0, 0]), ("any", [1, 1], [1, 0])],
)
def test_several_raters(read, text, disagree, mass, effusion):
    table = read(text, disagree=disagree)
    assert (columns(table)["mass"], columns(table)["pleural effusion"]) == (mass, effusion)
    assert ("data.disagree" in warnings(table)) == (disagree == "unknown")


def test_raters_under_a_heading_that_says_nothing(read):
    text = "image,who,tags\na.jpg,{0},cat|dog\na.jpg,{1},cat\nb.jpg,{0},cat\nb.jpg,{1},dog\n"
    assert "head it rater" in warnings(read(text.format("Al", "Bo")))
    assert not warnings(read(text.format("Al", "Al")))
    assert not warnings(
        read("image,label,kind\na.jpg,cat,pet\na.jpg,fox,wild\nb.jpg,cat,pet\nb.jpg,fox,wild\n")
    )


def test_a_user_who_owns_the_images_is_no_rater(read):
    table = read("image,user,tags\na.jpg,Al,cat\nb.jpg,Al,dog\n")
    assert [column.name for column in table.unused] == ["user"]


def test_a_majority_with_no_raters_says_so(read):
    assert "no votes" in warnings(read("image,label\na.jpg,cat\na.jpg,dog\n", disagree="majority"))


NAMES = {"/m/02": "hot dog", "/m/01": "cat", "/m/03": "unused"}
CODED = "ImageID,LabelName,Confidence\n0a,/m/01,1\n0a,/m/02,0\n0b,/m/01,0\n0b,/m/02,1\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("names.csv", "".join(f"{code},{name}\n" for code, name in NAMES.items())),
        ("names.csv", "DisplayName,LabelName\n" + "".join(f'"{n}",{code}\n' for code, n in NAMES.items())),
        ("names.tsv", "".join(f"{code}\t{name}\ta, b\n" for code, name in NAMES.items())),
        ("names.txt", "".join(f"{code} {name}\n" for code, name in NAMES.items())),
        ("names.json", json.dumps(NAMES, indent=1)),
        ("names.json", json.dumps([{"id": code, "name": name} for code, name in NAMES.items()])),
    ],
)
def test_codes_with_a_file_of_names(read, write, name, text):
    names = str(write(text, name))
    assert columns(read(CODED, labels=names)) == {"cat": [1, 0], "hot dog": [0, 1]}
    assert columns(read(CODED, labels=[names, "cat"])) == columns(read(CODED, labels=names, ignore="/m/02"))
    with pytest.raises(LabelwiseError, match="/m/09"):
        read(f"{CODED}0b,/m/09,1\n", labels=names)


def test_names_with_commas_and_namesakes(read, write):
    names = str(write("<unk>\ntench, Tinca tinca\nbat\nBat\n", "names.txt"))
    labels = read("image,labels\na.jpg,1 2\nb.jpg,3\n", labels=names).manifest.labels
    assert labels == ("tench, Tinca tinca", "bat (2)", "Bat (3)")


@pytest.mark.parametrize(
    "heading",
    ["fold", "kfold", "Fold_0", "cv_fold", "test_fold", "cv", "label_weight", "weight", "sample_weights"],
)
def test_a_fold_or_weight_is_no_label(read, heading):
    assert read(f"image,skin fold,{heading}\na.jpg,1,0\nb.jpg,0,1\n").manifest.labels == ("skin fold",)
    assert read(f"image,label,{heading}\na.jpg,cat,0\na.jpg,dog,1\n").manifest.targets.tolist() == [[1, 1]]


@pytest.mark.parametrize("heading", ["group", "w", "Cluster", "shard_no"])
def test_a_column_that_may_be_a_fold_or_a_label(read, heading):
    assert f"data.ignore={heading}" in warnings(read(f"image,cat,{heading}\na.jpg,1,0\nb.jpg,0,1\n"))
    assert not warnings(read(f"image,v,{heading},z\na.jpg,1,0,1\nb.jpg,0,1,0\n"))


def test_files_with_a_backslash_or_a_leading_space_in_their_own_names(write, pictures):
    names = [" a.png", "sub\\b.png", "sub/ c.png"]
    pictures(*names)
    path = write("image,labels\n" + "".join(f"{name},cat\n" for name in names))
    assert read_label_table(path).manifest.images.tolist() == names


@pytest.mark.parametrize(
    ("text", "stray"),
    [
        ("LEARN,a.jpg,cat,dog\nLEARN,b.jpg,cat\nTUNE,c.jpg,dog\n", "column_1"),
        ("TRAIN,a.jpg,cat,dog,seen\nTRAIN,b.jpg,cat,,seen\nTEST,c.jpg,dog,,seen\n", "column_5"),
    ],
)
def test_a_stray_column_in_a_list_with_no_header(read, text, stray):
    assert f"data.ignore={stray}" in warnings(read(text))
    table = read(text, ignore=stray)
    assert (columns(table), warnings(table)) == ({"cat": [1, 1, 0], "dog": [1, 0, 1]}, "")


def test_a_semicolon_in_a_name_after_a_split_word(read):
    table = read("TRAIN,a.jpg,cat,dog\nTRAIN,b.jpg,fox; red\nTEST,c.jpg,dog,cat\nTEST,d.jpg,cat\n")
    assert table.manifest.labels == ("cat", "dog", "fox; red")


def test_masks_whose_class_has_an_unusual_heading(read):
    text = "image,organ,rle\na.jpg,lung,4 2\nb.jpg,spleen,7 3\n"
    assert "data.labels=COLUMN" in warnings(read(text))
    assert columns(read(text, labels="organ")) == {"lung": [1, 0], "spleen": [0, 1]}


def test_ignoring_a_label_that_is_also_a_column(read):
    text = "image,cat,dog,tags\na.jpg,1,1,cat|dog\nb.jpg,0,1,dog\n"
    assert columns(read(text, labels="tags", ignore="dog")) == {"cat": [1, 0]}


def test_parquet_with_an_index_and_with_objects(tmp_path):
    frame = pd.DataFrame({"image": ["a.jpg", "b.jpg"]}, index=np.array([1, 0]))
    frame.assign(cat=[0, 1]).to_parquet(tmp_path / "shuffled", index=True)
    assert columns(read_label_table(tmp_path / "shuffled")) == {"cat": [0, 1]}
    frame.assign(labels=[[], [{"id": 7, "name": "cat"}]]).to_parquet(tmp_path / "objects")
    assert columns(read_label_table(tmp_path / "objects")) == {"cat": [0, 1]}


def test_a_remark_after_each_list_of_names(read):
    text = "".join(f"TRAIN,{row}.jpg,{('cat', 'cat,dog', 'dog')[row % 3]},seen\n" for row in range(12))
    assert "data.ignore=seen" in warnings(read(text))
    table = read(text, ignore="seen")
    assert (table.manifest.labels, warnings(table)) == (("cat", "dog"), "")


def test_an_id_among_each_list_of_names(read):
    text = "".join(f"TRAIN,{row}.jpg,{('cat', 'cat,dog', 'dog')[row % 3]},n{row}\n" for row in range(12))
    assert "12 labels are in one row each" in warnings(read(text))
