"""The model card, on the digits' run with validation predictions of a chosen quality."""

import csv
import shutil

import numpy as np
import pytest
import torch
from browsers import PROGRAMS
from made_up_runs import assessment, make_run
from scipy.special import expit
from sklearn.metrics import average_precision_score, f1_score, precision_score, recall_score

import labelwise
from labelwise.cli.main import main
from labelwise.data.manifest import Manifest
from labelwise.evaluation.learning_curve import LearningCurve
from labelwise.report import ensembles
from labelwise.report.card import labels, mistakes, verdict, work
from labelwise.report.card.subject import Subject
from labelwise.report.names import short_names
from labelwise.report.runs import find_runs, grouped
from labelwise.uncertainty.decisions import ASK


def subject_of(path):
    (group,) = grouped(find_runs([path])[0])
    return Subject(group.runs[0])


def with_skill(run, gap, images=1000, blind_to=()):
    """Present and absent cells lie `gap` deviations apart, and the logits are the true log odds."""
    val, random = run.predictions("val"), np.random.default_rng(0)
    targets = (random.random((images, len(val.labels))) < 0.2).astype(np.int8)
    gaps = np.where(np.isin(np.arange(len(val.labels)), blind_to), 0, gap)
    logits = (gaps * (gaps * (targets - 0.5) + random.normal(size=targets.shape)) - np.log(4)).astype("f4")
    manifest = Manifest.of(val.manifest.root, np.resize(val.images, images), val.labels, targets)
    judged = {"calibrated": expit(logits), "predicted": logits > 0, "familiarity": np.ones(images, "f4")}
    run.write_predictions(
        "val", assessment(manifest, logits, logits, **judged, group_numbers=np.arange(images))
    )
    return subject_of(run.path)


@pytest.mark.parametrize(
    ("gap", "images", "expected"),
    [
        (5, 1000, verdict.ALONE),
        (2.6, 1000, verdict.CHECKED),
        (1, 1000, verdict.SUGGESTS),
        (0, 1000, verdict.CHANCE),
        (5, 5, verdict.UNKNOWN),
    ],
)
def test_the_verdict_follows_the_models_skill(run, gap, images, expected):
    assert verdict.section(with_skill(run, gap, images), seeds=1).answer.startswith(f"{expected}. ")


def test_labels_come_worst_first_with_scikit_learns_figures(run):
    subject = with_skill(run, 2, blind_to=[3])
    section, val = labels.section(subject), subject.val
    rows = section.tables[0].rows
    order = [val.labels.index(row["Label"]) for row in rows]
    for column, score in {"F1": f1_score, "Precision": precision_score, "Recall": recall_score}.items():
        expected = score(val.targets, val.predicted, average=None, zero_division=np.nan)[order]
        np.testing.assert_allclose([row[column].value for row in rows], expected)
    assert [row["F1"].value for row in rows] == sorted(row["F1"].value for row in rows)
    assert [row["Label"] for row in rows if row["Predicted"] == "never"] == [val.labels[3]]


def test_each_labels_pictures_are_its_surest_mistakes(run):
    subject = with_skill(run, 2, images=101)
    val = subject.val
    albums, has_mistakes = mistakes.section(subject).albums, (val.predicted != val.targets).any(0)
    assert {album.name for album in albums} == set(np.array(val.labels)[has_mistakes]) != set()
    for album in albums:
        k = val.labels.index(album.name)
        for kind, target, sign in ((mistakes.WRONG, 0, -1), (mistakes.MISSED, 1, 1)):
            rows = np.flatnonzero((val.targets[:, k] == target) & (val.predicted[:, k] != target))
            surest = sorted(rows, key=lambda row: sign * val.logits[row, k])[:3]
            assert [picture.name for picture in album.rows.get(kind, [])] == val.images[surest].tolist()
            assert all(picture.webp for picture in album.rows.get(kind, []))


