"""The ways in which CVAT, COCO, YOLO and image folders lie on disk."""

import re
import shutil

import pytest
from exports import written
from exports.written import said, write, write_lines

from labelwise.data.label_files.reading import read_label_file
from labelwise.data.label_files.splits import read_table_splits
from labelwise.data.manifest import Manifest
from labelwise.data.table.label_table import read_label_table

BOX = "0.5 0.5 0.2 0.2"


def by_split(path, **options):
    return {name: said(each) for name, each in read_table_splits(path, **options).named().items()}


def pets(*rows):
    return Manifest.of("/", [f"{n}.jpg" for n in range(len(rows))], ["cat", "dog"], rows)


def test_a_cvat_project(tmp_path, files):
    files("images/Train/1.png", "images/Validation/1.png")
    content = """<?xml version="1.0" encoding="windows-1250"?>
    <annotations><meta><project><name>yard</name><labels>
      <label><name>żółw</name><attributes><attribute><name>size</name></attribute></attributes></label>
      <label><name>body</name></label><label><name>nose</name><parent>body</parent></label>
    </labels></project></meta>
    <image id="0" name="1.png" subset="Train"><skeleton label="body"><points label="nose"/></skeleton></image>
    <image id="1" name="1.png" subset="Validation">
      <ellipse label="żółw"/><box label="body" outside="1"/></image>
    </annotations>"""
    (tmp_path / "annotations.xml").write_bytes(content.encode("cp1250"))
    assert read_label_file(tmp_path).manifest.labels == ("żółw", "body")
    assert by_split(tmp_path) == {
        "train": {"images/Train/1.png": {"body"}},
        "val": {"images/Validation/1.png": {"żółw"}},
    }


def test_roboflows_coco(tmp_path, files):
    for split, category in (("train", 1), ("valid", "2"), ("test", 2.0)):
        files(f"{split}/a.jpg")
        categories = [{"id": 0, "name": "cat", "supercategory": "none"}]
        categories += [
            {"id": k, "name": name, "supercategory": "cat"} for k, name in ((1, "cat"), (2, "dog"))
        ]
        objects = [{"image_id": "0", "category_id": category, "segmentation": [[1, 2]]}]
        dataset = {
            "categories": categories,
            "images": [{"id": 0, "file_name": "a.jpg"}],
            "annotations": objects,
        }
        write(tmp_path / split / "_annotations.coco.json", dataset)
    assert by_split(tmp_path) == {
        "train": {"train/a.jpg": {"cat"}},
        "val": {"valid/a.jpg": {"dog"}},
        "test": {"test/a.jpg": {"dog"}},
    }
    assert not read_label_file(tmp_path).remarks.warnings
    assert by_split(tmp_path / "train", val=tmp_path / "test")["val"] == {"a.jpg": {"dog"}}


def test_cocos_own_layout_with_one_name_in_two_splits(tmp_path, files, read):
    files("images/train2017/0.jpg", "images/val2017/0.jpg")
    written.coco(tmp_path, pets([1, 0]), "annotations/instances_train2017.json")
    val = written.coco(tmp_path, pets([0, 1]), "annotations/instances_val2017.json")
    write(tmp_path / "annotations/captions_val2017.json", {"images": [], "annotations": []})
    assert read(val) == by_split(tmp_path)["val"] == {"images/val2017/0.jpg": {"dog"}}


def test_lvis_knows_only_the_absences_that_it_lists(tmp_path, files, read):
    files("val2017/1.jpg")
    dataset = {
        "images": [{"id": 1, "coco_url": "http://example.org/val2017/1.jpg", "neg_category_ids": [2]}],
        "categories": [{"id": k, "name": name} for k, name in enumerate(["cat", "dog", "elk"], 1)],
        "annotations": [{"image_id": 1, "segments_info": [{"category_id": 1}]}],
    }
    assert read(write(tmp_path / "lvis.json", dataset)) == {"val2017/1.jpg": {"cat", "elk?"}}
    del dataset["annotations"]
    assert read(write(tmp_path / "lvis.json", dataset)) == {"val2017/1.jpg": {"cat?", "dog?", "elk?"}}


