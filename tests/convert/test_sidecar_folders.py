"""Folders with a file of labels for each picture, FiftyOne's exports, and CVAT's attributes."""

import json
import os
from pathlib import Path

import pytest
from commands import refusal
from labelled import pictures, read, write

from labelwise.data.label_files.reading import is_export, read_label_file

TRUTH = {"a": ["crack", "loose bolt"], "b": ["loose bolt"], "c": ["żółw", "crack", "2019"], "d": []}
EXPECTED = {f"{name}.png": set(labels) for name, labels in TRUTH.items()}
LABELS = ["crack", "loose bolt", "żółw", "2019"]


def flags(labels):
    return json.dumps({"flags": {label: label in labels for label in LABELS}, "shapes": []})


def shapes(labels):
    drawn = [{"label": label, "flags": {"occluded": True}} for label in (*labels, *labels, "__ignore__")]
    return json.dumps({"version": "5", "flags": None, "shapes": drawn}, ensure_ascii=False)


def voc(labels):
    objects = "".join(
        f"<object><name>{label}</name><part><name>hand</name></part></object>" for label in labels
    )
    return f'<?xml version="1.0" encoding="utf-8"?><annotation>{objects}</annotation>'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("{}.txt", ", ".join),
        ("{}.TXT", lambda labels: "\ufeff" + ",".join(reversed(labels)) + "\r\n"),
        ("{}.png.txt", "\r\n".join),
        ("{}.caption", lambda labels: ", ".join(labels).replace(",", " |||", 1)),
        ("{}.txt", lambda labels: "; ".join(labels).encode("utf-16")),
        ("labels/{}.txt", ", ".join),
        ("{}.json", flags),
        ("{}.json", shapes),
        ("out/{}.json", shapes),
        ("{}.xml", voc),
    ],
)
def test_each_pictures_own_file_is_read(name, text):
    pictures(*EXPECTED)
    write({name.format(stem): text(labels) for stem, labels in TRUTH.items()} | {"README.txt": "Of bridges."})
    assert read(".") == EXPECTED
    assert not any(read(".", -1).values())
    assert is_export(Path())


@pytest.mark.parametrize(
    "texts",
    [
        {
            "1girl long_hair": {"1girl", "long_hair"},
            "long_hair solo": {"long_hair", "solo"},
            "solo": {"solo"},
        },
        {r"1girl, :|, saber \(fate\)": {"1girl", ":|", "saber (fate)"}, "1girl, ;)": {"1girl", ";)"}},
    ],
)
def test_a_boorus_tags_are_split_where_it_splits_them(texts):
    pictures(*(f"10_set/{row}.png" for row in range(len(texts))))
    write({f"10_set/{row}.txt": text for row, text in enumerate(texts)})
    assert list(read(".").values()) == list(texts.values())


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "A photo of a dog that runs along the beach at dusk.", "no pictures with keywords"),
        ("a.txt", "car 0.5 0.5 0.2 0.1", "is not a class number"),
        ("a.json", '{"title": "a.png", "photoTakenTime": {}}', "no pictures with keywords"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY e "x">]>' + voc(["&e;"]), "no pictures with keywords"),
    ],
)
def test_other_files_are_not_taken_for_tags(name, text, message, capsys):
    pictures("a.png")
    write({name: text})
    assert message in refusal(capsys, "check", ".")


def test_a_damaged_file_is_named_and_many_missing_ones_are_asked_about(capsys):
    pictures(*EXPECTED)
    write({f"{stem}.json": flags(labels) for stem, labels in TRUTH.items()} | {"b.json": flags([])[:-9]})
    assert read(".", -1)["b.png"] == set(LABELS)
    assert "b.json" in read_label_file(".").remarks.warnings[0]
    pictures(*(f"later/{row}.png" for row in range(9)))
    assert "data.blank=unknown" in refusal(capsys, "check", ".")
    assert read(".", -1, blank="unknown")["later/0.png"] == set(LABELS)


