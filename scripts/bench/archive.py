"""Tagging a large archive on a CPU: the whole commands, beside the loop that `transformers` teaches."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from harness import (
    Row,
    Setting,
    against,
    apart,
    cpu_facts,
    forget_features,
    linked,
    python,
    repeated_images,
    trained_run,
)
from photos import write_photos
from PIL import Image

from labelwise.data.manifest import Manifest
from labelwise.model.siglip import MODEL

_IMAGES_A_STEP, _PLAIN_SHARE = 16, 4

# These hold the libraries to an older CPU's instructions. Its caches and clock stay this one's.
_AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
_HELD_BY_FLAG = {
    "with bfloat16": {"avx512_bf16": {}},
    "with VNNI and no bfloat16": {
        "avx_vnni": _AVX2 | {"ONEDNN_MAX_CPU_ISA": "AVX2_VNNI"},
        # Held by itself, oneDNN would emulate bfloat16.
        "avx512_bf16": {"ONEDNN_MAX_CPU_ISA": "AVX512_CORE_VNNI", "ATEN_CPU_CAPABILITY": "avx2"},
        "avx512_vnni": {},
    },
    "with AVX2 alone": {"avx2": _AVX2},
}


class Rate(NamedTuple):
    """Of images."""

    a_second: float
    a_cpu_second: float


def _rate(work: Callable[[Manifest], object], images: Manifest) -> Rate:
    """With the start taken out, which a first and a second call on two images show."""
    took = []
    for some in (images.take(slice(2)), images.take(slice(2, 4)), images.take(slice(4, None))):
        wall, cpu = time.perf_counter(), sum(os.times()[:4])
        work(some)
        took.append((time.perf_counter() - wall, sum(os.times()[:4]) - cpu))
    return Rate(*((len(images) - 6) / (whole - start) for start, whole in zip(*took[1:], strict=True)))


def _ours(setting: Setting, images: Manifest, verb: str) -> Rate:
    forget_features()
    model = ["--labels", ",".join(images.labels)] if verb == "tag" else [trained_run(setting, MODEL)]

    def work(some: Manifest) -> None:
        folder = linked(setting, some)
        python("-m", "labelwise", verb, *model, folder, "--out", f"{folder}.csv")

    return _rate(work, images)


def _plain(setting: Setting, images: Manifest) -> Rate:
    """The whole images' features alone, which is less than labelwise computes."""
    from transformers import AutoImageProcessor, SiglipVisionModel

    processor, model = AutoImageProcessor.from_pretrained(MODEL), SiglipVisionModel.from_pretrained(MODEL)

    @torch.inference_mode()
    def work(some: Manifest) -> None:
        for start in range(0, len(some), setting.batch_size):
            paths = some.paths()[start : start + setting.batch_size]
            model(**processor([Image.open(path).convert("RGB") for path in paths], return_tensors="pt"))

    return _rate(work, images.take(slice(4 + len(images) // _PLAIN_SHARE)))


def _medians(setting: Setting, *sides: Callable[[], Rate], environment: dict[str, str]) -> list[Rate]:
    turns = [[apart(side, environment=environment) for side in sides] for _ in range(setting.repeats)]
    return [Rate(*map(statistics.median, zip(*rates, strict=True))) for rates in zip(*turns, strict=True)]


@contextmanager
def _two_busy_processes() -> Iterator[None]:
    with ExitStack() as running:
        for _ in range(2):
            process = running.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            running.callback(process.kill)
        yield


def _beside_busy_processes(side: Callable[[], Rate]) -> Rate:
    with _two_busy_processes():
        return side()


def _images(setting: Setting, table: Path) -> Manifest:
    return repeated_images(table, 4 + _IMAGES_A_STEP * setting.steps)


def tag_rate(setting: Setting) -> float:
    """Images a second, the first time."""
    return apart(_ours, setting, _images(setting, setting.table), "tag").a_second


def tagging(setting: Setting) -> Iterator[Row]:
    trained_run(setting, MODEL)
    images = _images(setting, setting.table)
    sides = {f"`{verb}`": partial(_ours, setting, images, verb) for verb in ("tag", "predict")}
    for cpu, ways in _HELD_BY_FLAG.items():
        held = next((ways[flag] for flag in ways if flag in cpu_facts()["flags"].split()), None)
        if held is None:
            yield Row(f"`tag` and `predict`, {cpu}", "This CPU lacks it", "", None, "")
            continue
        plain, *ours = _medians(setting, partial(_plain, setting, images), *sides.values(), environment=held)
        for name, rate in zip(sides, ours, strict=True):
            yield against(f"{name}, {cpu}", rate.a_second, plain.a_second, "plain")


def large_photos(setting: Setting) -> Iterator[Row]:
    count = 4 + _IMAGES_A_STEP * setting.steps // 2
    photos = repeated_images(write_photos(setting.scratch / "twelve", count, (4000, 3000)), count)
    sides = partial(_ours, setting, photos, "tag"), partial(_plain, setting, photos)
    ours, plain = _medians(setting, *sides, environment={})
    yield against("`tag`, 12 megapixels", ours.a_second, plain.a_second, "plain")


def busy_machine(setting: Setting) -> Iterator[Row]:
    images = _images(setting, setting.table)
    for name, side in {
        "`tag`": partial(_ours, setting, images, "tag"),
        "The plain loop": partial(_plain, setting, images),
    }.items():
        busy, idle = _medians(setting, partial(_beside_busy_processes, side), side, environment={})
        yield Row(
            f"{name} beside two busy processes",
            f"{busy.a_cpu_second:.1f} images a CPU second",
            f"idle: {idle.a_cpu_second:.1f}",
            busy.a_cpu_second / idle.a_cpu_second,
            "×",
        )
