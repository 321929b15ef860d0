"""Decoding batches of images, in worker processes where there are cores for them."""

import os
import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from labelwise.data.manifest import Manifest
from labelwise.host import usable_cores
from labelwise.model.preprocessing import Preprocessing, stack_pixels
from labelwise.model.runtime import Runtime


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


def batch_loader(
    batches: Dataset[Any], keys: Iterable[Any], runtime: Runtime, workers: int
) -> DataLoader[Any]:
    """Load `batches[key]` for each key, in order."""
    return DataLoader(
        batches,
        batch_size=None,
        sampler=keys,
        collate_fn=_unchanged,
        num_workers=workers,
        pin_memory=runtime.is_cuda,
        worker_init_fn=_leave_signals_to_parent,
        generator=torch.Generator(),  # Or starting a loader would draw from the global stream
    )


def _unchanged(batch: Any) -> Any:
    return batch


def _leave_signals_to_parent(worker: int) -> None:
    """Ctrl-C and Slurm signal every process, and the parent needs its workers until it has saved."""
    if os.name == "posix":
        os.setpgid(0, 0)
        signal.signal(signal.SIGUSR2, signal.SIG_IGN)


class _PlainImages(Dataset[Tensor]):
    def __init__(self, manifest: Manifest, preprocessing: Preprocessing) -> None:
        self.paths, self.preprocessing = PackedPaths(manifest), preprocessing

    def __getitem__(self, rows: slice, apply: Callable[..., Iterable[Tensor]] = map) -> Tensor:
        paths = [self.paths[row] for row in range(rows.start, rows.stop)]
        return stack_pixels(list(apply(self.preprocessing.pixels, paths)))


def load_slices(
    manifest: Manifest, preprocessing: Preprocessing, slices: Sequence[slice], runtime: Runtime
) -> Iterator[Tensor]:
    """The unaugmented pixels of each slice of the manifest."""
    images = _PlainImages(manifest, preprocessing)
    if workers := min(runtime.workers, len(slices) // 2):
        yield from batch_loader(images, slices, runtime, workers)
        return
    # Decoding and the network take turns, each on every core.
    with ThreadPoolExecutor(usable_cores()) as pool:
        for rows in slices:
            yield images.__getitem__(rows, pool.map)
