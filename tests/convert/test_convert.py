"""Tags as a source, answers over them, the plain table, and what may be measured on."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import refusal
from labelled import pictures, read, where, write, write_tags

from labelwise.cli.main import main
from labelwise.convert import plain_table
from labelwise.data.label_files.reading import read_label_file
from labelwise.data.label_files.splits import read_table_splits
from labelwise.data.manifest import ASKED, BY_MODEL, Manifest

TAGS = {
    "new/a.jpg": {"cat": "yes", "dog": "ask", "fox": "no"},
    "new/b.jpg": {"cat": "ask", "dog": "no", "fox": "yes"},
}
TARGETS = [[1, -1, 0], [-1, 0, 1]]
ODD = ["image", "split", "group", "label", "value", "width", "all", "a|b", "=1+1", "żółw, noir", "7", "a.jpg"]


@pytest.fixture
def tags():
    pictures(*TAGS)
    return write_tags("tags.csv", TAGS)


def converted(*arguments):
    assert main(["convert", *arguments, "--out", "out/final.csv", "--overwrite"]) == 0
    return read_label_file("out/final.csv").manifest


def test_tags_and_answers_make_the_final_table(tags):
    write({"answers.csv": "image,label,value\nnew/a.jpg,dog,1\nnew/b.jpg,fox,0\nnew/b.jpg,cat,?\n"})
    converted("tags.csv", "--answers", "answers.csv")
    assert Path("out/final.csv").read_text().splitlines() == [
        "image,cat,dog,fox,chosen_by_model,decided_by_model",
        "../new/a.jpg,1,1,0,dog,all but dog",
        "../new/b.jpg,?,0,0,fox,all but fox",
    ]


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("t.parquet", lambda rows, name: rows.to_parquet(name)),
        ("t.jsonl", lambda rows, name: rows.to_json(name, orient="records", lines=True)),
        ("t.csv", lambda rows, name: rows.to_csv(name, sep=";", decimal=",", encoding="utf-8-sig")),
        ("t.xlsx", lambda rows, name: rows.to_excel(name, index=False)),
    ],
)
def test_tags_are_a_source_however_they_were_saved(tags, name, save):
    save(tags, name)
    manifest = read_label_file(name).manifest
    assert (manifest.targets.tolist(), manifest.measurable().any()) == (TARGETS, False)


def test_edited_tags_are_still_tags(tags, capsys):
    tags.assign(label=["CAT", *tags.label[1:]]).to_csv("typed.csv")
    assert read_label_file("typed.csv").manifest.targets.shape == (2, 3)
    assert read_label_file("tags.csv", uncertain="absent").manifest.targets.tolist() == [[1, 0, 0], [0, 0, 1]]
    tags[["image", "label", "decision"]].to_csv("cut.csv", index=False)
    assert "probability is missing" in refusal(capsys, "check", "cut.csv")


@pytest.mark.parametrize("probability", ["inf", "-inf", "1.5"])
def test_tags_with_an_impossible_probability_are_refused(tags, probability, capsys):
    write({"tags.csv": Path("tags.csv").read_text().replace("0.5", probability)})
    for verb in ("audit", "convert"):
        assert "probability in row 3 is not between" in refusal(capsys, verb, "tags.csv", "--out", "o.csv")


def test_the_images_of_tags_are_found_from_where_they_were_tagged(tags, capsys):
    Path("results").mkdir()
    Path("tags.csv").rename("results/tags.csv")
    assert read_label_file("results/tags.csv").manifest.path(0) == Path("new/a.jpg").absolute()
    pictures("results/new/a.jpg")
    assert "data.root" in refusal(capsys, "convert", "results/tags.csv", "--xmp")


TASKS = [
    {
        "data": {"image": "/data/local-files/?d=new/a.jpg"},
        "annotations": [{"result": [{"value": {"choices": ["cat", "dog"]}}]}],
    }
]


@pytest.mark.parametrize(
    "files",
    [
        {"given.csv": "Image;Label;Value\na.jpg;Dog;yes\n"},
        {
            "given/1.csv": "image,label,value\nnew/a.jpg,dog,0\n",
            "given/2.csv": "image,label,value\nnew/a.jpg,dog,1\n",
        },
        {"new/given.csv": "image,split,cat,dog\na.jpg,train,?,1\nb.jpg,train,,\n"},
        {"given.json": json.dumps(TASKS)},
        {
            "given.csv": "image,label,probability,predicted,decision,value\n"
            "new/a.jpg,dog,0.5,false,ask,1\nnew/b.jpg,cat,0.5,true,yes,\n"
        },
        {"given.csv": "image,cat,dog,decided_by_model\nnew/a.jpg,0,1,cat\nnew/b.jpg,1,1,all\n"},
    ],
)
def test_answers_come_in_any_shape(tags, files):
    write(files)
    manifest = converted("tags.csv", "--answers", "given" if len(files) > 1 else next(iter(files)))
    assert manifest.targets.tolist() == [[1, 1, 0], TARGETS[1]]
    assert manifest.origins[:, 1].tolist() == [ASKED, BY_MODEL]


def test_answers_about_a_namesake_or_by_a_model_are_refused(tags, capsys):
    pictures("old/a.jpg")
    write(
        {"old/t.csv": "image,label,value\na.jpg,dog,1\n", "gone.csv": "image,label,value\ngone/a.jpg,dog,1\n"}
    )
    converted("tags.csv")
    for name, message in {
        "old/t.csv": "No answer",
        "gone.csv": "No answer",
        "tags.csv": "a model's",
        "out/final.csv": "a model's",
    }.items():
        assert message in refusal(capsys, "convert", "tags.csv", "--answers", name, "--xmp")
    assert "a model's" in refusal(capsys, "check", "old/t.csv", "data.answers=tags.csv")
    assert "a model's" in refusal(capsys, "audit", "tags.csv", "--answers", "out/final.csv")
    assert "never written over" in refusal(capsys, "convert", "tags.csv", "--out", "tags.csv", "--overwrite")
    assert not list(Path().rglob("*.xmp"))


@pytest.mark.parametrize("name", ["t.csv", "saved.xlsx"])
def test_the_table_reads_back_whatever_the_labels_are_called(name):
    random, images = np.random.default_rng(0), [f"-{row}.jpg" for row in range(12)]
    targets, origins = random.integers(-1, 2, (2, 12, len(ODD)), dtype=np.int8) + np.int8([[[0]], [[1]]])
    origins[:3] = np.int8([[0], [1], [2]])
    origins[3] = 2 * (np.array(ODD) == "all")
    groups, splits = np.array([f"patient: {row // 2}" for row in range(12)]), ["train", "val", "test"] * 4
    manifest = replace(Manifest.of(".", images, ODD, targets), origins=origins, groups=groups)
    plain_table.write_plain_table(Path("t.csv"), manifest, splits)
    pd.read_csv("t.csv", dtype=str, keep_default_na=False).to_excel("saved.xlsx", index=False)
    back = converted(name)
    assert back.labels == tuple(ODD)
    assert (back.targets.tolist(), back.origins.tolist()) == (targets.tolist(), origins.tolist())
    again = pd.read_csv("out/final.csv")
    assert (again.group.tolist(), again.split.tolist()) == (groups.tolist(), splits)


def test_a_renamed_column_does_not_become_a_persons():
    write({"t.csv": "image,kitten,dog,fox,decided_by_model\na.jpg,1,0,0,cat\nb.jpg,0,1,1,\n"})
    manifest = read_label_file("t.csv").manifest
    assert (manifest.origins[0, 0], manifest.measurable().tolist()) == (BY_MODEL, [False, True])


def test_too_many_cells_are_listed_or_refused(tags, monkeypatch, capsys):
    monkeypatch.setattr(plain_table, "MAX_CELLS", 5)
    write({"t.csv": "image,cat,hot dog\nnew/a.jpg,1,1\nnew/b.jpg,0,1\n"})
    converted("t.csv")
    assert list(pd.read_csv("out/final.csv")) == ["image", "labels", "keyword_paths"]
    assert list(read("out/final.csv").values()) == [{"cat", "hot dog"}, {"hot dog"}]
    assert "limit" in refusal(capsys, "convert", "tags.csv", "--out", "o.csv")


def test_only_a_persons_images_validate(capsys):
    images = [f"{row}.png" for row in range(60)]
    pictures(*images)
    rows = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (60, 2)), images, ["cat", "dog"])
    rows = rows.assign(decided_by_model=["", "cat", ""] * 20, chosen_by_model=["", "", "all"] * 20)
    rows.to_csv("mixed.csv", index_label="image")
    splits = read_table_splits("mixed.csv")
    assert set() < set(splits.val.images) < set(images[::3])
    assert len(splits.train) + len(splits.val) == 60
    assert where(splits.train, splits.train.origins == BY_MODEL)["1.png"] == {"cat"}

    rows.assign(split=["train"] * 30 + ["val"] * 30).to_csv("split.csv", index_label="image")
    rows[:30].to_csv("first.csv", index_label="image")
    rows[30:].to_csv("second.csv", index_label="image")
    for tables in (["split.csv"], ["first.csv", "second.csv"]):
        assert read_table_splits(*tables).val.images.tolist() == images[30::3]
    rows[1::3].to_csv("tagged.csv", index_label="image")
    assert not len(read_table_splits("tagged.csv").val)
    assert "cannot measure" in refusal(capsys, "check", "first.csv", "data.val=tagged.csv")


def test_convert_imports_no_torch(tags):
    script = "import sys; from labelwise.cli.main import main\n"
    script += "sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    write({"a.csv": "image,label,value\nnew/a.jpg,dog,1\n"})
    arguments = ["convert", "tags.csv", "--answers", "a.csv", "--xmp", "--out", "o.csv"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    assert read("new")["a.jpg"] == {"cat", "dog"}


@pytest.mark.parametrize("heading", ["checked", "Correct?", "is_ok", "human"])
def test_a_persons_no_stays_no_under_another_heading(tags, heading):
    write({"a.csv": f"image,label,{heading}\nnew/a.jpg,dog,yes\nnew/b.jpg,cat,no\n"})
    assert converted("tags.csv", "--answers", "a.csv").targets.tolist() == [[1, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    "table",
    [
        "image,label\nnew/a.jpg,dog\nnew/b.jpg,cat\n",
        "image,label,decision\nnew/a.jpg,dog,yes\nnew/b.jpg,cat,no\n",
        "image,label,wrong\nnew/a.jpg,dog,1\nnew/a.jpg,cat,0\nnew/b.jpg,cat,0\n",
        "image,label,seen,blurred\nnew/a.jpg,dog,1,0\nnew/b.jpg,cat,0,1\n",
        "image,labels,ok\nnew/a.jpg,cat|dog,yes\nnew/b.jpg,cat|fox,no\n",
    ],
)
def test_answers_that_could_mean_something_else_are_refused(tags, table, capsys):
    write({"a.csv": table})
    assert "value" in refusal(capsys, "convert", "tags.csv", "--answers", "a.csv", "--xmp")


def test_answers_that_a_model_asked_for_never_measure():
    pictures("a.jpg", "b.jpg", "c.jpg", "d.jpg")
    write(
        {
            "t.csv": "image,cat,dog\na.jpg,1,0\nb.jpg,?,1\nc.jpg,1,0\nd.jpg,1,0\n",
            "given/1.csv": "image,label,value\na.jpg,cat,0\nb.jpg,cat,1\n",
            "given/2.csv": "image,cat,dog,chosen_by_model\nc.jpg,?,1,dog\n",
            "whole.csv": "image,cat,dog,chosen_by_model\na.jpg,1,0,\nb.jpg,1,1,\nc.jpg,1,0,all\nd.jpg,0,0,\n",
        }
    )
    assert converted("t.csv", "--answers", "given").origins.tolist() == [
        [0, 0],
        [ASKED, 0],
        [0, ASKED],
        [0, 0],
    ]
    assert converted("t.csv", "--answers", "whole.csv").measurable().tolist() == [True, True, False, True]


def test_tags_with_columns_deleted_are_never_a_persons(tags, capsys):
    tags[["image", "label", "predicted"]].to_csv("all.csv", index=False)
    tags[["image", "label", "predicted"]][[True, False, False, True, False, False]].to_csv("few.csv")
    for name, targets in {"all.csv": [[1, 0, 0], [0, 0, 1]], "few.csv": [[1], [0]]}.items():
        manifest = read_label_file(name).manifest
        assert (manifest.targets.tolist(), manifest.measurable().any()) == (targets, False)
    tags[tags.decision != "ask"][["image", "label", "decision"]].to_csv("sure.csv", index=False)
    assert "a model's tags or a person's" in refusal(capsys, "check", "sure.csv")
    write({"truth.csv": "image,label,predicted\nnew/a.jpg,cat,dog\nnew/b.jpg,dog,dog\n"})
    assert read_label_file("truth.csv").manifest.measurable().all()
    write({"truth.csv": "image,label,predicted\nnew/a.jpg,sound,0\nnew/b.jpg,broken,1\n"})
    assert "data.ignore=predicted" in refusal(capsys, "check", "truth.csv")
    assert read("truth.csv", ignore="predicted")["new/a.jpg"] == {"sound"}
