"""Forward passes over many pictures: on every core, and exact on any number of processes."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from labelwise import console
from labelwise.data.images import BrokenImageError
from labelwise.data.manifest import Manifest
from labelwise.features.decoding import Decoded, Decoder, decode_batches
from labelwise.model.classifier import Classifier
from labelwise.model.features import spilling_tensor
from labelwise.model.packed_transformer import is_packed
from labelwise.model.preprocessing import Picture
from labelwise.runtime import ranks
from labelwise.runtime.devices import Runtime
from labelwise.runtime.threads import map_on_cores
from labelwise.uncertainty.outputs import Columns, Outputs, join_batches

Item = TypeVar("Item")
OnBroken = Callable[[str], None]  # Takes the message for a picture that cannot be read


def refuse(problem: str) -> None:
    raise BrokenImageError(problem)


class Passed(NamedTuple):
    columns: Columns  # Of the pictures that could be read
    problems: list[str | None]  # For every picture, why it could not

    def read(self, on_broken: OnBroken) -> list[bool]:
        """Which pictures were."""
        for problem in filter(None, self.problems):
            on_broken(problem)
        return [problem is None for problem in self.problems]

    def whole(self) -> Columns:
        self.read(refuse)
        return self.columns


def passes(
    work: Callable[[Tensor], Columns],
    pictures: Iterable[Picture],
    count: int,
    fast: Classifier,
    runtime: Runtime,
    title: str,
) -> Iterator[Passed]:
    """`work` on the pixels of `count` pictures, a batch at a time, in order. It runs the network `fast`."""

    @torch.no_grad()
    def passed(batch: Decoded) -> Passed:
        problems = [batch.broken.get(place) for place in range(len(batch.pixels) + len(batch.broken))]
        return Passed(work(batch.pixels) if len(batch.pixels) else {}, problems)

    size, steps = runtime.inference_batch_size, fast.preprocessing
    batches = math.ceil(count / size)
    if not is_packed(fast):
        return map(passed, decode_batches(batched(pictures, size), batches, steps, runtime, title))
    # Each alone, also since eight bits magnify the least difference that a batch or a thread makes.
    alone = map_on_cores(lambda picture: passed(Decoder(steps)[[picture]]), pictures)
    joined = map(_joined, batched(alone, size))
    return console.progress(joined, title, batches) if batches > 1 else joined


def _joined(parts: Sequence[Passed]) -> Passed:
    read = [part.columns for part in parts if part.columns]
    columns = {name: torch.cat([each[name] for each in read]) for name in (read[0] if read else ())}
    return Passed(columns, [problem for part in parts for problem in part.problems])


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def forward_pass(fast: Classifier, manifest: Manifest, runtime: Runtime) -> Outputs:
    """Every image's outputs, in order. The ranks share the work, and each gets all of it."""
    slices = ranks.own_batches(len(manifest), runtime.inference_batch_size)
    paths = (path for rows in slices for path in manifest.take(rows).paths())
    count = sum(rows.stop - rows.start for rows in slices)
    passed = passes(lambda pixels: fast(pixels).tensors(), paths, count, fast, runtime, "Predicting")
    own = join_batches(map(Passed.whole, passed), count, spilling_tensor)
    parts = [part for part in ranks.gather({name: value.numpy() for name, value in own.items()}) if part]
    if len(parts) > 1:
        parts = [{name: np.concatenate([part[name] for part in parts]) for name in parts[0]}]
    return Outputs(**{name: torch.from_numpy(value) for name, value in parts[0].items()})
