"""The readers of VOC, COCO and NUS-WIDE."""

import csv
import json
import shutil

import layouts
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

from labelwise.data import nuswide, voc
from labelwise.data.coco import read_coco
from labelwise.data.images import image_problems
from labelwise.data.manifest import PRESENT, UNKNOWN
from labelwise.data.nuswide import read_nuswide
from labelwise.data.prepare import prepare
from labelwise.data.voc import read_voc
from labelwise.errors import LabelwiseError


def labels_of(manifest, row):
    return {manifest.labels[column] for column in np.flatnonzero(manifest.targets[row] == PRESENT)}


@pytest.mark.parametrize(
    ("read", "parts"),
    [
        (read_voc, ["data.download=true", voc.HOME, "JPEGImages/ID.jpg"]),
        (read_coco, ["data.download=true", "cocodataset.org", "instances_train2014.json"]),
        (read_nuswide, ["cannot be fetched automatically", nuswide.HOME, "TrainImagelist.txt"]),
    ],
)
def test_absent_data_get_a_source_and_a_layout(tmp_path, read, parts):
    with pytest.raises(LabelwiseError) as raised:
        read(tmp_path / "nowhere")
    assert all(part in str(raised.value) for part in ["nowhere", "data.root=DIR", *parts])


@pytest.mark.parametrize("root", [".", "VOCdevkit", "VOCdevkit/VOC2012"])
def test_voc_is_found_from_three_roots(tmp_path, root):
    layouts.voc(tmp_path / "VOCdevkit", images=23)
    splits = read_voc(tmp_path / root)
    np.testing.assert_array_equal(splits.val.targets, layouts.expected_targets(23, 20))
    assert not image_problems(splits.val)


def test_voc_has_test_labels_in_2007_only(tmp_path):
    layouts.voc(layouts.voc(tmp_path, year=2007), year=2012)
    layouts.write(tmp_path / "VOC2012/Annotations/test_000000.xml", layouts.voc_xml("<name>person</name>"))
    np.testing.assert_array_equal(read_voc(tmp_path, 2007).test.targets, layouts.expected_targets(6, 20))
    np.testing.assert_array_equal(read_voc(tmp_path, 2012).test.targets, np.full((6, 20), UNKNOWN))
    (tmp_path / "VOC2012/ImageSets/Main/test.txt").unlink()
    assert read_voc(tmp_path).test is None


@pytest.mark.parametrize("root", [".", "VOC2007"])
def test_voc_2007_is_never_passed_off_as_2012(tmp_path, root):
    with pytest.raises(LabelwiseError, match=r"data\.year=2007 reads it"):
        read_voc(layouts.voc(tmp_path, year=2007) / root)


def test_voc_parts_are_not_objects_and_difficult_may_be_lacking(tmp_path):
    objects = [
        "<part><name>head</name><difficult>1</difficult></part><name>person</name>",
        "<name>cat</name><difficult>1</difficult>",
        "<name>dog</name><difficult>0</difficult>",
        "<name>dog</name><difficult>1</difficult>",
    ]
    layouts.write(layouts.voc(tmp_path) / "VOC2012/Annotations/train_000000.xml", layouts.voc_xml(*objects))
    assert labels_of(read_voc(tmp_path).train, 0) == {"person", "dog"}
    assert labels_of(read_voc(tmp_path, difficult="present").train, 0) == {"person", "dog", "cat"}


def test_voc_labels_are_cached_until_a_file_changes(tmp_path, monkeypatch):
    first = read_voc(layouts.voc(tmp_path))
    with monkeypatch.context() as patch:
        patch.delattr(voc, "ElementTree")
        np.testing.assert_array_equal(read_voc(tmp_path).train.targets, first.train.targets)
    layouts.write(tmp_path / "VOC2012/Annotations/train_000001.xml", layouts.voc_xml("<name>sofa</name>"))
    assert labels_of(read_voc(tmp_path).train, 1) == {"sofa"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<annotation><obj", "unclosed token"),
        (layouts.voc_xml("<name>motorbikes</name>"), "Did you mean motorbike"),
        (None, "No such file"),
    ],
)
def test_a_bad_voc_annotation_is_named(tmp_path, content, cause):
    path = layouts.voc(tmp_path) / "VOC2012/Annotations/val_000002.xml"
    path.unlink() if content is None else path.write_text(content)
    with pytest.raises(LabelwiseError, match=rf"val_000002\.xml.*{cause}"):
        read_voc(tmp_path)


