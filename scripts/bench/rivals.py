"""The tagger's network in ONNX Runtime and in OpenVINO, each as its manual has it for throughput.

All sides decode the same files in the same way, on every core, and give each image's and each patch's
features. A rival is as accurate if it keeps mAP within 0.005 of float32's on every set of images, or if it
errs at most twice as much on the first.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from harness import Row, Setting, against, apart, as_in_a_command, repeated_images, seconds
from torch import Tensor

from labelwise.data.images import DEFAULT_DECODING
from labelwise.data.manifest import Manifest
from labelwise.data.table.label_table import read_label_table
from labelwise.features.formats import for_inference
from labelwise.inference.tagger import names_classifier
from labelwise.metrics.ranking import average_precisions
from labelwise.model.classifier import Classifier
from labelwise.model.features import Features
from labelwise.runtime.devices import Runtime
from labelwise.runtime.host import keep_freed_memory, usable_cores
from labelwise.runtime.threads import map_on_cores

os.environ["CI"] = "true"  # Or OpenVINO and NNCF would report their use to Intel.

_IMAGES_A_STEP, _CALIBRATION_IMAGES = 32, 32
_MOST_MAP_CHANGE, _MOST_TIMES_OUR_ERROR = 0.005, 2

Network = Callable[[Tensor], tuple[Tensor, Tensor]]  # From one normalised image to its features


class Measured(NamedTuple):
    rate: float
    mean_aps: np.ndarray  # From names alone, on each set
    features: np.ndarray  # Of the first set


def _classifier(images: Manifest) -> Classifier:
    return names_classifier(
        dict(zip(images.labels, images.labels, strict=True)), "pretrained", DEFAULT_DECODING
    )[0]


def _normalised(classifier: Classifier, path: str) -> Tensor:
    return ((classifier.preprocessing.pixels(path) / 255 - classifier.mean) / classifier.std)[
        None
    ].contiguous()


def _export(images: Manifest, file: Path) -> None:
    classifier = _classifier(images)
    torch.onnx.export(classifier.backbone, (_normalised(classifier, images.paths()[0]),), file, verbose=False)


def _ours(classifier: Classifier) -> Network:
    return for_inference(classifier, Runtime.choose("cpu")).backbone


def _onnx_runtime(file: Path, quantised: str, classifier: Classifier) -> Network:
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    source, file = file, file.with_stem(quantised) if quantised else file
    if quantised == "dynamic":
        quantize_dynamic(source, file, op_types_to_quantize=["MatMul"], per_channel=True)
    elif quantised == "blocks":
        quantiser = MatMulNBitsQuantizer(str(source), bits=8, is_symmetric=True, accuracy_level=4)
        quantiser.process()
        quantiser.model.save_model_to_file(str(file))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Each core calls it with an image of its own.
    session = onnxruntime.InferenceSession(file, options)
    name = session.get_inputs()[0].name
    return lambda image: tuple(map(torch.from_numpy, session.run(None, {name: image.numpy()})))


def _openvino(file: Path, numbers: str, calibration: Manifest, classifier: Classifier) -> Network:
    import nncf
    import openvino

    model = (core := openvino.Core()).read_model(file)
    if numbers == "dynamic":
        model = nncf.compress_weights(model)
    elif numbers == "static":
        shown = nncf.Dataset([_normalised(classifier, path).numpy() for path in calibration.paths()])
        model = nncf.quantize(
            model, shown, model_type=nncf.ModelType.TRANSFORMER, subset_size=len(calibration)
        )
    options = {
        "PERFORMANCE_HINT": "THROUGHPUT",
        "NUM_STREAMS": usable_cores(),
        "ENABLE_HYPER_THREADING": True,
    }
    options |= {"INFERENCE_PRECISION_HINT": "f32"} if numbers in ("float32", "dynamic") else {}
    compiled, own = core.compile_model(model, "CPU", options), threading.local()

    def network(image: Tensor) -> tuple[Tensor, Tensor]:
        own.request = getattr(own, "request", None) or compiled.create_infer_request()
        return tuple(map(torch.from_numpy, own.request.infer(image.numpy()).to_tuple()))

    return network


def _on_set(network: Network, images: Manifest) -> tuple[float, float, np.ndarray]:
    """The seconds, the mAP and the features."""
    classifier, found = _classifier(images), []

    @torch.no_grad()
    def outputs(path: str) -> tuple[Tensor, Tensor]:
        features = Features(*network(_normalised(classifier, path)))
        return classifier.read(features).logits, features.pooled

    list(map_on_cores(outputs, images.paths()[:8]))
    took = seconds(lambda: found.extend(map_on_cores(outputs, images.paths())))
    logits, pooled = (torch.cat(each).numpy() for each in zip(*found, strict=True))
    return took, average_precisions(logits, images.targets)["map"], pooled


def _measured(opened: Callable[[Classifier], Network], sets: list[Manifest]) -> Measured:
    keep_freed_memory()
    with redirect_stdout(sys.stderr):  # NNCF's progress is no part of the table.
        network = opened(_classifier(sets[0]))
    took, mean_aps, features = zip(*(_on_set(network, images) for images in sets), strict=True)
    return Measured(sum(map(len, sets)) / sum(took), np.array(mean_aps), features[0])


def runtimes(setting: Setting) -> Iterator[Row]:
    images = repeated_images(setting.val or setting.table, _IMAGES_A_STEP * setting.steps)
    sets = [images, *(read_label_table(table).manifest for table in setting.others)]
    calibration = repeated_images(setting.table, _CALIBRATION_IMAGES)
    apart(_export, images, file := setting.scratch / "siglip.onnx")
    sides = {
        "ONNX Runtime, float32": partial(_onnx_runtime, file, ""),
        "ONNX Runtime, `quantize_dynamic`": partial(_onnx_runtime, file, "dynamic"),
        "ONNX Runtime, eight bits in blocks": partial(_onnx_runtime, file, "blocks"),
        "labelwise": _ours,
        "OpenVINO, as it chooses": partial(_openvino, file, "own", calibration),
        "OpenVINO, `compress_weights`": partial(_openvino, file, "dynamic", calibration),
        "OpenVINO, `quantize`": partial(_openvino, file, "static", calibration),
    }
    found = {
        name: apart(_measured, side, sets, environment=as_in_a_command()) for name, side in sides.items()
    }
    exact = found["ONNX Runtime, float32"]
    spread = np.sqrt(exact.features.var(0).sum())
    errors = {
        name: np.sqrt(np.square(each.features - exact.features).sum(1).mean()) / spread
        for name, each in found.items()
    }
    changes = {name: each.mean_aps - exact.mean_aps for name, each in found.items()}

    def described(name: str) -> str:
        change = ", ".join(f"{each:+.4f}" for each in changes[name])
        return f"{found[name].rate:.1f} images/s (mAP {change}; error {errors[name]:.2f})"

    ours, accurate = found["labelwise"], {}
    for name in (name for name in found if name != "labelwise"):
        rate, is_close = found[name].rate, errors[name] <= _MOST_TIMES_OUR_ERROR * errors["labelwise"]
        yield Row(
            f"The network beside {name}", described("labelwise"), described(name), ours.rate / rate, "×"
        )
        if is_close or np.abs(changes[name]).max() < _MOST_MAP_CHANGE:
            accurate[name] = rate
    best = max(accurate, key=accurate.__getitem__)
    yield against("The best of those that are as accurate", ours.rate, accurate[best], best)
