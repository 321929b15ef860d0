"""What a server needs of a model: bytes in, several threads, and few imports."""

import base64
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import requests
import tifffile
from commands import REPOSITORY, free_port, train
from PIL import Image

import labelwise
from labelwise.cli.main import main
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


def slow_imports_of_predict(run, image, out, *words):
    code = "import sys; from labelwise.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    words = ["predict", run, image, "--out", out, "--recall", "0.8", *words]
    printed = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True, check=True)
    assert out.exists()
    slow = {"pytorch_lightning", "hydra", "omegaconf", "wandb", "matplotlib", "sklearn", "transformers"}
    return (slow | {"timm", "torch._dynamo", "sympy"}) & set(printed.stdout.split())


@pytest.mark.parametrize(
    ("name", "needed"), [("dinov2", set()), ("plug_ins", {"timm", "torch._dynamo", "sympy"})]
)
def test_predict_imports_nothing_that_only_training_or_drawing_needs(paths, tmp_path, name, needed):
    """The second is a network of timm's, which imports torchvision and so torch's compiler."""
    run = REPOSITORY / "tests/released/v1/runs" / name
    own_code = "--config-dir", run.parent.parent / "mine"
    assert slow_imports_of_predict(run, paths[0], tmp_path / "out.csv", *own_code) <= needed


def test_a_saved_resnet_predicts_as_its_run_did_and_draws_maps_without_timm(tmp_path):
    train(run := tmp_path / "run", "backbone=resnet18", "backbone.weights=random", "trainer.max_epochs=1")
    stored = RunFolder(run).predictions("val")
    images, opened = stored.manifest.paths(), labelwise.load(run, "cpu")
    np.testing.assert_allclose(opened.predict(images).logits, stored.logits, atol=1e-4)
    assert np.isfinite(opened.heatmaps(images[0])).all()
    assert not slow_imports_of_predict(run, images[0], tmp_path / "out.csv")


def example_with(text):
    blocks = re.findall(r"^```python\n(.*?)^```", (REPOSITORY / "docs/serving.md").read_text(), re.M | re.S)
    (code,) = (block for block in blocks if text in block)
    return code


def test_the_guides_server_answers_as_the_model_does(digits_run, model, paths, tmp_path):
    (tmp_path / "serve.py").write_text(example_with("litserve"))
    shutil.copytree(digits_run, tmp_path / "my-run")
    address = f"http://127.0.0.1:{(port := free_port())}"
    server = subprocess.Popen([sys.executable, "serve.py", port], cwd=tmp_path, start_new_session=True)
    session = requests.Session()
    session.trust_env = False

    def is_ready():
        with suppress(requests.ConnectionError):
            return session.get(f"{address}/health").ok

    def posted(content):
        return session.post(f"{address}/predict", json={"image": base64.b64encode(content).decode()})

    try:
        while not is_ready():
            assert server.poll() is None
            time.sleep(0.05)
        assert posted(b"not an image").status_code == 400
        expected = model.predict(paths[0], precision=0.9, recall=0.9).decision[0]
        assert posted(paths[0].read_bytes()).json() == dict(zip(model.labels, expected, strict=True))
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_the_guides_onnx_example_needs_no_torch(digits_run, model, paths, tmp_path):
    assert main(["export", str(digits_run), "--out", str(tmp_path / "model.onnx")]) == 0
    (tmp_path / "new-images").mkdir()
    shutil.copy(paths[0], tmp_path / "new-images")
    code = "import sys; sys.modules.update(torch=None, labelwise=None)\n" + example_with("onnxruntime")
    label, probability = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, text=True
    ).split()
    expected = model.predict(paths[0]).probability[0]
    assert label == model.labels[expected.argmax()]
    assert float(probability) == pytest.approx(expected.max(), abs=1e-4)