def test_coco_ids_with_gaps_become_columns(tmp_path, capsys):
    splits = read_coco(layouts.coco(tmp_path))
    assert splits.train.labels == splits.test.labels == ("person", "car", "stop sign", "toothbrush")
    np.testing.assert_array_equal(splits.train.targets, layouts.expected_targets(6, 4))
    np.testing.assert_array_equal(splits.test.targets, np.full((6, 4), UNKNOWN))
    assert splits.val.images[2] == "val2014/COCO_val2014_000000000002.jpg"
    assert capsys.readouterr().out == ""


OUTLINES = [
    [],
    [[1.5, 2e-3, 3], [4, 5, 6]],
    {"counts": [1, 2], "size": [3, 4]},
    {"counts": "a]}[\\", "size": [3, 4]},
    None,
]


@given(
    objects=st.lists(
        st.tuples(st.integers(1, 5), st.sampled_from([1, 13, 90]), st.sampled_from(OUTLINES), st.booleans())
    ),
    indent=st.sampled_from([None, 1]),
    name=st.sampled_from(["a.jpg", '"segmentation": [1].jpg', "é.jpg"]),
)
def test_coco_agrees_with_pycocotools_reading_the_whole_file(tmp_path_factory, objects, indent, name):
    root = tmp_path_factory.mktemp("coco")
    annotations = [
        dict(
            sorted(
                {
                    "segmentation": outline,
                    "id": number,
                    "image_id": image,
                    "category_id": category,
                    "bbox": [1, 2],
                }.items(),
                reverse=outline_first,
            )
        )
        for number, (image, category, outline, outline_first) in enumerate(objects)
    ]
    images = [{"id": number, "file_name": f"{number}{name}"} for number in range(1, 7)]
    categories = [{"id": number, "name": label} for number, label in layouts.COCO_CATEGORIES.items()]
    content = json.dumps(
        {"annotations": annotations, "images": images, "categories": categories}, indent=indent
    )
    for split in ("train2017", "val2017"):
        (root / split).mkdir()
        official = COCO(layouts.write(root / f"annotations/instances_{split}.json", content))
    val = read_coco(root).val
    assert val.images.tolist() == [f"val2017/{image['file_name']}" for image in images]
    for row, image in enumerate(images):
        found = official.loadAnns(official.getAnnIds(imgIds=image["id"]))
        assert labels_of(val, row) == {official.cats[entry["category_id"]]["name"] for entry in found}


def test_coco_prefers_2014_and_says_when_it_reads_2017(tmp_path):
    layouts.coco(tmp_path, year=2017, test=False)
    assert "COCO 2017" in read_coco(tmp_path).notes[0]
    assert read_coco(tmp_path).test is None
    with pytest.raises(LabelwiseError, match=r"data\.year=2017 reads it"):
        read_coco(tmp_path, 2014)
    layouts.coco(tmp_path, year=2014)
    assert read_coco(tmp_path).train.images[0].startswith("train2014/")
    assert read_coco(tmp_path, 2017).train.images[0].startswith("train2017/")


def test_coco_images_may_lie_under_images_and_the_test_list_may_be_lacking(tmp_path):
    root = layouts.coco(tmp_path / "coco")
    (root / "annotations/image_info_test2014.json").unlink()
    for split in ("train2014", "val2014", "test2014"):
        shutil.move(root / split, root / "images" / split)
    assert [len(split) for split in prepare(read_coco(tmp_path), 1.0, "error", 0).named().values()] == [6] * 3


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("}]}", "", "is damaged"),
        ('"categories"', '"classes"', "lists no categories"),
        ('"category_id": 13', '"category_id": 12', "the category id 12"),
        ('"image_id": 9,', '"image_id": 8,', "the image id 8"),
        ('"file_name"', '"file"', "lacks 'file_name'"),
        ('"car"', '"person"', "several categories are named person"),
        ('"car"', '"auto"', r"differ in their categories \(auto, car\)"),
    ],
)
def test_a_bad_coco_file_is_refused(tmp_path, old, new, cause):
    path = layouts.coco(tmp_path) / "annotations/instances_val2014.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(LabelwiseError, match=cause):
        read_coco(tmp_path)


