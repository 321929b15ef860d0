"""From an archive's keywords, through a model, to new pictures' keywords, with no table written by hand."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import refusal
from exif_tool import exiftool, fields, needs_exiftool
from labelled import read, where, write
from PIL import Image

import labelwise
from labelwise.cli.main import main
from labelwise.data.label_files.reading import read_label_file
from labelwise.data.manifest import ASKED

pytestmark = needs_exiftool

PATHS = {"red": "Warm|red", "green": "Cool & fresh|green", "blue": "blue"}
QUICK = [
    "experiment=tagger",
    "backbone=tiny",
    "recipe.size=32",
    "recipe.shortest_epoch=64",
    "trainer.accelerator=cpu",
]
PROMISE = ["--precision", "0.99", "--recall", "0.99"]


def painted(folder, count, seed):
    """Each picture's colours."""
    random, truth = np.random.default_rng(seed), {}
    Path(folder).mkdir()
    for row in range(count):
        bands = [(row % 7 + 1) >> band & 1 for band in range(3)]
        pixels = random.integers(0, 50, (32, 32, 3)) + 200 * np.array(bands)
        Image.fromarray(pixels.astype(np.uint8)).save(Path(folder, f"{row}.png"))
        truth[f"{row}.png"] = {label for label, band in zip(PATHS, bands, strict=True) if band}
    return truth


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    home = tmp_path_factory.mktemp("archive")
    truth = list(painted(home / "old", 42, 0).items())
    exiftool(
        *(
            [
                *(f"-HierarchicalSubject={PATHS[it]}" for it in truth[kind][1]),
                *(home / "old" / it for it, _ in truth[kind::7]),
            ]
            for kind in range(7)
        )
    )
    labelwise.train(*QUICK, f"data.train={home / 'old'}", f"hydra.run.dir={home / 'run'}")
    return str(home / "run")


def test_keywords_go_from_the_archive_to_new_pictures_with_their_paths(run):
    truth = painted("new", 7, 1)
    assert main(["predict", run, "new", "--out", "tags.csv"]) == 0
    assert main(["convert", "tags.csv", "--xmp"]) == 0
    found = {name: set(each["HierarchicalSubject"]) for name, each in fields("-ext", "xmp", "new").items()}
    assert found == {f"{name}.xmp": {PATHS[label] for label in labels} for name, labels in truth.items()}


@pytest.mark.parametrize(
    "options",
    [
        ["t.csv", *PROMISE],
        ["t.parquet", *PROMISE, "--shard-size", "3"],
        ["t.jsonl"],
        ["t.json", *PROMISE],
        ["t.json"],
    ],
)
def test_what_was_answered_is_not_asked_again(run, options):
    painted("new", 4, 1)
    command, out = ["predict", run, "new", "--overwrite", "--out", *options], options[0]
    assert main(command) == 0
    expected = read_label_file(out).manifest
    assert ((expected.targets == -1).any(), len(expected)) == (PROMISE[0] in options, 4)
    write(
        {"a.csv": "image,label,value\nnew/0.png,red,0\nnew/0.png,blue,1\nnew/3.png,red,1\nnew/1.png,red,\n"}
    )
    assert main([*command, "--answers", "a.csv"]) == 0
    manifest, red, blue = read_label_file(out).manifest, *map(expected.labels.index, ("red", "blue"))
    expected.targets[[0, 0, 3], [red, blue, red]] = 0, 1, 1
    assert manifest.targets.tolist() == expected.targets.tolist()
    assert list(where(manifest, manifest.origins == ASKED).values()) == [
        {"red", "blue"},
        set(),
        set(),
        {"red"},
    ]
    assert set(manifest.keyword_paths) == {PATHS["red"], PATHS["green"]}


def test_tag_takes_answers(tiny_siglip):
    painted("new", 2, 1)
    write({"a.csv": "image,cat,dog\nnew/0.png,1,0\nnew/1.png,0,1\n"})
    tag = ["tag", "new", "--labels", "cat,dog", "--weights", str(tiny_siglip), "--answers", "a.csv"]
    assert main([*tag, "--out", "t.csv"]) == 0
    assert read("t.csv") == {"new/0.png": {"cat"}, "new/1.png": {"dog"}}
    assert main([*tag, "--out", "a.csv", "--overwrite"]) == 2


@pytest.mark.usefixtures("short_refits")
def test_a_models_own_tags_train_and_are_never_the_truth(run, capsys):
    painted("new", 28, 1)
    run = shutil.copytree(run, "first")
    assert main(["predict", run, "new", "--out", "tags.csv"]) == main(["convert", "tags.csv", "--xmp"]) == 0
    tuned = ["data=table", "backbone=tiny", "recipe=demo", "trainer.max_epochs=1", "trainer.accelerator=cpu"]
    for name, settings in {
        "second": [*QUICK, "data.train=new"],
        "tuned": [*tuned, "data.train=tags.csv"],
    }.items():
        trained = labelwise.train(*settings, f"hydra.run.dir={name}")
        assert (len(trained.predictions("train")), len(trained.predictions("val"))) == (28, 0)
    assert np.isnan(labelwise.load("second").predict("new/0.png").calibrated).all()
    assert "no validation" in refusal(capsys, "predict", "second", "new", *PROMISE, "--out", "again.csv")
    for source in ("data.val=tags.csv", "data.train=new"):
        assert "cannot measure" in refusal(capsys, "evaluate", run, source)
    watch = [
        "+callbacks.stop._target_=pytorch_lightning.callbacks.EarlyStopping",
        "+callbacks.stop.monitor=val/map",
    ]
    assert "need validation" in refusal(
        capsys, "train", *QUICK, *watch, "data.train=tags.csv", "hydra.run.dir=x"
    )

    wrong = pd.read_csv("tags.csv")
    wrong.loc[::5, "predicted"] ^= True
    wrong.to_csv("wrong.csv", index=False)
    wrong.assign(value=wrong.predicted)[["image", "label", "value"]].to_csv("person.csv", index=False)
    for arguments, has_errors in {
        (run, "wrong.csv"): False,
        (run, "person.csv"): True,
        ("second",): False,
    }.items():
        assert main(["review", *arguments, "--out", "errors.csv", "--overwrite"]) == 0
        assert bool(len(pd.read_csv("errors.csv"))) == has_errors