@pytest.mark.parametrize(
    ("images", "labels", "names", "content"),
    [
        ("images/{}", "labels/{}", "data.yaml", "path: /far/away\ntrain: images/train\nval: images/val\n"),
        (
            "{}/images",
            "{}/labels",
            "data.yaml",
            "train: ../train/images\nval: [../val/images]\ntest: ../test/images\n",
        ),
        ("images/{}", "labels/{}", "pets.yml", "train: train.txt\nval: val.txt\n"),
        ("{}/images", "{}/labels", "data.yaml", "nc: 2\n"),
        ("images/{}", "labels/{}", "labels/classes.txt", None),
        ("obj_{}_data", "obj_{}_data", "obj.names", None),
    ],
)
def test_yolo(tmp_path, files, images, labels, names, content):
    train, val = images.format("train"), images.format("val")
    files(*(f"{train}/{name}.jpg" for name in "abc"), f"{val}/a.png", f"{labels.format('train')}/b.txt")
    write(tmp_path / labels.format("train") / "a.txt", f"0 {BOX}\n1.0 {BOX} {BOX}\n0 {BOX} 0.9\n")
    write(tmp_path / labels.format("val") / "a.txt", f"1 {BOX} 0.1 0.3")
    write(tmp_path / "train.txt", "".join(f"data/{train}/{name}.jpg\n" for name in "abc"))
    write(tmp_path / "val.txt", f"./{val}/a.png\n")
    write(tmp_path / names, f"{content}names: {{1: no, 0: hot dog}}" if content else "hot dog\nno\n")
    assert by_split(tmp_path) == {
        "train": {f"{train}/a.jpg": {"hot dog", "no"}, f"{train}/b.jpg": set(), f"{train}/c.jpg": set()},
        "val": {f"{val}/a.png": {"no"}},
    }
    for part in (val, labels.format("val")):
        assert said(read_label_file(tmp_path / part).manifest) == {"a.png": {"no"}}


def test_yolo_says_what_it_leaves_out_or_cannot_know(tmp_path, files):
    files("images/train/a.jpg", "images/test/b.jpg", "plot.png")
    write(tmp_path / "labels/train/a.txt", f"3 {BOX}")
    write(tmp_path / "labels/train/gone.txt", f"4 {BOX}")
    export = read_label_file(tmp_path)
    assert said(export.manifest) == {"images/train/a.jpg": {"3"}, "images/test/b.jpg": {"3?"}}
    assert all(
        word in " ".join(export.remarks.warnings) for word in ("gone.txt", "No test", "data.labels=FILE")
    )


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"labels": ["cat", "dog"], "text": "Two pets"}, {"labels": [], "text": "None"}),
        ({"tags": "cat|dog"}, {"tags": ""}),
        ({"labels": [0, 1]}, {"labels": []}),
        ({"labels": [1, 1]}, {"labels": [0, 0]}),
        ({"cat": 1, "dog": 1, "width": 1}, {"cat": 0, "dog": 0, "width": 1}),
        ({"cat": True, "dog": True}, {}),
        ({"labels": {"cat": 1, "dog": 1}}, {"labels": {"cat": 0, "dog": 0}}),
        ({"objects": {"id": [8, 9], "categories": [1, 0]}}, {"objects": {"id": [], "categories": []}}),
        ({"objects": [{"category": "cat", "area": 1}, {"category": "dog"}]}, {"objects": []}),
    ],
)
def test_the_labels_of_an_image_folder(tmp_path, read, first, second):
    path = write_lines(
        tmp_path / "metadata.jsonl", [{"file_name": "a.jpg", **first}, {"file_name": "b.jpg", **second}]
    )
    names = write(tmp_path / "names.txt", "cat\ndog\n")
    assert read(path, labels=str(names)) == {"a.jpg": {"cat", "dog"}, "b.jpg": set()}