def test_nuswide_drops_unlabelled_images_and_halves_the_test_list(tmp_path):
    splits = read_nuswide(layouts.nuswide(tmp_path, images=7))
    assert splits.train.labels == layouts.NUSWIDE_CONCEPTS
    np.testing.assert_array_equal(splits.train.targets, layouts.expected_targets(7, 4))
    rows = list(range(14))
    np.random.RandomState(999).shuffle(rows)
    for manifest, half in ((splits.val, rows[:7]), (splits.test, rows[7:])):
        assert [int(manifest.path(row).name[:4]) for row in range(7)] == half
        np.testing.assert_array_equal(manifest.targets, layouts.expected_targets(14, 4)[half])
        assert not image_problems(manifest)


def test_missing_nuswide_images_are_counted_and_move_no_image_between_splits(tmp_path):
    whole = read_nuswide(layouts.nuswide(tmp_path))
    whole.val.path(0).unlink()
    with pytest.raises(LabelwiseError, match="1 of the 6 images in the val split"):
        prepare(read_nuswide(tmp_path), 1.0, "error", 0)
    rest = prepare(read_nuswide(tmp_path), 1.0, "skip", 0)
    assert rest.skipped == {"val": 1}
    np.testing.assert_array_equal(rest.test.images, whole.test.images)


def test_the_stray_line_in_nuswides_lake_file_is_unknown(tmp_path):
    path = layouts.nuswide(tmp_path) / "Groundtruth/TrainTestLabels/Labels_lake_Train.txt"
    path.write_text("-1130179\n0\n1\n0\n0\n0\n0\n")
    splits = read_nuswide(tmp_path)
    assert splits.train.targets[:, 2].tolist() == [UNKNOWN, 0, 1, 0, 0, 0]
    assert "neither 0 nor 1" in splits.notes[1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("0\n1\n", "has 2 lines for the 7 images"), ("0\n" + "-1\n" * 6, "neither 0 nor 1, first line 2")],
)
def test_a_bad_nuswide_label_file_is_named(tmp_path, content, cause):
    (layouts.nuswide(tmp_path) / "Groundtruth/TrainTestLabels/Labels_sky_Train.txt").write_text(content)
    with pytest.raises(LabelwiseError, match=rf"Labels_sky_Train\.txt.*{cause}"):
        read_nuswide(tmp_path)


def test_nuswide_copies_with_one_flat_image_folder_are_read(tmp_path):
    layouts.nuswide(tmp_path)
    shutil.move(tmp_path / "Groundtruth/TrainTestLabels", tmp_path)
    shutil.move(tmp_path / "Flickr", tmp_path / "elsewhere")
    with pytest.raises(LabelwiseError, match="but not their images"):
        read_nuswide(tmp_path)
    (tmp_path / "images").mkdir()
    for path in list(tmp_path.glob("elsewhere/*/*")):
        shutil.move(path, tmp_path / "images")
    assert not image_problems(read_nuswide(tmp_path).test)


@pytest.mark.sample
def test_the_coco_sample_matches_its_label_table(sample_data):
    train = read_coco(sample_data / "coco").train
    with (sample_data / "coco/train.csv").open() as file:
        table = {row["image"]: set(filter(None, row["labels"].split("|"))) for row in csv.DictReader(file)}
    assert {image: labels_of(train, row) for row, image in enumerate(train.images)} == table


@pytest.mark.sample
def test_the_voc_sample_matches_torchvisions_reading(sample_data):
    from torchvision.datasets import VOCDetection

    official = VOCDetection(sample_data, image_set="train")
    absent, present = (read_voc(sample_data, difficult=choice).train for choice in ("absent", "present"))
    assert len(official) == len(absent)
    for row, (_, target) in enumerate(official):
        objects = target["annotation"]["object"]
        assert labels_of(present, row) == {thing["name"] for thing in objects}
        assert labels_of(absent, row) == {thing["name"] for thing in objects if thing.get("difficult") != "1"}
