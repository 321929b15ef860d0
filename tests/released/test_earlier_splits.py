"""The splits of the earlier versions, on inputs that no frozen run has. Release 4d588b4 gave the figures."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from frozen import thawed

from labelwise.runs.folder import RunFolder
from labelwise.runs.migrations.splits import data_set_for

# The split's version, the data's settings, their fingerprint, and how many images are measured
CASES = [
    (1, {"group": "patient_id"}, "45b1d971ba1a00a1", 12),
    (1, {"val": "copies.csv"}, "0031a89459045d2d", 9),
    (2, {"val": "copies.csv"}, "3c5a3d366fb35f23", 15),
    (2, {"train": "first.csv", "val": "rest.csv"}, "c2883e1f76ab1e38", 29),
    (2, {"train": "first.csv", "answers": "answers.csv"}, "970805b8a03a38ce", 7),
    (2, {"train": "set/data.yaml"}, "0e00cdee9e07f8fc", 15),
    (2, {"train": "gaps.csv"}, "d40f41b0ead9f75d", 15),
]


def write_inputs():
    table = pd.read_csv("labels.csv")
    shutil.copy("images/00.png", "images/59.png")
    table[:9].to_csv("copies.csv", index=False)
    table[:60:2].to_csv("first.csv", index=False)
    table[1:60:2].to_csv("rest.csv", index=False)  # The same patients, and one exact copy
    table[["image", "patient_id"]].assign(label="one", value=1).to_csv("answers.csv", index=False)
    table[["image"]].assign(tags=["one|two", "NA", "two", ""] * 15).to_csv("gaps.csv", index=False)
    # A list whose lines start from the set's folder, and most of whose images have no label file
    shutil.copytree("images", "set/images")
    for folder in ("labels", "lists"):
        Path("set", folder).mkdir()
    for number in range(20):
        Path(f"set/labels/{number:02}.txt").write_text(f"{number % 2} .5 .5 .1 .1\n")
    Path("set/lists/train.txt").write_text("".join(f"./{image}\n" for image in table.image))
    Path("set/data.yaml").write_text("train: lists/train.txt\nnames: [cat, dog]\n")


@pytest.mark.parametrize(("version", "given", "fingerprint", "measured"), CASES)
def test_a_run_finds_its_split_again(tmp_path, monkeypatch, version, given, fingerprint, measured):
    run = RunFolder(thawed("v2", tmp_path, monkeypatch) / "runs/tagger")
    write_inputs()
    run.update_record(split_version=version, data_fingerprint=fingerprint)
    found = data_set_for(run, run.settings().data.changed(**given))
    assert (found.fingerprint, len(found.as_trained().val)) == (fingerprint, measured)