def test_lines_of_one_name_add_up_and_no_value_is_unknown(tmp_path, read):
    pairs = [("a.jpg", "cat"), ("a.jpg", "dog"), ("b.jpg", None), ("c.jpg", "Cat"), ("d.jpg", "cat")]
    path = write_lines(
        tmp_path / "metadata.jsonl", [{"file_name": image, "label": name} for image, name in pairs]
    )
    assert read(path) == {
        "a.jpg": {"cat", "dog"},
        "b.jpg": {"cat?", "dog?"},
        "c.jpg": {"cat"},
        "d.jpg": {"cat"},
    }
    assert read(path, blank="absent")["b.jpg"] == set()


def test_an_image_folder_with_splits(tmp_path, files):
    files("train/0.jpg", "validation/0.jpg", "test/0.jpg")
    written.metadata_lists(tmp_path / "train", pets([1, 0]))
    write(tmp_path / "validation/metadata.csv", "file_name,labels\n0.jpg,cat|dog\n")
    write_lines(tmp_path / "test/metadata.jsonl", [{"file_name": "0.jpg"}])
    expected = {
        "train": {"train/0.jpg": {"cat"}},
        "val": {"validation/0.jpg": {"cat", "dog"}},
        "test": {"test/0.jpg": {"cat?", "dog?"}},
    }
    assert by_split(tmp_path) == expected
    assert read_label_file(tmp_path, ignore="split").splits is None
    names = {"train": ["cat"], "validation": ["cat", "dog"], "test": None}
    write_lines(
        tmp_path / "metadata.jsonl", [{"file_name": f"{k}/0.jpg", "labels": v} for k, v in names.items()]
    )
    assert by_split(tmp_path) == expected


def test_flat_metadata_is_a_table_and_nested_metadata_is_not(tmp_path, read):
    path = write(tmp_path / "metadata.csv", "file_name,cat,dog\na.jpg,1,0\nb.jpg,,1\n")
    assert read(tmp_path) == read(path) == said(read_label_table(path).manifest)
    write(path, "file_name,objects\na.jpg,\"{'bbox': [[1, 2, 3, 4]], 'category': ['cat']}\"\n")
    assert read(path) == {"a.jpg": {"cat"}}


@pytest.mark.parametrize(
    "export", [written.label_studio_csv, written.cvat, written.metadata_lists, written.coco, written.yolo]
)
def test_the_options_hold_for_every_reader(tmp_path, files, export):
    files(*(f"far/{n}.jpg" for n in range(4)))
    (tmp_path / "export").mkdir()
    path = export(tmp_path / "export", pets([1, 1], [0, 1], [1, 0], [0, 0]))
    shutil.rmtree(tmp_path / "export/images", ignore_errors=True)
    path.write_bytes(re.sub(r"\bcat\b", "kôň", path.read_text()).encode("cp1250"))
    for named in (path, path.parent):
        for options in ({"ignore": "dog"}, {"labels": ["kôň"]}):
            read = read_label_file(named, root=tmp_path / "far", encoding="cp1250", **options).manifest
            assert (read.labels, read.targets.tolist()) == (("kôň",), [[1], [0], [1], [0]])
            assert read.path(3) == tmp_path / "far/3.jpg"
    in_pairs = r"(?<=[01])\.jpg|(?<=[23])\.j"
    splits = read_table_splits(path, root=tmp_path / "far", encoding="cp1250", group=in_pairs)
    assert "form 2 groups (tied by data.group)" in " ".join(splits.notes)


def test_yolo_labels_that_came_without_their_images(tmp_path, files):
    files("far/train/a.jpg", "far/train/empty.jpg", "far/val/a.jpg")
    write(tmp_path / "set/data.yaml", "train: images/train\nval: images/val\nnames: [cat, dog]")
    for kind, split in enumerate(("train", "val")):
        write(tmp_path / f"set/labels/{split}/a.txt", f"{kind} {BOX}")
    assert by_split(tmp_path / "set", root=tmp_path / "far") == {
        "train": {f"{tmp_path}/far/train/a.jpg": {"cat"}, f"{tmp_path}/far/train/empty.jpg": set()},
        "val": {f"{tmp_path}/far/val/a.jpg": {"dog"}},
    }