def test_of_two_formats_one_is_read_and_the_other_is_named():
    pictures(*(f"{split}/{name}" for split in ("train", "val") for name in EXPECTED))
    write({f"{split}/{stem}.txt": ", ".join(TRUTH[stem]) for split in ("train", "val") for stem in TRUTH})
    write({"train/a.json": shapes(["moss"])})
    file = read_label_file(".")
    assert sorted(file.manifest.labels) == sorted(LABELS)
    assert file.splits.tolist() == ["train"] * 4 + ["val"] * 4
    assert "data.labels=json" in file.remarks.warnings[0]
    assert read_label_file(".", labels="json").manifest.labels == ("moss",)


def test_a_folder_is_listed_as_often_however_many_pictures_it_has(monkeypatch):
    listings, counts = [], []
    for real in (os.listdir, os.scandir):
        monkeypatch.setattr(os, real.__name__, lambda *path, real=real: listings.append(0) or real(*path))
    for size in (5, 50):
        write({f"{size}/{row}.{end}": "a, b" for row in range(size) for end in ("jpg", "txt")})
        listings.clear()
        assert len(read(str(size))) == size
        counts.append(len(listings))
    assert counts[0] == counts[1] > 0


def numbers(labels):
    return list(map(LABELS.index, labels))


@pytest.mark.parametrize(
    "dataset",
    [
        {"classes": LABELS, "labels": {stem: numbers(labels) for stem, labels in TRUTH.items()}},
        {"classes": None, "labels": TRUTH},
        {
            "labels": {
                stem: [{"label": k, "bounding_box": [0] * 4} for k in numbers(TRUTH[stem])] for stem in TRUTH
            },
            "classes": LABELS,
        },
        {
            "samples": [
                {
                    "filepath": f"data/{stem}.png",
                    "tags": ["train"],
                    "truth": {"_cls": "Classifications", "classifications": [{"label": it} for it in labels]},
                    "predictions": {"_cls": "Classification", "label": "moss", "confidence": 0.7},
                }
                for stem, labels in TRUTH.items()
            ]
        },
    ],
)
def test_fiftyones_exports_are_read(dataset):
    pictures(*(f"data/{name}" for name in EXPECTED))
    write({"labels.json": json.dumps(dataset, indent=1), "metadata.json": '{"name": "set", "classes": {}}'})
    assert read(".") == read("labels.json") == {f"data/{name}": labels for name, labels in EXPECTED.items()}


def test_fiftyones_gaps_predictions_and_faults(capsys):
    pictures("data/a.png", "data/b.png", "data/c.png")
    labels = {"a": 1.0, "b": None, "c": {"label": 0, "confidence": 0.6}}
    write({"labels.json": json.dumps({"classes": ["cat", "dog"], "labels": labels})})
    for source in (".", "labels.json"):
        manifest = read_label_file(source).manifest
        assert manifest.targets.tolist() == [[0, 1], [-1, -1], [1, 0]]
        assert manifest.measurable().tolist() == [True, True, False]
    write({"labels.json": json.dumps({"classes": ["cat"], "labels": labels})})
    assert "class 1.0 is not among" in refusal(capsys, "check", ".")


def test_cvats_checkboxes_and_choices_are_labels():
    def attributes(**values):
        return "".join(f'<attribute name="{name}">{value}</attribute>' for name, value in values.items())

    def label(name, **kinds):
        each = (
            f"<attribute><name>{it}</name><input_type>{kind}</input_type></attribute>"
            for it, kind in kinds.items()
        )
        return f"<label><name>{name}</name><attributes>{''.join(each)}</attributes></label>"

    meta = label("survey", crack="checkbox", moss="checkbox", weather="select", wet="radio", note="text")
    meta += label("bolt", loose="checkbox", occluded="checkbox", size="select")
    first = attributes(crack="true", moss="false", weather="fog", wet="no", note="true")
    images = {
        "a": f'<tag label="survey">{first}</tag>',
        "b": f'<tag label="survey">{attributes(crack="False", weather="__undefined__", wet="yes")}</tag>'
        f'<box label="bolt">{attributes(loose="true", occluded="true", size="M8")}</box>',
        "c": f'<tag label="survey">{attributes(crack="false")}</tag>',
    }
    body = "".join(f'<image name="{name}.png">{inner}</image>' for name, inner in images.items())
    write({"a.xml": f"<annotations><meta><task><labels>{meta}</labels></task></meta>{body}</annotations>"})
    expected = {"a.png": {"crack", "weather: fog"}, "b.png": {"wet", "bolt", "loose"}, "c.png": set()}
    assert read("a.xml") == expected
    assert read("a.xml", 0)["c.png"] == {"crack", "moss", "weather: fog", "wet", "bolt", "loose"}


