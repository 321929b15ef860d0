"""No model is calibrated or measured on an image that it trained on."""

import shutil

import pytest
from commands import TINY, refusal
from layouts import class_folders, jpeg, write
from PIL import Image

from labelwise.cli.main import main
from labelwise.data.label_files.splits import read_table_splits
from labelwise.runs.folder import RunFolder
from labelwise.workflows.check import check

TRAIN = ["train", *TINY[3:], "recipe.size=16", "trainer.max_epochs=1"]
HASH = "0123456789abcdef" * 2


def table(path, labels):
    """Writes the images that are not there yet."""
    for image in labels:
        if not (path.parent / image).exists():
            write(path.parent / image, jpeg(image))
    return write(path, "image,labels\n" + "".join(f"{image},{label}\n" for image, label in labels.items()))


def pets(prefix, count):
    return {f"{prefix}{row}.jpg": ("cat", "dog")[row % 2] for row in range(count)}


def measured(run, *overrides):
    """The images of an evaluation on other data."""
    assert main(["evaluate", str(run), *overrides]) == 0
    (folder,) = (run / "evaluations").iterdir()
    return RunFolder(folder).predictions("val").images.tolist()


@pytest.fixture
def overlapping(tmp_path):
    """Validation has a training image, an exact copy, an augmented one, and a namesake of another class."""
    marked = {f"p_jpg.rf.a{HASH}.jpg": "cat", f"q_jpg.rf.a{HASH}.jpg": "cat"}
    train = table(tmp_path / "train.csv", pets("t", 12) | marked)
    shutil.copy(tmp_path / "t1.jpg", tmp_path / "copy.jpg")
    leaks = {"t0.jpg": "cat", "copy.jpg": "dog", f"p_jpg.rf.b{HASH}.jpg": "cat"}
    clean = pets("v", 6) | {f"q_jpg.rf.b{HASH}.jpg": "dog"}
    return train, table(tmp_path / "val.csv", leaks | clean), list(clean)


def test_check_counts_what_crosses_a_given_split(overlapping):
    train, val, _ = overlapping
    leaks = [problem for problem in check(train, val=val).problems if problem.kind == "leak"]
    assert [problem.items for problem in leaks] == [
        [],
        [f"p_jpg.rf.a{HASH}.jpg (train) ~ p_jpg.rf.b{HASH}.jpg (val)"],
        ["t1.jpg (train) = copy.jpg (val)"],
    ]
    assert all("1 image" in problem.message for problem in leaks)
    assert "14 images in both train and val" in str(check(train, val=train).problems)


def test_tables_that_overlap_are_measured_on_the_rest(overlapping, tmp_path, capsys):
    train, val, clean = overlapping
    run = RunFolder(tmp_path / "run")
    data = ["data=table", f"data.train={train}", f"hydra.run.dir={run}"]
    twice = read_table_splits(train, train)
    assert twice.val.paths() == read_table_splits(train).val.paths()
    assert any("has only training images, so it is not used" in note for note in twice.notes)
    assert main([*TRAIN, *data, f"data.val={val}", f"data.test={train}"]) == 0
    assert "warning: 3 of the 10 val images are training images" in capsys.readouterr().err
    assert (run.splits(), run.predictions("val").images.tolist()) == (["train", "val"], clean)

    assert main(["evaluate", str(run), "trainer.accelerator=cpu"]) == 0
    assert run.predictions("val").images.tolist() == clean
    assert "trained on all 14" in refusal(capsys, "evaluate", run, f"data.val={train}")
    assert measured(run, f"data.train={val}") == clean


def test_training_images_are_known_after_they_were_moved_renamed_and_corrected(tmp_path):
    root, run = class_folders(tmp_path / "pets", 15), RunFolder(tmp_path / "run")
    assert main([*TRAIN, "data=folder", f"data.root={root}", f"hydra.run.dir={run}"]) == 0
    renamed = {}
    for number, path in enumerate(sorted(root.glob("*/*"))):
        name = f"{'dog' if number == 0 else path.parent.name}/new{number}.jpg"
        renamed[path.relative_to(root).as_posix()] = name
        write(tmp_path / "elsewhere" / name, path.read_bytes())
    shutil.rmtree(root)
    expected = {renamed[image] for image in run.predictions("val").images}
    assert set(measured(run, f"data.root={tmp_path / 'elsewhere'}")) == expected


def test_a_run_knows_near_copies_and_groups_of_its_images_after_they_are_gone(tmp_path):
    def with_patients(path, patients):
        table(path, dict.fromkeys(patients, ""))
        rows = (
            f"{image},{('cat', 'dog')[row % 2]},{patients[image]}\n" for row, image in enumerate(patients)
        )
        return write(path, "image,labels,patient_id\n" + "".join(rows))

    run = RunFolder(tmp_path / "run")
    train = with_patients(tmp_path / "old/t.csv", {f"t{row}.jpg": row // 2 for row in range(24)})
    assert main([*TRAIN, "data=table", f"data.train={train}", f"hydra.run.dir={run}"]) == 0
    trained = run.predictions("train").images[0]
    (tmp_path / "new").mkdir()
    Image.open(tmp_path / "old" / trained).resize((60, 48)).save(tmp_path / "new/larger.jpg")
    shutil.rmtree(tmp_path / "old")
    fresh = {f"v{row}.jpg": 100 + row for row in range(6)}
    leaks = {"larger.jpg": 99, "again.jpg": int(trained[1:-4]) // 2}
    other = with_patients(tmp_path / "new/t.csv", fresh | leaks)
    assert set(measured(run, f"data.train={other}")) == set(fresh)
