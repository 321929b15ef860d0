"""Decoding batches of images, in worker processes where there are cores for them."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from labelwise import console
from labelwise.data.images import BrokenImageError
from labelwise.data.manifest import Manifest
from labelwise.model.preprocessing import Picture, Preprocessing, stack_pixels
from labelwise.runtime import script
from labelwise.runtime.devices import Runtime
from labelwise.runtime.host import usable_cores
from labelwise.runtime.signals import obey_parent_alone


class PackedPaths:
    """A manifest's paths in one tensor, which workers share whether they are forked or spawned."""

    def __init__(self, manifest: Manifest) -> None:
        names = [os.fsencode(name) for name in manifest.images.tolist()]
        self.root = manifest.root
        self.text = torch.frombuffer(bytearray(b"".join(names) or b" "), dtype=torch.uint8)
        self.offsets = torch.tensor([0, *map(len, names)]).cumsum(0)

    def __getitem__(self, row: int) -> Path:
        start, stop = self.offsets[row : row + 2].tolist()
        return self.root / os.fsdecode(self.text[start:stop].numpy().tobytes())


class _Loader(DataLoader[Any]):
    def __iter__(self) -> Any:
        with script.not_run_again():  # This is where the workers start.
            return super().__iter__()


def batch_loader(
    batches: Dataset[Any], keys: Iterable[Any], runtime: Runtime, workers: int, *, repeated: bool = False
) -> DataLoader[Any]:
    """Load `batches[key]` for each key, in order. A `repeated` loader keeps its workers between epochs."""
    return _Loader(
        batches,
        batch_size=None,
        sampler=keys,
        collate_fn=_unchanged,
        num_workers=workers,
        persistent_workers=repeated and workers > 0,
        pin_memory=runtime.is_cuda,
        worker_init_fn=obey_parent_alone,
        generator=torch.Generator(),  # Or starting a loader would draw from the global stream
    )


def _unchanged(batch: Any) -> Any:
    return batch


class Decoded(NamedTuple):
    pixels: Tensor  # Of the pictures that could be read
    broken: dict[int, str]  # For each of the others, by its place in the batch, the message

    def whole(self) -> Tensor:
        if self.broken:
            raise BrokenImageError(next(iter(self.broken.values())))
        return self.pixels


class Decoder(Dataset[Decoded]):
    def __init__(self, preprocessing: Preprocessing, apply: Callable[..., Iterable[Any]] = map) -> None:
        self.preprocessing, self.apply = preprocessing, apply

    def __getitem__(self, pictures: Sequence[Picture]) -> Decoded:
        results = list(self.apply(self._pixels_or_message, pictures))
        readable = [result for result in results if isinstance(result, Tensor)]
        broken = {place: result for place, result in enumerate(results) if isinstance(result, str)}
        return Decoded(stack_pixels(readable) if readable else torch.empty(0), broken)

    def _pixels_or_message(self, picture: Picture) -> Tensor | str:
        try:
            return self.preprocessing.pixels(picture)
        except BrokenImageError as error:
            return str(error)


def decode_batches(
    batches: Iterable[Sequence[Picture]],
    count: int,
    preprocessing: Preprocessing,
    runtime: Runtime,
    title: str,
) -> Iterator[Decoded]:
    """The unaugmented pixels of `count` batches, read only a little ahead, under a progress bar."""
    with ThreadPoolExecutor(usable_cores()) as pool:  # It starts no thread until it is used.
        decoded: Iterable[Decoded]
        # A spawned worker takes seconds to start, and a server's threads cannot safely fork.
        may_fork = sys.platform == "linux" and threading.current_thread() is threading.main_thread()
        if may_fork and (workers := min(runtime.workers, count // 2)):
            decoded = batch_loader(Decoder(preprocessing), batches, runtime, workers)
        else:  # Decoding and the network take turns, each on every core.
            decoded = map(Decoder(preprocessing, pool.map).__getitem__, batches)
        yield from console.progress(decoded, title, count) if count > 1 else decoded


def load_slices(
    manifest: Manifest, slices: Sequence[slice], preprocessing: Preprocessing, runtime: Runtime, title: str
) -> Iterator[Tensor]:
    batches = (manifest.take(rows).paths() for rows in slices)
    return map(Decoded.whole, decode_batches(batches, len(slices), preprocessing, runtime, title))
