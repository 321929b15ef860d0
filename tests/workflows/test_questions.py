"""`select --questions`, from a few labelled images through rounds of answers."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import refusal
from PIL import Image

import labelwise
from labelwise.cli.main import main
from labelwise.data.digits import read_digits
from labelwise.model.tiny import TinyNet

SMALL = ["backbone=tiny", "recipe.size=48", "trainer.accelerator=cpu", "trainer.max_epochs=3"]


def train(folder, name):
    data = [f"data.train={folder / 'labels.csv'}", f"data.answers={folder / 'answers'}"]
    quick = [*SMALL, "recipe.shortest_epoch=0", f"hydra.run.dir={folder / name}"]
    return labelwise.train("experiment=tagger", *data, *quick)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Sixty images, a tagger of the first thirty, of which six lack a cell, and the true labels."""
    folder = tmp_path_factory.mktemp("questions")
    digits = read_digits(root=folder, train_images=60, val_images=4).train
    truth = pd.DataFrame(digits.targets, pd.Index(digits.images, name="image"), digits.labels)
    first = truth[:30].astype(str)
    first.iloc[:6, 0] = ""
    first.to_csv(folder / "labels.csv")
    (folder / "answers").mkdir()
    return folder, train(folder, "first"), truth


@pytest.fixture
def answers(project):
    yield project[0] / "answers"
    for file in (project[0] / "answers").iterdir():
        file.unlink()


def asked(capsys, run, *images, count, status=0):
    capsys.readouterr()
    assert main(["select", str(run), *map(str, images), "--count", str(count), "--questions"]) == status
    printed = capsys.readouterr()
    assert printed.out.startswith("image,label\n")
    table = pd.read_csv(io.StringIO(printed.out), dtype=str)
    return list(table.itertuples(index=False, name=None)), printed.err


def test_every_open_cell_is_asked_and_no_other(project, capsys):
    folder, run, truth = project
    trained = run.predictions("train").images.tolist()
    blanks = [(image, truth.columns[0]) for image in truth.index[:6] if image in trained]
    assert 0 < len(blanks) < 6  # The others are held out
    questions, notes = asked(capsys, run, folder / "train.csv", count=1000)
    assert sorted(questions) == sorted(blanks + [(image, k) for image in truth.index[30:] for k in truth])
    assert f"only {len(questions)} questions" in notes


def test_the_first_questions_are_each_labels_best_by_what_predict_gives(project, capsys):
    folder, run, truth = project
    files = [str(folder / image) for image in truth.index[30:]]
    result = labelwise.load(run).predict(files)
    scores = pd.DataFrame(result.probability * (1 - result.probability), files, result.labels)
    questions, _ = asked(capsys, run, *files, count=len(result.labels))
    assert sorted(label for _, label in questions) == sorted(result.labels)
    best = [scores.loc[image, label] / scores[label].max() for image, label in questions]
    assert np.median(best) == pytest.approx(1, abs=0.02)  # The cache rounds the patches


def test_copies_are_not_asked_about(project, tmp_path, capsys):
    folder, run, truth = project
    labelled, held, new = (
        folder / name for name in (truth.index[20], run.predictions("val").images[0], truth.index[40])
    )
    shutil.copy(held, tmp_path / "held.png")
    (tmp_path / "link.png").symlink_to(labelled)
    assert asked(capsys, run, tmp_path, count=5)[0] == []

    Image.open(held).save(tmp_path / "held.bmp")
    for name in ("new.png", "new-again.png"):
        shutil.copy(new, tmp_path / name)
    (tmp_path / "broken.png").write_text("not an image")
    questions, notes = asked(capsys, run, tmp_path, count=100, status=1)
    labels = truth.shape[1]
    assert [Path(image).name for image, _ in questions] == ["new-again.png"] * labels
    assert "broken.png" in notes
    assert "held out or copies: 4 of 5 images" in notes


def test_a_round_joins_training_on_cached_features(project, answers, capsys, monkeypatch):
    folder, run, truth = project
    monkeypatch.chdir(folder)
    pool = Path(truth.index[0]).parent
    questions, _ = asked(capsys, run, pool, count=40)
    table = pd.DataFrame(questions, columns=["image", "label"])
    table["value"] = ["?", *(truth.loc[cell] for cell in questions[1:])]
    table.to_csv(answers / "1.csv", index=False)

    forward, images = TinyNet.forward_features, []
    monkeypatch.setattr(TinyNet, "forward_features", lambda own, x: images.append(len(x)) or forward(own, x))
    second = train(folder, "second")
    before, after = (each.predictions("train").targets for each in (run, second))
    assert (after >= 0).sum() == (before >= 0).sum() + 39
    assert second.predictions("val").images.tolist() == run.predictions("val").images.tolist()
    for each in (run, second):  # Also before training again
        assert not set(asked(capsys, each, pool, count=1000)[0]) & set(questions)
    assert max(images, default=0) <= 2  # A backbone is tried on a blank image when it is built


def test_names_stay_text_and_lead_to_their_files(project, answers, tmp_path, capsys, monkeypatch):
    folder, run, truth = project
    monkeypatch.chdir(tmp_path)
    shutil.copy(folder / truth.index[50], "elsewhere.png")
    assert asked(capsys, run, "elsewhere.png", count=1)[0][0][0] == str(tmp_path / "elsewhere.png")
    monkeypatch.chdir(folder)
    shutil.copy(truth.index[51], '=1+1,"a".png')
    questions, _ = asked(capsys, run, '=1+1,"a".png', count=1)
    assert questions[0][0] == '\'=1+1,"a".png'
    pd.DataFrame([(*questions[0], 1)], columns=["image", "label", "value"]).to_csv(
        answers / "1.csv", index=False
    )
    assert questions[0] not in asked(capsys, run, '=1+1,"a".png', count=100)[0]


def test_a_fine_tuned_run_asks_too(digits_run, project, tmp_path, capsys):
    Image.effect_mandelbrot((48, 48), (-2, -1, 1, 1), 20).save(tmp_path / "new.png")
    assert len(asked(capsys, digits_run, tmp_path / "new.png", count=3)[0]) == 3
    (tmp_path / "new.png").write_text("not an image")
    assert "No image could be read" in refusal(
        capsys, "select", digits_run, tmp_path, "--count", 1, "--questions"
    )
