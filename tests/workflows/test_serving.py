"""What a server needs of a model: bytes in, several threads, and few imports."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import labelwise
from labelwise.runs.folder import RunFolder


@pytest.fixture(scope="module")
def model(digits_run):
    return labelwise.load(digits_run, "cpu")


@pytest.fixture(scope="module")
def paths(digits_run):
    return [Path(path) for path in RunFolder(digits_run).predictions("val").manifest.paths()[:24]]


def test_a_files_bytes_give_what_the_file_gives(model, paths, tmp_path):
    picture, turned = Image.open(paths[0]).convert("RGB"), Image.Exif()
    turned[0x0112] = 6
    picture.resize((900, 600)).save(tmp_path / "large.jpg", exif=turned)
    tifffile.imwrite(tmp_path / "deep.tif", np.asarray(picture, np.uint16) * 257)
    files = [paths[0], tmp_path / "large.jpg", tmp_path / "deep.tif"]
    contents = [
        kind(path.read_bytes()) for kind, path in zip((bytes, bytearray, memoryview), files, strict=True)
    ]
    np.testing.assert_array_equal(model.predict(contents).probability, model.predict(files).probability)
    assert len(model.predict(contents[0])) == len(model.heatmaps(contents[1])) == 1


@pytest.mark.parametrize(("length", "reason"), [(0, "it is empty"), (4, "not an image"), (200, "damaged")])
def test_broken_bytes_are_named_by_their_position(model, paths, length, reason):
    content = paths[0].read_bytes()
    with pytest.raises(labelwise.LabelwiseError, match=f"1: .*{reason}"):
        model.predict([content, content[:length]])


def test_threads_that_share_a_model_get_their_own_answers(digits_run, model, paths):
    shared = labelwise.load(digits_run, "cpu")

    def answer(predictor, number):
        result = predictor.predict(paths[number].read_bytes(), recall=(0.7, 0.8, 0.9)[number % 3])
        return result.decision.tolist(), result.epistemic.tolist(), predictor.heatmaps(paths[number]).tolist()

    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(answer, [shared] * len(paths), range(len(paths))))
    assert together == [answer(model, number) for number in range(len(paths))]


def test_predict_imports_nothing_that_only_training_or_drawing_needs(digits_run, paths, tmp_path):
    code = "import sys; from labelwise.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    words = ["predict", digits_run, paths[0], "--out", tmp_path / "out.csv", "--recall", "0.8"]
    printed = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True, check=True)
    assert (tmp_path / "out.csv").exists()
    assert not {"pytorch_lightning", "hydra", "wandb", "matplotlib", "sklearn"} & set(printed.stdout.split())
