import csv

import pytest
from commands import REPOSITORY, TINY
from sklearn.metrics import average_precision_score

from labelwise.cli.main import main
from labelwise.errors import LabelwiseError
from labelwise.heads.fitting import fit_head
from labelwise.heads.spec import HeadSpec
from labelwise.model.features import FeatureTable
from labelwise.paper.studies import active, generated, questions, uncertainty
from labelwise.runs.folder import RunFolder
from labelwise.uncertainty.estimators import ensemble


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A small probe that `experiment=uncertainty` trained, with the other studies added."""
    sweep = tmp_path_factory.mktemp("studies")
    settings = [setting for setting in TINY if not setting.startswith(("recipe", "data.", "trainer.max"))]
    settings += ["data.train_images=200", "data.val_images=101", "recipe.size=32", "seed=0", "study.refits=6"]
    settings += [f"--config-dir={REPOSITORY / 'tests/own_code'}", "estimator=counted"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ensemble, "MEMBERS", 3)
        patch.setattr(generated, "WORLDS", {"narrow": {"features": 8}})
        patch.setattr(generated, "LABELS", 6)
        assert main(["train", "experiment=uncertainty_sample", *settings, f"hydra.sweep.dir={sweep}"]) == 0
    (run,) = RunFolder.below(sweep)
    assert main(["evaluate", str(run), "estimator=blend"]) == 0
    active.study(run)
    questions.study(run, start=10)
    return run


def test_the_benchmark_tells_the_estimators_from_the_control(run):
    findings = run.findings("uncertainty")
    sizes = {name: entry["all"]["size"] for name, entry in findings["refits"]["estimators"].items()}
    assert 0.3 < sizes["sandwich"] < sizes["blend"] <= sizes["laplace"] < sizes["trained"] < sizes["control"]
    share = run.metrics()["val"]["epistemic_share"]
    assert findings["epistemic_share"]["1.0"]["blend"] == pytest.approx(share, rel=1e-3)
    assert findings["epistemic_share"]["0.5"]["counted"] == pytest.approx(1 / 51, rel=1e-3)
    errors = findings["errors"]
    assert all(entry["risk"][-1] == pytest.approx(errors["rate"]) for entry in errors["estimators"].values())
    assert errors["estimators"]["control"]["aupr"]["all"] > errors["rate"]
    ece = findings["calibration"]["groups"]["all"]["calibrated"]["ece"]
    assert ece == pytest.approx(run.metrics()["val"]["calibrated"]["ece"])


def test_generated_data_shows_the_noise_and_the_gap(run):
    world = run.findings("uncertainty")["generated"]["narrow"]
    blend = world["estimators"]["blend"]
    assert blend["flipped"]["aleatoric"] > 1.5
    assert blend["region_removed"]["inside"] > blend["region_removed"]["outside"] > 1
    assert blend["coverage"]["rare"] > world["estimators"]["trained"]["coverage"]["rare"]
    assert world["noise"]["common"]["bound"] == pytest.approx(world["noise"]["common"]["true"], rel=0.1)


def test_the_active_curves_share_their_start_and_then_part(run):
    findings = run.findings("active")
    curves = findings["map"].values()
    assert findings["images"] == [20, 30, 40, 50, 60, 80, 100, 140]
    assert len({curve[0] for curve in curves}) == 1
    assert len({curve[1] for curve in curves}) == 3
    assert findings["all_labelled"]["map"] == pytest.approx(run.metrics()["val"]["map"], abs=1e-6)


def test_every_way_of_asking_spends_the_same_cells(run):
    curves, train, val = run.findings("questions")["curves"], run.predictions("train"), run.predictions("val")
    for curve in curves.values():
        a_label = [point["cells"] / len(train.labels) for point in curve[:8]]
        assert a_label == [10, 20, 30, 50, 70, 100, 145, 190]
    assert len({curve[0]["map"] for curve in curves.values()}) == 1
    assert len({curve[2]["map"] for curve in curves.values()}) == 5
    assert curves["random"][1]["images"] > curves["whole_images"][1]["images"] == 20
    head = fit_head(HeadSpec.of(run.settings()), FeatureTable(train.network.features), train.outputs.targets)
    expected = average_precision_score(val.targets, head.outputs(FeatureTable(val.network.features)).logits)
    assert curves["whole_images"][-1]["map"] == pytest.approx(expected, abs=1e-4)
    with pytest.raises(LabelwiseError, match=r"study\.start=200"):
        questions.study(run, start=200)


def test_the_report_shows_the_studies(run, tmp_path):
    assert main(["report", str(run.path), "--out", str(tmp_path)]) == 0
    (table,) = tmp_path.rglob("uncertainty-refits.csv")
    (blend,) = [row for row in csv.reader(table.read_text().splitlines()) if row[0] == "blend"]
    assert "\ncounted," in table.read_text()
    expected = run.findings("uncertainty")["refits"]["estimators"]["blend"]["all"]["rank_correlation"]
    assert float(blend[1]) == pytest.approx(expected)
    (table,) = tmp_path.rglob("questions.csv")
    (random,) = [row for row in csv.reader(table.read_text().splitlines()) if row[0] == "Random cells"]
    assert float(random[3]) == pytest.approx(run.findings("questions")["curves"]["random"][-1]["map"])
    figures = {path.stem for path in tmp_path.rglob("*.png")}
    assert {"active", "questions", "uncertainty-estimators", "uncertainty-reliability"} <= figures


def test_a_study_is_due_again_under_another_estimator(run):
    assert not run.has_studied(run.settings().study)


def test_too_few_refits_are_refused(run):
    with pytest.raises(LabelwiseError, match=r"study\.refits=3"):
        uncertainty.study(run, refits=3)