def test_a_higher_promise_saves_less_work(run):
    subject = with_skill(run, 2)
    saved = [work.Work.of(subject, level, level) for level in (0.7, 0.8, 0.9)]
    assert saved[0].accepted > saved[1].accepted > saved[2].accepted > 0
    assert saved[0].questions < saved[1].questions < saved[2].questions


def test_the_work_left_is_about_what_predict_asks(digits_run):
    subject = subject_of(digits_run)
    result = labelwise.load(digits_run).predict(subject.val.manifest.path(0).parent, recall=0.8)
    asked = (subject.decisions(None, 0.8) == ASK).mean()
    assert (result.decision == "ask").mean() == pytest.approx(asked, abs=0.05)


def test_the_learning_curve_foresees_what_twice_the_images_gain():
    random = torch.Generator().manual_seed(0)
    features = torch.randn(1800, 48, generator=random)
    targets = torch.bernoulli(
        (features @ torch.randn(48, 12, generator=random) / 3 - 2).sigmoid(), generator=random
    )

    def split(rows):
        stored = targets[rows].to(torch.int8).numpy()
        return assessment(
            Manifest.of("", [""] * len(stored), [""] * 12, stored), stored, features[rows].numpy()
        )

    val = split(slice(800, None))
    curve, doubled = (LearningCurve.measure(split(slice(images)), val) for images in (400, 800))
    assert curve.rises
    foreseen = curve.expected_gains(curve.examples[-1], curve.ap[-1]).mean()
    assert 0.5 < foreseen / (doubled.ap[-1] - curve.ap[-1]).mean() < 2.5


def test_a_short_name_says_how_a_model_differs():
    usual = {"data.name": "table", "backbone.name": "resnet18", "loss.name": "typeii", "recipe.ridge": 0.3}
    assert short_names([usual]) == ["resnet18, typeii"]
    assert short_names([usual, usual | {"loss.name": "bce"}]) == ["typeii", "bce"]
    assert short_names([usual, usual | {"recipe.ridge": 3}]) == ["recipe.ridge=0.3", "recipe.ridge=3"]
    tables = [usual | {"data.train": f"/sets/{name}/train.csv"} for name in ("aerial", "coco")]
    assert short_names(tables) == ["aerial", "coco"]


def test_an_ensemble_is_the_mean_probability_of_the_seeds(tmp_path):
    members = [make_run(tmp_path / str(seed), seed=seed).predictions("val") for seed in range(3)]
    make_run(tmp_path / "alone", "bce")
    (row,) = ensembles.section(grouped(find_runs([tmp_path])[0])).tables[0].rows
    mean = np.mean([expit(each.logits) for each in members], 0)
    assert row["mAP: Ensemble"].value == pytest.approx(average_precision_score(members[0].targets, mean))
    assert row["mAP: Ensemble"].value > row["mAP: One"].value


@pytest.fixture(scope="module")
def two_runs(digits_run, tmp_path_factory):
    """The folder of their report."""
    folder = tmp_path_factory.mktemp("two_runs")
    run, other = (shutil.copytree(digits_run, folder / name) for name in ("run", "other"))
    settings = run / "config.yaml"
    settings.write_text(settings.read_text().replace("name: typeii", f"name: {'long_' * 20}", 1))
    assert main(["report", str(run), str(other), "--out", str(folder / "out")]) == 0
    return folder / "out"


@pytest.mark.parametrize("browser", PROGRAMS)
def test_the_page_of_two_runs_sorts_and_fits_a_phone(browser, two_runs, launch):
    tab = launch(browser)
    tab.open((two_runs / "index.html").as_uri())
    tab.resize(360, 700)
    assert tab.each("h2")[0] == "Are they good enough?"
    assert tab.value("document.documentElement.scrollWidth") <= 360

    table = "#table-label_quality-typeii"
    stored = csv.DictReader((two_runs / "tables/label_quality-typeii.csv").read_text().splitlines())
    worst_first = [row["Label"] for row in stored]
    assert tab.each(f"{table} tbody td:first-child") == worst_first
    tab.click(f"{table} th button")
    assert tab.each(f"{table} tbody td:first-child") == sorted(worst_first) != worst_first
    assert not tab.problems()
