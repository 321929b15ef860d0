import gc
import json
import shutil
import sys
from contextlib import ExitStack

import memory
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import labelwise
from labelwise.cli.main import main
from labelwise.heads.posthoc import PostHoc
from labelwise.inference.predictor import Predictor
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_model, save_model

COLUMNS = ["image", "label", "probability", "calibrated", "predicted", "a", "b", "aleatoric", "epistemic"]
COLUMNS += ["familiarity", "is_ood"]
READERS = {
    "csv": lambda path: pd.read_csv(path, dtype={"label": str}),
    "parquet": pd.read_parquet,
    "jsonl": lambda path: pd.DataFrame(map(json.loads, path.read_text().splitlines())),
}


@pytest.fixture(scope="module")
def model(digits_run):
    return labelwise.load(digits_run)


@pytest.fixture(scope="module")
def val(digits_run):
    return RunFolder(digits_run).predictions("val")


@pytest.fixture
def images(val, tmp_path, monkeypatch):
    """Twenty validation images in `images/`, which is more than a batch."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "images").mkdir()
    return [shutil.copy(val.manifest.path(row), f"images/{row:02}.png") for row in range(20)]


@pytest.mark.parametrize("suffix", READERS)
def test_each_format_holds_what_training_measured(digits_run, val, images, tmp_path, suffix):
    assert main(["predict", str(digits_run), "images", "--out", f"out.{suffix}"]) == 0
    rows = READERS[suffix](tmp_path / f"out.{suffix}")
    assert list(rows) == COLUMNS
    assert list(zip(rows.image, rows.label, strict=True)) == [(i, k) for i in images for k in val.labels]
    assert rows.predicted.dtype == rows.is_ood.dtype == bool
    p, strength = rows.probability, rows.a + rows.b
    np.testing.assert_allclose(p, torch.tensor(val.logits[:20]).sigmoid().ravel(), atol=1e-4)
    np.testing.assert_allclose(rows.a, val.a[:20].ravel(), rtol=1e-2)
    np.testing.assert_allclose(p, rows.a / strength, rtol=1e-4)
    np.testing.assert_allclose(rows.epistemic, rows.a * rows.b / strength**2 / (strength + 1), rtol=1e-4)
    np.testing.assert_allclose(rows.aleatoric, rows.epistemic * strength, rtol=1e-4)


@pytest.mark.parametrize("cores", [1, 8])  # Eight cores decode in worker processes.
def test_a_broken_image_is_named_and_the_rest_are_kept(
    digits_run, images, tmp_path, capsys, monkeypatch, cores
):
    monkeypatch.setattr("labelwise.runtime.devices.usable_cores", lambda: cores)
    (tmp_path / "images/03.png").write_bytes(b"not a picture")
    (tmp_path / "list.csv").write_text("image\nimages/05.png\ngone.png\nimages/04.png\n")
    assert main(["predict", str(digits_run), "images", "list.csv", images[0], "--out", "out.parquet"]) == 1
    assert {"03.png", "gone.png"} <= set(capsys.readouterr().err.replace("/", " ").replace(":", " ").split())
    rows = pd.read_parquet("out.parquet")
    first = rows[rows.label == rows.label[0]]
    assert first.image.tolist() == [*images[:3], *images[4:], images[5], images[4], images[0]]
    assert first.groupby("image").probability.agg(np.ptp).max() < 1e-5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("images --out kept.csv", "--overwrite"),
        ("images --out out.xlsx", ".parquet"),
        ("images nowhere --out out.csv", "nowhere does not exist"),
        ("empty --out out.csv", "no images in empty"),
        ("broken.jpg --out kept.csv --overwrite", "No image could be read"),
        ("images --out out.csv --false-alarm-rate 5", "0.05"),
    ],
)
def test_a_mistake_writes_nothing(digits_run, images, tmp_path, capsys, arguments, message):
    (tmp_path / "empty").mkdir()
    for name in ("kept.csv", "broken.jpg"):
        (tmp_path / name).write_text("mine")
    before = set(tmp_path.iterdir())
    assert main(["predict", str(digits_run), *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert set(tmp_path.iterdir()) == before
    assert (tmp_path / "kept.csv").read_text() == "mine"


def test_a_table_far_from_its_images_is_read_as_in_training(digits_run, images, tmp_path):
    run = RunFolder(shutil.copytree(digits_run, tmp_path / "run"))
    settings = run.settings()
    run.write_settings(
        settings.changed(data=settings.data.changed(root=str(tmp_path / "images"), image="photo"))
    )
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/list.csv").write_text("image,photo\n00.png,03.png\n01.png,04.png\n")
    assert main(["predict", "run", "tables/list.csv", "--out", "out.csv"]) == 0
    assert pd.read_csv("out.csv").image.unique().tolist() == ["03.png", "04.png"]


def test_the_false_alarm_rate_moves_the_flag(digits_run, images):
    main(["predict", str(digits_run), "images", "--out", "out.csv", "--false-alarm-rate", "0.5"])
    rows = pd.read_csv("out.csv")
    assert (rows.is_ood == (rows.familiarity < 0.5)).all()
    assert rows.is_ood[rows.familiarity > 0.05].any()


def test_a_name_is_no_formula_in_csv(digits_run, images):
    names = [shutil.copy(images[0], name) for name in ('=1+1,"x".png', "caf\udce9.png")]
    assert main(["predict", str(digits_run), *names, "--out", "out.csv"]) == 0
    assert pd.read_csv("out.csv").image.unique().tolist() == ['\'=1+1,"x".png', r"caf\xe9.png"]


def test_a_head_with_no_beta_leaves_those_cells_empty(digits_run, images, tmp_path, capsys):
    classifier, fitted = load_model(digits_run)
    classifier.head = labelwise.Head(classifier.head.linear.in_features, len(classifier.labels), "logit")
    state = {name: value for name, value in fitted.tensors().items() if not name.startswith("estimator.")}
    save_model(
        tmp_path / "bce", classifier, PostHoc.from_state(fitted.settings() | {"estimator": "trained"}, state)
    )
    for suffix, read in READERS.items():
        assert main(["predict", "bce", "images", "--out", f"out.{suffix}"]) == 0
        rows = read(tmp_path / f"out.{suffix}")
        assert rows.columns[rows.isna().any()].tolist() == ["a", "b", "aleatoric", "epistemic"]
        assert rows.a.isna().all()
        assert "nan" not in (tmp_path / "out.csv").read_text().lower()
        assert capsys.readouterr().err.count("labelwise evaluate RUN estimator=delta") == 1


def test_memory_does_not_grow_with_the_number_of_images(digits_run, images, monkeypatch):
    """What is still held after every tenth batch. A peak would count garbage that awaits collection."""
    held, results = [], Predictor.results

    def watched(*arguments):
        for number, result in enumerate(results(*arguments)):
            yield result
            if number == 0:  # After the first batch, whose imports are no growth
                until_the_end.enter_context(memory.traced())
            if number % 10 == 0:
                gc.collect()
                sys._clear_type_cache()  # Bounded, but slow to fill with attribute names
                held.append(memory.held())

    monkeypatch.setattr(Predictor, "results", watched)
    with ExitStack() as until_the_end:
        assert main(["predict", str(digits_run), *["images"] * 25, "--out", "out.csv"]) == 0
    assert len(held) == 7
    assert max(held[1:]) - held[1] < 100 * 400  # Bytes an image, for 400 more images. A path takes 500.


def test_every_kind_of_input_gives_the_same_result_in_any_batch(model, images, tmp_path):
    picture = Image.open(images[7]).convert("RGB").resize((101, 67))
    picture.save(images[7])
    array = np.asarray(picture)
    tensor = torch.tensor(array).permute(2, 0, 1)
    together = model.predict(images)
    forms = [
        images[7],
        tmp_path / images[7],
        picture,
        picture.convert("L"),
        array,
        tensor,
        tensor / 255,
        tensor[:1],
    ]
    for result in (
        *map(model.predict, forms),
        model.predict(forms),
        model.predict(torch.stack([tensor] * 2)),
    ):
        for name in ("probability", "epistemic", "familiarity"):
            found = getattr(result, name)
            np.testing.assert_allclose(found, getattr(together, name)[[7] * len(found)], atol=1e-4)
    assert len(model.predict(forms)) == len(forms)
    assert model.predict("images").images.tolist() == together.images.tolist() == list(images)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (torch.linspace(-2, 2, 300).reshape(3, 10, 10), "normalises them itself"),
        (torch.full((3, 8, 8), torch.nan), "nan"),
        (torch.zeros(3, 8, 8, dtype=torch.int64), "uint8"),
        (torch.zeros(5, 8, 8), "shape"),
        ([], "no images"),
        ([None], "NoneType"),
        (__file__, "Cannot read the image"),
    ],
    ids=range(7),
)
def test_what_is_no_image_is_refused(model, images, message):
    with pytest.raises(labelwise.LabelwiseError, match=message):
        model.predict(images)


def test_a_result_has_a_frame_a_beta_and_a_plot(model, images):
    result = model.predict(images)
    frame = result.to_frame()
    assert list(frame) == COLUMNS
    assert frame.set_index(["image", "label"]).epistemic[images[3], model.labels[2]] == result.epistemic[3, 2]
    np.testing.assert_allclose(result.beta.aleatoric, result.aleatoric, rtol=1e-4)
    assert sum(len(axes.images) for axes in result.plot([1, 19]).axes) == 2
