"""Each refusal names the place and the cure."""

import json

import pytest
from exports import written
from exports.written import write

from labelwise.data.exports import early_refusal
from labelwise.data.label_files.reading import read_label_file
from labelwise.data.manifest import Manifest
from labelwise.data.table import unpacking, vocabulary
from labelwise.errors import LabelwiseError

LINE = '{"file_name": "a.jpg", "labels": ["cat"]}\n'
FLAT = "annotation_id,annotator,choice,image,lead_time\n"
IMAGES = [{"id": 1, "file_name": "a.jpg"}, {"id": 1, "file_name": "b.jpg"}]
BOMB = '<!DOCTYPE a [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><annotations>&b;</annotations>'


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.jsonl", LINE + LINE[:20], "line 2, column 15: this is not valid JSON"),
        ("m.jsonl", LINE + '\n{"labels": []}', "line 3 has no image name"),
        ("m.jsonl", LINE + '{"file_name": "b.jpg", "labels": [0.7]}', r"line 2: labels is '\[0.7\]'.*soft"),
        ("m.jsonl", LINE + "7", "line 2: this is not an object"),
        (
            "m.jsonl",
            '{"file_name": "a.jpg", "text": "A cat"}',
            r"no labels.*text has the names.*data\.labels=",
        ),
        ("m.json", '{"a": ' + "[" * 100_000, "limits"),
        ("m.jsonl", f"# Pets\n{LINE}", "line 1, column 1: this is not valid JSON"),
        ("p.csv", FLAT, "a header and no rows"),
        ("m.json", "[]", "lists no images"),
        ("m.json", '{"a.jpg": ["cat"]}', "no key of image names"),
        ("p.json", '[{"data": {"image": "a.jpg"}, "annotations": [7]}]', "entry 1: this is not a Label"),
        ("p.csv", FLAT + "1,1,cat,a.jpg,2\n2,1,cat\n", "row 3: it has 3 cells"),
        ("p.csv", FLAT + '1,1,"{""choices"": [""cat",a.jpg,2\n', "row 2: choice is cut short"),
        ("c.json", json.dumps({"images": IMAGES, "categories": []}), "several entries have the image id 1"),
        ("c.json", json.dumps({"images": IMAGES[:1]}), "lists no categories"),
        ("a.xml", '<annotations><track id="0" label="cat"/></annotations>', "video.*CVAT for images"),
        ("a.xml", "<annotations><image></annotations>", "damaged XML.*line 1"),
        ("a.xml", BOMB, "entities"),
        ("a.xml", "<annotation><object/></annotation>", "not CVAT's"),
        ("data.yaml", "names: [cat\n", "not valid YAML"),
        ("data.yaml", "names:\n" + "- " * 100_000, "limit"),
        ("data.yaml", f"a: &a x\nnc: [{'*a,' * 21}]\nnames: [cat]", "line 2: past the limit"),
        ("data.yaml", f"names: [{'a,' * 100_000}]", "line 1: past the limit"),
        ("c.json", json.dumps({"images": IMAGES[:1], "categories": [{"id": 1, "name": None}]}), "no name"),
        ("data.yaml", "names: [[cat]]", "names is not a list"),
        ("data.yaml", "nc: 3\nnames: [cat]", "not its nc"),
        ("data.yaml", "train: far/train\nnames: [cat]", r"not where it says.*data\.root"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file(tmp_path, name, content, message):
    with pytest.raises(LabelwiseError, match=f"{name}.*{message}"):
        read_label_file(write(tmp_path / name, content)).require_labels()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2 0.5 0.5 0.1 0.1", "class 2 is not among the 2"),
        ("cat 0.5 0.5 0.1 0.1", "not a class number"),
        ("1 20 30 40 0", "from 0 to 1"),
        ("0 1", "not a class number and coordinates"),
    ],
)
def test_a_bad_yolo_line(tmp_path, line, message):
    written.yolo(tmp_path, Manifest.of("/", ["a.jpg"], ["cat", "dog"]))
    write(tmp_path / "labels/a.txt", f"\n{line}")
    with pytest.raises(LabelwiseError, match=rf"a\.txt, line 2: .*{message}"):
        read_label_file(tmp_path)


def test_a_folder_with_no_export_or_with_two(tmp_path):
    with pytest.raises(LabelwiseError, match=r"is a folder.*Name the label table"):
        read_label_file(tmp_path)
    for name in ("monday.json", "tuesday.json"):
        written.coco(tmp_path, Manifest.of("/", ["a.jpg"], ["cat"]), name)
    with pytest.raises(LabelwiseError, match=r"monday\.json, tuesday\.json\. Name the one"):
        read_label_file(tmp_path)
    with pytest.raises(LabelwiseError, match="Did you mean cat"):
        read_label_file(tmp_path / "monday.json", ignore="catt")


@pytest.mark.parametrize(
    "write", [written.label_studio_json, written.cvat, written.metadata_lists, written.coco, written.yolo]
)
@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_LABELS", "MAX_TARGETS"])
def test_the_limits(tmp_path, monkeypatch, write, limit):
    path = write(tmp_path, Manifest.of("/", ["a.jpg"], ["cat", "dog"], [[1, 1]]))
    monkeypatch.setattr(unpacking if limit == "MAX_BYTES" else vocabulary, limit, 1)
    with pytest.raises(LabelwiseError, match="limit"):
        read_label_file(path)


@pytest.mark.parametrize(
    ("name", "start", "entry"),
    [
        ("m.jsonl", "", '{{"file_name": "{0}.jpg", "labels": ["n{0}"]}}\n'),
        ("p.json", "[", '{{"id": {0}, "annotator": 1, "image": "{0}.jpg", "choice": "n{0}"}},'),
        ("p.csv", FLAT, "{0},1,n{0},{0}.jpg,2\n"),
        ("a.xml", "<annotations>", '<image name="{0}.jpg"><tag label="n{0}"/></image>'),
        ("c.json", '{"categories": [{}, {}, {}, {}], "images": [', '{{"id": {0}}},'),
    ],
)
def test_too_many_labels_are_refused_before_the_end_is_reached(tmp_path, monkeypatch, name, start, entry):
    monkeypatch.setattr(vocabulary, "MAX_LABELS", 3)
    monkeypatch.setattr(early_refusal, "_FIRST_RECORDS", 5)
    damaged = start + "".join(map(entry.format, range(9))) + "<<,{"
    with pytest.raises(LabelwiseError, match="labels or more"):
        read_label_file(write(tmp_path / name, damaged))


def test_an_option_may_name_what_comes_after_the_first_records(tmp_path, monkeypatch):
    monkeypatch.setattr(early_refusal, "_FIRST_RECORDS", 2)
    path = write(tmp_path / "m.jsonl", LINE * 2 + '{"file_name": "b.jpg", "labels": ["dog"]}')
    assert read_label_file(path, ignore="dog", find_images=False).manifest.labels == ("cat",)
