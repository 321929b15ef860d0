"""Patch features on disk, at eight or four bits a number, and read back a few images at a time.

Each channel has its own range in each image, which costs little and rounds a third as much as one range.
"""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labelwise.errors import LabelwiseError
from labelwise.model.features import Rows

_BYTES_AT_ONCE = 2**20


def record_type(shape: tuple[int, ...], bits: int) -> np.dtype[np.void]:
    """One image. At four bits a byte holds two channels, and the ranges' ends are themselves rounded."""
    rows, columns, channels = shape
    if bits == 4:
        ends = record_type((2, channels, 1), 8)
        return np.dtype([("ends", ends), ("pairs", "u1", (rows, columns, channels // 2))], align=True)
    ranges = (1, 1, channels)
    return np.dtype([("low", "<f4", ranges), ("step", "<f4", ranges), ("codes", "u1", shape)], align=True)


def packed(patches: Tensor, bits: int) -> NDArray[np.void]:
    records = np.zeros(len(patches), record_type(patches.shape[1:], bits))
    low, high = patches.amin((1, 2), keepdim=True), patches.amax((1, 2), keepdim=True)
    if bits == 4:
        records["ends"] = packed(torch.cat([low, high], 1).mT, 8)
        low, step = (each.to(patches.device) for each in _low_and_step(records["ends"]))
    else:
        step = _step(low, high, bits)
        records["low"], records["step"] = low.cpu().numpy(), step.cpu().numpy()
    codes = ((patches - low) / step).round_().clamp_(0, 2**bits - 1).short().byte()
    if bits == 4:
        first, second = codes.chunk(2, -1)
        records["pairs"] = (first | second << 4).cpu().numpy()
    else:
        records["codes"] = codes.cpu().numpy()
    return records


def unpacked(records: NDArray[Any]) -> Tensor:
    if "pairs" in (records.dtype.names or ()):
        pairs, (low, step) = torch.from_numpy(records["pairs"]), _low_and_step(records["ends"])
        codes = torch.cat([pairs & 15, pairs >> 4], -1)
    else:
        low, step, codes = (torch.from_numpy(records[name]) for name in ("low", "step", "codes"))
    return codes.float().mul_(step).add_(low)


def as_stored(patches: Tensor, bits: int) -> Tensor:
    """Rounded as the cache rounds them, so that an image's result is the same either way."""
    return unpacked(packed(patches, bits)).to(patches.device)


def _low_and_step(ends: NDArray[Any]) -> tuple[Tensor, Tensor]:
    low, high = unpacked(ends).mT.chunk(2, 1)
    return low, _step(low, high, 4)


def _step(low: Tensor, high: Tensor, bits: int) -> Tensor:
    return torch.clamp((high - low) / (2**bits - 1), min=1e-30)


def checksum(path: Path) -> int:
    total = 0
    with path.open("rb") as file:
        while block := file.read(_BYTES_AT_ONCE):
            total = zlib.crc32(block, total)
    return total


@dataclass(frozen=True, eq=False)
class PatchReader:
    """Files are read and not mapped, so memory stays flat, and none is left open."""

    record: np.dtype[np.void]
    files: list[Path]
    file_of: Rows  # For each image
    place_of: Rows

    @classmethod
    def empty(cls, record: np.dtype[np.void], images: int) -> Self:
        return cls(record, [], np.full(images, -1), np.zeros(images, np.int64))

    def add(self, rows: Rows, file: Path, places: Rows) -> None:
        self.files.append(file)
        self.file_of[rows], self.place_of[rows] = len(self.files) - 1, places

    def __call__(self, rows: Rows) -> Tensor:
        records = np.empty(len(rows), self.record)
        for record, row in zip(records.view(np.uint8).reshape(-1, records.itemsize), rows, strict=True):
            path = self.files[self.file_of[row]]
            try:
                with path.open("rb") as file:
                    file.seek(self.place_of[row] * records.itemsize)
                    is_whole = file.readinto(record) == records.itemsize
            except OSError:
                is_whole = False
            if not is_whole:
                raise LabelwiseError(f"The cache file {path} was changed while in use. Repeat the command.")
        return unpacked(records)
