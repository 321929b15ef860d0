"""Where `tag`'s time goes, by torch's profiler, on one core."""

from collections import Counter
from collections.abc import Iterator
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
    "mkldnn::_linear_pointwise": "The pooling head's products in float32",
    "aten::mkldnn_convolution": "Attention's products, and the patches' embedding",
    "aten::_softmax": "Attention's softmax",
    "aten::native_layer_norm": "Norms",
}
_ROTATIONS, _SMALL = "Rotations before rounding", "Scales, rounding, sums and copies"
_OUTSIDE = "Outside torch: decoding, hashing, writing and Python"


def _kind(event: Any) -> str:
    is_rotation = event.key == "mkldnn::_linear_pointwise" and event.input_shapes[1] == [64, 64]
    return _ROTATIONS if is_rotation else _KINDS.get(event.key, _SMALL)


def _milliseconds(setting: Setting) -> Counter[str]:
    """An image. A call on two images shows what the start takes."""
    torch.set_num_threads(1)
    forget_features()
    images, calls = repeated_images(setting.val or setting.table, _IMAGES + 6), []
    for rows in (slice(2), slice(2, 4), slice(4, None)):
        folder, spent = linked(setting, images.take(rows)), Counter[str]()
        words = "tag", folder, "--labels", ",".join(images.labels), "--out", f"{folder}.csv"
        with torch.profiler.profile(record_shapes=True) as profile:
            whole = 1e3 * seconds(lambda words=words: command(*words))
        for event in profile.key_averages(group_by_input_shape=True):
            spent[_kind(event)] += event.self_cpu_time_total / 1e3
        spent[_OUTSIDE] = whole - spent.total()
        calls.append(spent)
    return Counter({kind: time / _IMAGES for kind, time in (calls[2] - calls[1]).items()})


def profile(setting: Setting) -> Iterator[Row]:
    spent = apart(_milliseconds, setting, environment=as_in_a_command())
    for kind, time in spent.most_common():
        whole = f"an image: {spent.total():.0f} ms"
        yield Row(f"Profile of `tag`: {kind}", f"{time:.1f} ms", whole, 100 * time / spent.total(), "%")