@pytest.mark.parametrize("text", ["{}\t{}\n", "{}，{}", "{}、{}", "{}, {}.\n"])
def test_tags_are_parted_by_other_marks_too(text):
    tags = {"a": ("crack", "loose bolt"), "b": ("苔", "crack"), "c": ("the old mill", "moss")}
    pictures(*(f"{stem}.png" for stem in tags))
    write({f"{stem}.txt": text.format(*pair) for stem, pair in tags.items()})
    assert list(read(".").values()) == list(map(set, tags.values()))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{}:0.93, wall:0.4", "scores"),
        ("{}\t0.93\nwall\t0.41", "scores"),
        ("{} 12 20 51 60", "boxes"),
        ("gsd:2\n1 2 9 2 9 8 1 8 {} 0", "boxes"),
        ("a wall with {}, seen from below, by day", "caption"),
    ],
)
def test_scores_boxes_and_captions_are_not_tags(text, cause, capsys):
    pictures("a.png", "b.png")
    write({"a.txt": text.format("moss"), "b.txt": text.format("rust")})
    assert cause in refusal(capsys, "check", ".")


BOX = {"image_id": 0, "category_id": 1}
IMAGES = [{"id": row, "file_name": f"{stem}.png"} for row, stem in enumerate("ab")]


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": {"shapes": [{"label": "moss", "score": 0.6}]}, "b.json": {"shapes": []}},
        {"a.xml": voc(["moss"]).replace("<part>", "<score>0.6</score><part>"), "b.xml": voc([])},
        {"a.txt": "0 0.5 0.5 0.2 0.2 0.87", "b.txt": "", "classes.txt": "moss"},
        {
            "set.json": {
                "images": IMAGES,
                "categories": [{"id": 1, "name": "moss"}],
                "annotations": [BOX | {"score": 0.6}],
            }
        },
        {
            "set.xml": '<annotations><image name="a.png"><tag label="moss" source="auto"/></image>'
            '<image name="b.png"/></annotations>'
        },
        {
            "samples.json": {
                "samples": [
                    {"filepath": "a.png", "preds": {"label": "moss"}},
                    {"filepath": "b.png", "preds": {"detections": []}},
                ]
            }
        },
    ],
)
def test_what_a_model_put_into_an_export_only_trains(files):
    pictures("a.png", "b.png")
    write({name: text if isinstance(text, str) else json.dumps(text) for name, text in files.items()})
    source = next(iter(files)) if len(files) == 1 else "."
    assert read(source) == {"a.png": {"moss"}, "b.png": set()}
    assert not read_label_file(source).manifest.measurable().any()
    assert read_label_file(source, ignore="by_model").manifest.measurable().all()


def test_fiftyones_fields_are_a_models_by_their_name_or_by_most_labels():
    pictures(*(f"{row}.png" for row in range(3)))
    others = {
        "site": {"label": "quay"},
        "predictions": {"label": "fox"},
        "net": {"label": "owl", "confidence": 0.5},
    }
    samples = [
        {"filepath": f"{row}.png", "truth": {"label": "moss", "confidence": confidence}} | others
        for row, confidence in enumerate([None, 0.9, None])
    ]
    write({"samples.json": json.dumps({"samples": samples})})
    file = read_label_file(".")
    assert (file.manifest.labels, file.manifest.measurable().tolist()) == (
        ("moss", "quay"),
        [True, False, True],
    )
    assert any("predictions, net" in warning for warning in file.remarks.warnings)
