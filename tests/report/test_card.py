"""The model card, on the digits' run with validation predictions of a chosen quality."""

import csv
import re
import shutil
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pytest
import torch
from browsers import PROGRAMS
from made_up_runs import assessment, make_run
from scipy.special import expit
from sklearn.metrics import average_precision_score, f1_score, precision_score, recall_score

from labelwise.cli.main import main
from labelwise.data.manifest import Manifest
from labelwise.evaluation.learning_curve import LearningCurve
from labelwise.evaluation.work import Work
from labelwise.heads.held_out import HeldOut
from labelwise.heads.posthoc import PostHoc
from labelwise.inference.promises import Promise
from labelwise.report import ensembles
from labelwise.report.card import labels, mistakes, more_labels, verdict
from labelwise.report.card.subject import Subject
from labelwise.report.names import short_names
from labelwise.report.runs import find_runs, grouped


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
    val = assessment(manifest, logits, logits, **judged, group_numbers=np.arange(images))
    run.write_predictions("val", val)
    subject, posthoc = subject_of(run.path), PostHoc.of_names(len(val.labels), 1.0)  # It changes no logit.
    cells = map(torch.from_numpy, (val.calibrated, targets, val.familiarity, val.units))
    posthoc.held_out = HeldOut(*cells, posthoc.untaught.mask)
    vars(subject)["posthoc"] = posthoc
    return subject


@pytest.mark.parametrize(
    ("skill", "expected"),
    [
        ({"gap": 8}, verdict.ALONE),
        ({"gap": 3}, verdict.CHECKED),
        ({"gap": 8, "blind_to": [3]}, verdict.SOME),
        ({"gap": 1}, verdict.SUGGESTS),
        ({"gap": 0}, verdict.CHANCE),
        ({"gap": 5, "images": 5}, verdict.UNKNOWN),
    ],
    ids=str,
)
def test_the_verdict_follows_the_models_skill(run, skill, expected):
    assert verdict.section(with_skill(run, **skill), seeds=1).answer.startswith(f"{expected}. ")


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
    subject = with_skill(run, 2.5)
    saved = [subject.work(Promise(level, level)) for level in (0.85, 0.9, 0.95)]
    assert saved[0].accepted > saved[1].accepted > saved[2].accepted > 0
    assert saved[0].questions < saved[1].questions < saved[2].questions


def test_thresholds_are_measured_on_images_that_did_not_set_them():
    """All 24 examples earn the promise, and four fifths of them cannot."""
    targets = torch.zeros(100, 1, dtype=torch.int8)
    targets[:24] = 1
    held_out = HeldOut(
        0.001 + 0.998 * targets, targets, torch.ones(100), torch.arange(100), torch.tensor([False])
    )
    promise = Promise(0.9, None)
    assert promise.granted(held_out, ["cat"], 0).scopes["precision"].each == ["cat"]
    assert Work.cross_fitted(promise, held_out, ["cat"], 0).accepted < 0.2


@pytest.mark.parametrize(
    ("means", "said"),
    [
        ((0.921, 0.94, 0.955, 0.964), "A little. .* from 0.921 to 0.964, and rises at every doubling. "),
        ((0.95, 0.94, 0.96, 0.951), "Not clearly. .* from 0.950 to 0.951, with no steady rise. "),
        ((0.3, 0.4, 0.5, 0.6), "Yes. .* from 0.300 to 0.600, and rises at every doubling. "),
    ],
)
def test_the_answer_on_more_labels_agrees_with_its_curve(run, monkeypatch, means, said):
    subject, images = with_skill(run, 3 if means[0] > 0.9 else 1), np.array([50, 100, 200, 400])
    noise = np.outer([0, 0, 0, 1], [0.03, -0.03] * 4)  # Between labels, it hides the rise.
    curve = LearningCurve(images.tolist(), np.outer(images, [0.2] * 8), np.array(means)[:, None] + 3 * noise)
    monkeypatch.setattr(LearningCurve, "measure", lambda *_: curve)
    answer = more_labels.section(subject).answer
    assert re.match(said, answer)
    assert ("Look first for" in answer) == said.startswith("Yes")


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


def test_the_page_sent_alone_has_its_files_and_no_folder_of_the_senders(
    two_runs, digits_run, launch, tmp_path
):
    page = Path(shutil.copy(two_runs / "index.html", tmp_path))
    tab = launch("chromium")
    tab.open(page.as_uri())
    links = [link for link in tab.each("a", "[it.download, it.href]") if "index.html#" not in link[1]]
    files = {name: urlopen(address).read() for name, address in links if address.startswith("data:")}
    assert len(files) == len(links)
    for name in (
        "tables/verdicts-typeii.csv",
        "tables/work-typeii.tex",
        "figures/work-typeii.png",
        "figures/work-typeii.pdf",
    ):
        assert files[Path(name).name] == (two_runs / name).read_bytes()
    assert tab.download("#table-runs a", tmp_path).read_bytes() == files["runs.csv"]
    for text in (page.read_bytes(), (two_runs / "report.md").read_bytes(), *files.values()):
        assert b"/" + digits_run.parts[2].encode() not in text
