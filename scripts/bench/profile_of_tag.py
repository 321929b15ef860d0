"""Where `tag`'s time goes, on one core. Torch's own profiler would make it two fifths slower."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import patch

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
)

from labelwise.model import packed_transformer, products
from labelwise.model.classifier import Classifier
from labelwise.model.preprocessing import Preprocessing

_IMAGES = 128
_ROTATIONS, _OUTSIDE = "Rotations before rounding", "The cache, the head, and writing"
_PARTS = [
    (products.EightBitProduct, "_of_codes", "Products in eight bits, with their activations"),
    (products.EightBitProduct, "forward", "Rounding, scales and sums"),
    (products.EightBitProduct, "add_to", "Rounding, scales and sums"),
    (products, "_mixed", _ROTATIONS),
    (products.Product, "forward", "Products in float32"),
    (packed_transformer, "_attended", "Attention"),
    (Classifier, "crop_features", "Norms, and the rest of the network"),
    (Preprocessing, "pixels", "Decoding"),
]


class _Clock:
    """Gives each moment to the innermost part that is running."""

    def __init__(self) -> None:
        self.spent, self._running, self._since = Counter[str](), [_OUTSIDE], time.perf_counter()

    def timed(self, function: Callable[..., Any], part: str) -> Callable[..., Any]:
        def running(*arguments: Any) -> Any:
            self.lap()
            # A rotation is itself a product.
            self._running.append(_ROTATIONS if self._running[-1] == _ROTATIONS else part)
            result = function(*arguments)
            self.lap()
            self._running.pop()
            return result

        return running

    def lap(self) -> None:
        now = time.perf_counter()
        self.spent[self._running[-1]] += 1e3 * (now - self._since)
        self._since = now


def _milliseconds(setting: Setting) -> Counter[str]:
    """An image. One call fills the names' cache, and another on two images shows what the start takes."""
    torch.set_num_threads(1)
    forget_features()
    images, clock = repeated_images(setting.val or setting.table, _IMAGES + 6), _Clock()
    for owner, name, part in _PARTS:
        patch.object(owner, name, clock.timed(getattr(owner, name), part)).start()

    def tag(rows: slice) -> Counter[str]:
        folder, before = linked(setting, images.take(rows)), clock.spent.copy()
        command("tag", folder, "--labels", ",".join(images.labels), "--out", f"{folder}.csv")
        clock.lap()
        return clock.spent - before

    _, start, whole = map(tag, (slice(2), slice(2, 4), slice(4, None)))
    return Counter({part: taken / _IMAGES for part, taken in (whole - start).items()})


def profile(setting: Setting) -> Iterator[Row]:
    spent = apart(_milliseconds, setting, environment=as_in_a_command())
    for part, taken in spent.most_common():
        whole = f"an image: {spent.total():.0f} ms"
        yield Row(f"Profile of `tag`: {part}", f"{taken:.1f} ms", whole, 100 * taken / spent.total(), "%")
