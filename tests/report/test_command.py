import html
import re
import shutil
from functools import cache

import pytest
from made_up_runs import LABELS, make_run, write_images
from PIL import Image

from labelwise.cli.main import main
from labelwise.drawing import style
from labelwise.paper import beta_figures
from labelwise.report.writers import files
from labelwise.runs.folder import RunFolder

ODD_LABELS = ("<i>cat</i>", r"$\dog$", *LABELS[2:])


@pytest.fixture(scope="module", autouse=True)
def quicker_drawing():
    """Figures 6 to 8 depend on no run, so every report here shares the first one's."""
    with pytest.MonkeyPatch.context() as patch:
        # Embedding TrueType fonts is a third of the time, and test_writers.py checks it.
        patch.setitem(style._SETTINGS, "pdf.fonttype", 3)
        patch.setattr(beta_figures, "section", cache(beta_figures.section))
        patch.setattr(files, "_png_and_pdf", cache(files._png_and_pdf))
        yield


def report(path, out, *flags):
    assert main(["report", str(path), "--out", str(out), *flags]) == 0
    return (out / "index.html").read_text("utf-8")


def names(folder, suffix):
    return {path.stem for path in folder.glob(f"*{suffix}")}


def test_a_sweep_gets_every_table_and_figure_and_a_later_report_leaves_none_stale(tmp_path, capsys):
    runs, out, images = tmp_path / "runs", tmp_path / "out", write_images(tmp_path / "images")
    common = {"labels": ODD_LABELS, "root": images}
    for loss, score in {
        "typeii": "evidence2",
        "bce": "jointenergy",
        "mule": "knn",
        "dirichlet": "knn",
    }.items():
        make_run(runs / loss, loss, scores={score: 1}, **common)
    make_run(runs / "half", settings={"data.fraction": 0.5}, **common)
    make_run(runs / "waiting", seed=1, status="running")

    page = report(runs, out)
    printed = capsys.readouterr()
    assert printed.out == f"{out / 'index.html'}\n"
    assert "waiting" in printed.err
    assert "Unfinished" in page
    formulas = {"figure6", "figure7", "figure8"}
    figures = formulas | {
        "gallery",
        "comparison",
        "figure9",
        "ood_histograms",
        "ood_roc",
        "class_correlation",
    }
    assert names(out / "figures", ".png") == names(out / "figures", ".pdf") == figures
    tables = {"claims", "table1", "table2", "beside_table2", "evidence", "figure9", "runs"}
    assert names(out / "tables", ".csv") == names(out / "tables", ".tex") == tables
    assert all(Image.open(path).width >= 800 for path in out.glob("figures/*.png"))
    assert {source.partition(":")[0] for source in re.findall('src="([^"]*)', page)} == {"data"}
    assert {link.partition(":")[0] for link in re.findall('href="([^"#]+)', page)} == {"data"}
    assert str(tmp_path) not in page
    links = re.findall(r"]\((.*)\)", (out / "report.md").read_text("utf-8"))
    assert {(out / link).is_file() for link in links} == {True}

    shutil.rmtree(images)
    page = report(shutil.move(runs / "typeii", tmp_path / "moved"), out)
    assert names(out / "figures", ".png") == formulas | {"ood_histograms", "ood_roc"}
    assert {"summary", "labels", "table1"} <= names(out / "tables", ".csv")
    assert "its images are no longer in" in page
    assert html.escape(ODD_LABELS[0]) in page
    assert "<i>" not in page


def test_a_trained_run_gets_its_own_page(digits_run, tmp_path):
    run = RunFolder(digits_run)
    page = report(digits_run, tmp_path)
    assert f">{run.metrics()['val']['map']:.3f}<" in page
    assert f"a and b from estimator={run.config()['estimator']}" in page
    assert re.findall("<h2>(.*)</h2>", page)[0] == "Is it good enough?"
    assert "The paper&#39;s claims" not in page
    figures = names(tmp_path / "figures", ".png")
    assert {"model_gallery", "work", "learning_curve", "ood_roc"} <= figures
    assert "The paper&#39;s claims" in report(digits_run, tmp_path, "--paper")
    assert {"gallery", "figure6"} <= names(tmp_path / "figures", ".png") - figures


def test_runs_without_their_predictions_keep_their_tables(tmp_path):
    for loss in ("bce", "typeii"):
        shutil.rmtree(make_run(tmp_path / loss, loss, scores={"jointenergy": 1}).path / "predictions")
    assert "val.npz is missing" in report(tmp_path, tmp_path / "out")
    assert {"claims", "table1", "table2", "labels-bce"} <= names(tmp_path / "out" / "tables", ".csv")


@pytest.mark.parametrize(
    ("path", "out", "message"),
    [
        ("absent", "out", "does not exist"),
        ("site", "out", "holds no run"),
        ("run/run.json", "out", "is a file"),
        ("run", "site/index.html", "is a file"),
        ("run", "site", "--overwrite"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(tmp_path, capsys, path, out, message):
    make_run(tmp_path / "run")
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "index.html").write_text("mine")
    before = sorted(tmp_path.rglob("*"))
    assert main(["report", str(tmp_path / path), "--out", str(tmp_path / out)]) == 2
    assert message in capsys.readouterr().err
    assert sorted(tmp_path.rglob("*")) == before
    assert (tmp_path / "site" / "index.html").read_text() == "mine"
