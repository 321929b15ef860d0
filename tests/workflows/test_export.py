import json
import shutil
import sys

import numpy as np
import pytest
import torch
from PIL import Image

import labelwise
from labelwise.cli.main import main
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_model, save_model

onnxruntime = pytest.importorskip("onnxruntime")


@pytest.fixture(scope="module")
def confident(digits_run, tmp_path_factory):
    """The run's model, with logits far out in the tails for some labels."""
    folder = tmp_path_factory.mktemp("confident")
    classifier, posthoc = load_model(digits_run)
    classifier.head.linear.bias.data[:8] += torch.tensor([-30, 0, 0, -20, -200, 0, 100, -120])
    save_model(folder, classifier, posthoc)
    shutil.copytree(digits_run / "predictions", folder / "predictions")
    return folder


@pytest.fixture(scope="module")
def exported(confident, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "model.onnx"
    assert main(["export", str(confident), "--out", str(path), "--precision=0.8", "--recall=0.9"]) == 0
    return path


@pytest.mark.parametrize("count", [1, 7])
def test_the_file_alone_gives_what_predict_gives(digits_run, confident, exported, count):
    session = onnxruntime.InferenceSession(exported)
    metadata = {name: json.loads(text) for name, text in session.get_modelmeta().custom_metadata_map.items()}
    size = metadata["preprocessing"]["width"], metadata["preprocessing"]["height"]
    paths = [RunFolder(digits_run).predictions("train").manifest.path(row) for row in range(count)]
    pixels = np.stack([Image.open(path).convert("RGB").resize(size, Image.BILINEAR) for path in paths])
    *outputs, codes = session.run(None, {"pixels": pixels.transpose(0, 3, 1, 2).astype(np.float32) / 255})

    expected = labelwise.load(confident).predict(paths, precision=0.8, recall=0.9)
    *names, last = [output.name for output in session.get_outputs()]
    assert names[:3] == ["probability", "aleatoric", "epistemic"]
    assert tuple(metadata["labels"]) == expected.labels
    for name, found in zip(names, outputs, strict=True):
        np.testing.assert_allclose(found, getattr(expected, name), rtol=2e-3, atol=1e-4, err_msg=name)

    terms, found = metadata[last], dict(zip(names, outputs, strict=True))
    assert (last, terms["precision"]["level"], terms["recall"]["level"]) == ("decision", 0.8, 0.9)
    yes_from = np.array(terms["yes_from"], float)  # NaN for a label that has not earned a yes
    cases = [found["is_ood"][:, None], found["calibrated"] >= yes_from]
    answers = np.select([*cases, found["calibrated"] < terms["no_below"]], ["ask", "yes", "no"], "ask")
    assert count == 1 or set(answers.flat) == {"yes", "no", "ask"}
    np.testing.assert_array_equal(answers, expected.decision)
    np.testing.assert_array_equal(found["predicted"], answers == "yes")
    np.testing.assert_array_equal(np.vectorize(terms["codes"].get)(answers), codes)


def test_it_is_one_file_with_no_local_paths(exported):
    assert list(exported.parent.iterdir()) == [exported]
    assert b"classifier.py" not in exported.read_bytes()


def test_a_file_that_disagrees_with_pytorch_is_not_kept(confident, exported, tmp_path, monkeypatch, capsys):
    import onnx

    def write_with_a_wrong_bias(graph, example, names, path):
        model = onnx.load(exported)
        (bias,) = (tensor for tensor in model.graph.initializer if tensor.name.endswith("head.linear.bias"))
        bias.raw_data = (onnx.numpy_helper.to_array(bias) + 0.1).tobytes()
        onnx.save(model, path)

    monkeypatch.setattr("labelwise.inference.onnx_file._write", write_with_a_wrong_bias)
    assert main(["export", str(confident), "--out", str(tmp_path / "model.onnx")]) == 2
    assert "differs from PyTorch's" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_an_existing_file_is_kept(digits_run, exported, capsys):
    assert main(["export", str(digits_run), "--out", str(exported)]) == 2
    assert "--overwrite" in capsys.readouterr().err


def test_a_missing_extra_is_named(digits_run, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    assert main(["export", str(digits_run), "--out", str(tmp_path / "model.onnx")]) == 2
    assert "pip install '.[onnx]'" in capsys.readouterr().err
