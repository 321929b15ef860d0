import base64
import json

import pytest
from exports.written import flat, task, write, write_csv

from labelwise.data.label_files.reading import read_label_file
from labelwise.errors import LabelwiseError


@pytest.mark.parametrize(
    ("address", "file"),
    [
        ("/data/upload/7/0a1b2c3d-a.png", "photos/a.png"),
        ("/data/upload/7/0a1b2c3d-a.png", "media/7/0a1b2c3d-a.png"),
        ("/data/upload/7/0a1b2c3d-old_barn_2.png", "photos/old barn (2).png"),
        ("http://localhost:8080/data/upload/7/0a1b2c3d-%C3%A9.png", "é.png"),
        ("/storage-data/uploaded/?filepath=upload/7/0a1b2c3d-a.png", "a.png"),
        ("/data/local-files/?d=home/me/my%20set/a%2Bb.png", "my set/a+b.png"),
        ("/data/local-files/?d=set%5Ca.png", "set/a.png"),
        ("s3://bucket/set/a.png", "set/a.png"),
        ("gs://bucket/a b.png", "a b.png"),
        ("https://example.org/set/a%20b.png?signature=x%2Fy", "set/a b.png"),
        (f"/tasks/3/resolve/?fileuri={base64.urlsafe_b64encode(b's3://bucket/a.png').decode()}", "a.png"),
        ("deadbeef-a.png", "deadbeef-a.png"),
    ],
)
def test_an_address_leads_to_its_file(tmp_path, files, read, address, file):
    files(file)
    assert read(write_csv(tmp_path / "p.tsv", [flat(address, choice="cat")], "\t")) == {file: {"cat"}}


def test_a_table_that_kept_the_addresses_finds_its_images(tmp_path, files, read):
    files("photos/a.png")
    table = write(tmp_path / "labels.csv", "image,cat,dog\n/data/upload/1/0a1b2c3d-a.png,1,0\n")
    assert read(table) == {"photos/a.png": {"cat"}}


def test_two_uploads_of_one_name_are_not_taken_for_one_picture(tmp_path, files):
    files("a.png")
    tasks = [task(f"/data/upload/1/0000000{n}-a.png", [label]) for n, label in enumerate(["cat", "dog"])]
    export = read_label_file(write(tmp_path / "p.json", tasks))
    assert [export.manifest.path(row).exists() for row in range(2)] == [False, False]
    assert "data.root" in export.remarks.warnings[0]


@pytest.mark.parametrize(
    ("disagree", "three", "two"),
    [
        ("unknown", {"cat", "dog?", "elk?"}, {"dog?"}),
        ("majority", {"cat", "dog"}, {"dog?"}),
        ("any", {"cat", "dog", "elk"}, {"dog"}),
    ],
)
def test_annotations_of_a_task_are_raters(tmp_path, read, disagree, three, two):
    tasks = [task("a.png", ["cat", "dog"], ["cat", "dog", "elk"], ["cat"]), task("b.png", ["dog"], [])]
    rows = [
        flat(each["data"]["image"], tag=annotation["result"][0]["value"])
        for each in tasks
        for annotation in each["annotations"]
    ]
    for path in (write(tmp_path / "p.json", tasks), write_csv(tmp_path / "p.csv", rows)):
        assert read(path, disagree=disagree) == {"a.png": three, "b.png": two}


def test_only_submitted_annotations_count(tmp_path, read):
    skipped = {"result": [], "was_cancelled": True}
    predicted = task("c.png") | {"predictions": task("c.png", ["dog"])["annotations"]}
    tasks = [
        task("a.png", ["cat"], skipped),
        task("b.png", skipped),
        predicted,
        task("d.png", {"result": []}),
    ]
    rows = [flat("a.png", choice="cat"), flat("a.png", was_cancelled=True), flat("b.png", was_cancelled=True)]
    rows += [{"image": "c.png"}, flat("d.png")]
    for path in (write(tmp_path / "p.json", tasks), write_csv(tmp_path / "p.csv", rows)):
        assert read(path) == {"a.png": {"cat"}, "b.png": {"cat?"}, "c.png": {"cat?"}, "d.png": set()}


def test_regions_taxonomies_and_questions(tmp_path, read):
    rows = [
        flat("a.png", box=[{"x": 1, "rectanglelabels": ["dent"]}, {"polygonlabels": ["rust"]}], wet="Yes"),
        flat("b.png", kind=[{"taxonomy": [["Animal", "Cat"], ["Plant", "Other"]]}], wet="No", project=1),
        flat("c.png", kind=[{"taxonomy": [["Animal"]]}]),
        flat("d.png", kind=[{"taxonomy": [["Animal", "Other"]]}], wet="No"),
    ]
    assert read(write_csv(tmp_path / "p.csv", rows)) == {
        "a.png": {"dent", "rust", "wet"},
        "b.png": {"Animal", "Cat", "Plant/Other"},
        "c.png": {"Animal", "wet?"},
        "d.png": {"Animal", "Animal/Other"},
    }


def test_a_lone_choice_looks_like_the_tasks_data(tmp_path, read):
    rows = [{"scan": "a.png", "annotation_id": 1, "weather": "rain", "camera": "left"}]
    path = write(tmp_path / "p.json", rows)
    with pytest.raises(LabelwiseError, match=r"weather, camera.*data\.labels=KEY"):
        read_label_file(path).require_labels()
    assert read(path, labels="weather") == read(path, ignore="camera") == {"a.png": {"rain"}}


def test_two_images_a_task_need_a_choice(tmp_path, read):
    path = write(tmp_path / "p.json", [task("", ["cat"]) | {"data": {"left": "a.png", "right": "b.png"}}])
    with pytest.raises(LabelwiseError, match=r"data\.image=left"):
        read(path)
    assert read(path, image="right") == {"b.png": {"cat"}}


def test_a_key_of_the_task_is_a_group(tmp_path):
    tasks = [task("a.png", ["cat"], patient=7), task("b.png", ["dog"], patient="P8"), task("c.png", [])]
    assert read_label_file(write(tmp_path / "p.json", tasks), group="patient").values_of("patient") == [
        "7",
        "p8",
        "",
    ]


@pytest.mark.parametrize("control", [None, "", 7])
def test_a_result_whose_control_has_no_name(tmp_path, control):
    result = {"from_name": control, "value": {"choices": ["cat"]}}
    tasks = [{"data": {"image": "a.jpg"}, "annotations": [{"result": [result]}]}]
    path = write(tmp_path / "p.json", json.dumps(tasks))
    assert read_label_file(path, find_images=False).manifest.labels == ("cat",)
