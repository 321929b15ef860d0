import io

import numpy as np
import pytest
import torch
from made_up_runs import make_run, rewrite, write_images
from matplotlib.text import Text
from PIL import Image
from scipy import stats

from labelwise import Dirichlet
from labelwise.drawing.gallery import gallery_figure
from labelwise.drawing.style import BLACK, GREY
from labelwise.paper import correlation, examples, figure9
from labelwise.report.gallery import run_gallery
from labelwise.report.runs import find_runs, grouped

PICTURE = Image.new("L", (30, 20))


def texts(figure):
    figure.savefig(io.BytesIO(), dpi=30)
    return {text.get_text(): text.get_color() for text in figure.findobj(Text)}


def test_the_gallery_shows_a_missed_true_label_in_black_and_each_betas_variance():
    labels = ["a", "b", "c", "d", "e", "f", "missed"]
    a, b = np.array([[9, 8, 7, 6, 5, 4, 0.1]]), np.ones((1, 7))
    shown = texts(gallery_figure([PICTURE], labels, a / (a + b), a, b, [[1, 0, 0, 0, 0, 0, 1]]))
    colours = {label: shown[label] for label in labels if label in shown}
    assert colours == {"a": BLACK, "b": GREY, "c": GREY, "d": GREY, "missed": BLACK}
    assert f"{stats.beta(0.1, 1).var():.4f}" in shown


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("evidence", [None, [[1e-38]], [[1e37]]])
def test_the_gallery_takes_one_label_of_any_name_and_any_beta(evidence):
    assert r"\$\nope\$" in texts(gallery_figure([PICTURE], [r"$\nope$"], [[0.5]], evidence, evidence))


def test_a_long_name_does_not_run_into_the_picture():
    figure = gallery_figure([PICTURE], ["W" * 30], [[0.5]], None, None)
    name = next(text for text in figure.findobj(Text) if text.get_text() == "W" * 30)
    assert name.get_window_extent().x0 > figure.axes[0].images[0].get_window_extent().x1


def test_a_runs_gallery_uses_the_estimated_betas_and_the_papers_the_trained(tmp_path):
    run = make_run(tmp_path / "run", root=write_images(tmp_path / "images"), strength=1)
    val = run.predictions("val")
    rewrite(run, "val", estimated_a=val.network.a * 199, estimated_b=val.network.b * 199)
    assert "Model bias\n0 to 0.0025" in texts(run_gallery(run))
    assert "Model bias\n0 to 0.25" in texts(
        examples.section(grouped(find_runs([run.path])[0])).plots[0].figure
    )


def test_figure9_of_a_model_with_no_beta_says_why_its_panels_are_empty(tmp_path):
    for fraction in (0.5, 1):
        make_run(tmp_path / str(fraction), "bce", settings={"data.fraction": fraction})
    (plot,) = figure9.section(grouped(find_runs([tmp_path])[0])).plots
    assert [len(axes.texts) for axes in plot.figure.axes] == [0, 1, 0, 1, 1, 0]
    assert "No trained a and b" in texts(plot.figure)


def test_pooled_correlation_is_that_of_sampled_labels():
    alpha = torch.tensor([[4, 3, 0.1], [0.2, 0.3, 5], [1, 2, 1]])
    random = np.random.default_rng(0)
    draws = [random.multinomial(1, random.dirichlet(row, 50_000)) for row in alpha.double().numpy()]
    expected = np.corrcoef(np.concatenate([draw - draw.mean(0) for draw in draws]).T)
    assert correlation.pooled_correlation(Dirichlet(alpha)) == pytest.approx(expected, abs=0.01)


def test_a_heat_map_of_many_classes_shows_some_and_says_so(tmp_path):
    make_run(tmp_path, "dirichlet", labels=tuple(f"class {k}" for k in range(60)))
    (plot,) = correlation.section(grouped(find_runs([tmp_path])[0])).plots
    assert "Of 60 classes, the 24" in plot.caption
    assert plot.figure.axes[0].images[0].get_array().shape == (24, 24)
