"""Where `tag`'s time goes, by torch's profiler, on one core."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from harness import (
    Row,
    Setting,
    apart,
    as_in_a_command,
    command,
    forget_features,
    linked,
    repeated_images,
    seconds,
)

_IMAGES = 32
_KINDS = {
    "onednn::qlinear_pointwise": "Products in eight bits, with their activations",
    "mkldnn::_linear_pointwise": "Products in float32",
    "aten::mkldnn_convolution": "Attention's products, and the patches' embedding",
    "aten::_softmax": "Attention's softmax",
    "aten::native_layer_norm": "Norms",
}
_ROTATIONS, _SMALL = "Rotations before rounding", "Other activations, sums, scales, rounding and copies"
_OUTSIDE = "Outside torch: decoding, hashing, writing and Python"


def _kind(event: Any) -> str:
    is_rotation = event.key == "mkldnn::_linear_pointwise" and event.input_shapes[1] == [64, 64]
    return _ROTATIONS if is_rotation else _KINDS.get(event.key, _SMALL)


def _milliseconds(setting: Setting) -> Counter[str]:
    """An image. One call fills the names' cache, and another on two images shows what the start takes."""
    torch.set_num_threads(1)
    forget_features()
    images = repeated_images(setting.val or setting.table, _IMAGES + 6)

    def tag(rows: slice) -> None:
        folder = linked(setting, images.take(rows))
        command("tag", folder, "--labels", ",".join(images.labels), "--out", f"{folder}.csv")

    tag(slice(2))
    start, whole = (_profiled(partial(tag, rows)) for rows in (slice(2, 4), slice(4, None)))
    return Counter({kind: time / _IMAGES for kind, time in (whole - start).items()})


def _profiled(work: Callable[[], None]) -> Counter[str]:
    with torch.profiler.profile(record_shapes=True) as profiler:
        whole = 1e3 * seconds(work)
    spent = Counter[str]()
    for event in profiler.key_averages(group_by_input_shape=True):
        spent[_kind(event)] += event.self_cpu_time_total / 1e3
    spent[_OUTSIDE] = whole - spent.total()
    return spent


def profile(setting: Setting) -> Iterator[Row]:
    spent = apart(_milliseconds, setting, environment=as_in_a_command())
    for kind, time in spent.most_common():
        whole = f"an image: {spent.total():.0f} ms"
        yield Row(f"Profile of `tag`: {kind}", f"{time:.1f} ms", whole, 100 * time / spent.total(), "%")
