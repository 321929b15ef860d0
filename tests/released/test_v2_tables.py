"""A run of release 4d588b4 reads its own table as it did, and any other as a new run would."""

from pathlib import Path

import pandas as pd
import pytest
from commands import refusal
from frozen import thawed

from labelwise.cli.main import main
from labelwise.data.label_files.splits import read_table_splits
from labelwise.data.manifest import ABSENT
from labelwise.runs.folder import RunFolder
from labelwise.runs.migrations.splits import table_options


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    return thawed("v2", tmp_path, monkeypatch)


def test_a_blank_tail_stays_absent_for_a_run_that_trained_on_it():
    splits = read_table_splits("tags.csv", **table_options(RunFolder(Path("runs/tagger"))))
    assert min(splits.train.targets.min(), splits.val.targets.min()) == ABSENT


def test_a_run_still_finds_the_images_that_it_found_by_name():
    Path("images").rename("photos")
    assert main(["evaluate", "runs/tagger", "data.root=photos", "trainer.accelerator=cpu"]) == 0
    assert not Path("runs/tagger/evaluations").exists()


def test_another_tables_blank_tail_is_not_measured_on(capsys):
    assert "data.blank=unknown" in refusal(capsys, "evaluate", "runs/tagger", "data.train=tags.csv")


def test_review_doubts_no_row_of_a_blank_tail():
    assert main(["review", "runs/tagger", "tags.csv", "--out", "errors.csv", "--top", "200"]) == 0
    doubted = {Path(image).stem for image in pd.read_csv("errors.csv")["image"]}
    assert doubted
    assert doubted <= {"00", "01", "02", "04", "05"}
