"""A model decodes as it was trained to, wherever it meets an image."""

import base64
import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from commands import TINY, assert_same_weights, refusal
from PIL import Image

import labelwise
from labelwise.cli.main import main
from labelwise.data.images import FIRST_DECODING, Decoding
from labelwise.report import gallery
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_model

TILES = np.random.default_rng(0).integers(256, size=(20, 16, 16, 5), dtype=np.uint8)
TILES[:2] //= 8
DEEP, SHOWN = np.round(TILES / 255 * 4095).astype(np.uint16), TILES[..., [4, 2, 0]]
SMALL = [*TINY[3:], "recipe.size=16", "trainer.max_epochs=1", "ood.gradients=false"]


def trained(folder, *overrides):
    table = ["data=table", f"data.train={folder / 'labels.csv'}"]
    return labelwise.train(*SMALL, *table, *overrides, f"hydra.run.dir={folder / 'run'}")


def pictures_in(figure):
    return {np.asarray(image.get_array()).tobytes() for axes in figure.axes for image in axes.images}


def with_table(folder, suffix):
    rows = "".join(f"{row:02}.{suffix},{'ab'[row % 2]}\n" for row in range(len(TILES)))
    (folder / "labels.csv").write_text("image,labels\n" + rows)
    return folder


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    folder = with_table(tmp_path_factory.mktemp("tiles"), "tif")
    for row, values in enumerate(DEEP):
        tifffile.imwrite(folder / f"{row:02}.tif", values, planarconfig="contig")
    trained(folder, "data.bands=[5,3,1]")
    return folder


def test_training_on_bands_is_training_on_the_pictures_that_they_make(tiles, tmp_path):
    for row, values in enumerate(SHOWN):
        Image.fromarray(values).save(tmp_path / f"{row:02}.png")
    val = RunFolder(tiles / "run").predictions("val").images.tolist()
    rows = (
        f"{row:02}.png,{'ab'[row % 2]},{'val' if f'{row:02}.tif' in val else 'train'}\n" for row in range(20)
    )
    (tmp_path / "labels.csv").write_text("image,labels,split\n" + "".join(rows))
    trained(tmp_path)
    assert_same_weights(tiles / "run", tmp_path / "run")


def test_files_and_arrays_are_decoded_as_in_training(tiles):
    model = labelwise.load(tiles / "run")
    result = model.predict(
        [tiles / "00.tif", DEEP[0], TILES[0], torch.tensor(TILES[0]).permute(2, 0, 1) / 255]
    )
    np.testing.assert_allclose(result.probability, result.probability[[0] * 4], atol=1e-6)
    assert pictures_in(result.plot(0)) == {SHOWN[0].tobytes()}
    with pytest.raises(labelwise.LabelwiseError, match=r"has 3 bands, and data\.bands asks for band 5"):
        model.predict(Image.fromarray(SHOWN[0]))


def test_the_gallery_and_the_review_show_what_the_model_saw(tiles, tmp_path):
    shown = {each.tobytes() for each in SHOWN}
    assert set() < pictures_in(gallery.run_gallery(RunFolder(tiles / "run"))) <= shown
    assert main(["review", str(tiles / "run"), "--out", str(tmp_path / "page.html")]) == 0
    thumbnails = re.findall(r"data:image/webp;base64,([^\"]+)", (tmp_path / "page.html").read_text())
    found = {Image.open(io.BytesIO(base64.b64decode(each))).tobytes() for each in thumbnails}
    assert set() < found <= shown


def test_evaluate_keeps_the_models_bands(tiles, tmp_path, capsys):
    run = shutil.copytree(tiles / "run", tmp_path / "run")
    assert main(["evaluate", str(run), "data=table", f"data.train={tiles / 'labels.csv'}"]) == 0
    assert load_model(run)[0].preprocessing.decoding == Decoding((5, 3, 1), bits=12)
    assert "cannot change data.bands" in refusal(capsys, "evaluate", run, "data.bands=[1,2,3]")


def test_check_takes_bands(tiles, capsys):
    table = str(tiles / "labels.csv")
    assert [main(["check", table, f"data.bands={bands}"]) for bands in ("[5,3,1]", 2, 6)] == [0, 0, 1]
    assert "it has 5 bands" in capsys.readouterr().out
    for bands in ("[0,1,2]", "[1,2]", "[]", "red"):
        assert "one band or three, counted from 1" in refusal(capsys, "check", table, f"data.bands={bands}")
    assert "one band or three" in refusal(capsys, "train", *TINY, "data.bands=[1,2]")


def test_a_released_model_decodes_as_it_did():
    model = labelwise.load(Path(__file__).parent.parent / "released/v1/runs/beta")
    scan = DEEP[5, ..., 0]
    result = model.predict([Image.fromarray(scan), np.round(scan / 257).astype(np.uint8)])
    np.testing.assert_allclose(*result.probability, atol=1e-6)


def test_a_run_resumes_under_the_rules_that_it_began_with(tmp_path):
    for row, values in enumerate(DEEP):
        Image.fromarray(values[..., 0]).save(tmp_path / f"{row:02}.png")
    trained(with_table(tmp_path, "png"))
    run = RunFolder(tmp_path / "run")
    record = {key: value for key, value in run.record().items() if key != "decoding"}
    (run / "run.json").write_text(json.dumps(record | {"status": "running"}))
    trained(tmp_path)
    assert run.decoding() == load_model(run.path)[0].preprocessing.decoding == FIRST_DECODING
    trained(tmp_path, "overwrite=true")
    assert run.decoding() == Decoding(bits=12)
