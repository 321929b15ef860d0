"""A frozen backbone's features for any images, computed once and cached.

An entry of the cache names some images and holds their pooled features. Their patches lie in a file beside
it, and are streamed from there. So a subset, a new split or a few more images cost only what is new.
"""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from itertools import accumulate, islice, pairwise
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labelwise import atomic, console
from labelwise.data import cache, spill
from labelwise.data.manifest import Manifest
from labelwise.errors import LabelwiseError
from labelwise.features.formats import for_inference, number_format
from labelwise.features.passes import OnBroken, Passed, passes, refuse
from labelwise.features.patch_files import PatchReader, checksum, packed, record_type
from labelwise.model.classifier import Classifier
from labelwise.model.features import FeatureTable, Rows
from labelwise.runtime import ranks
from labelwise.runtime.devices import Runtime
from labelwise.uncertainty.outputs import Columns

# An interruption loses at most one entry's work.
_POOLED_AN_ENTRY, _PATCHED_AN_ENTRY = 16_384, 256
_SPARE_BYTES = 200_000_000  # For the run's own files


class FeatureStore:
    """What a classifier's head takes for some images. Only the `ready` rows of `table` mean anything.

    The classifier's backbone must not have changed since it was made.
    """

    def __init__(
        self, classifier: Classifier, images: Manifest, runtime: Runtime, fast: Classifier | None = None
    ) -> None:
        """`fast` is the classifier's copy `for_inference`, if the caller has one."""
        self.classifier, self._images, self._runtime, self._fast = classifier, images, runtime, fast
        steps, self._shape = classifier.preprocessing, classifier.patch_shape
        products, self._bits, name = number_format(classifier.source, runtime)
        numbers = str(products) if self._bits == 8 else [name, self._bits]
        steps = replace(steps, decoding=steps.decoding.earliest_for(images.paths()))
        self._model = cache.key_of(classifier.source.digest, asdict(steps), numbers)
        self._identities = cache.file_identities(images.paths())
        self._pooled = spill.empty((len(images), classifier.source.features))
        self._patches = PatchReader.empty(record_type(self._shape or (0, 0, 0), self._bits), len(images))
        self.table = FeatureTable(torch.from_numpy(self._pooled), self._patches if self._shape else None)
        self.ready, self.left_out = np.zeros((2, len(images)), bool)
        self._look_up("identities", self._identities)

    @classmethod
    def tables(
        cls, classifier: Classifier, manifests: Mapping[str, Manifest], runtime: Runtime
    ) -> dict[str, FeatureTable]:
        """In one pass, so that the disk's cost and the time left are those of the whole job."""
        every = Manifest.of("", [path for images in manifests.values() for path in images.paths()])
        table = cls(classifier, every, runtime).filled()
        bounds = pairwise(accumulate(map(len, manifests.values()), initial=0))
        return {name: table.take(slice(*rows)) for name, rows in zip(manifests, bounds, strict=True)}

    @property
    def lacking(self) -> Rows:
        """The rows that are not ready, and that the caller has not marked as `left_out`."""
        return np.flatnonzero(~self.ready & ~self.left_out)

    def filled(self, on_broken: OnBroken = refuse) -> FeatureTable:
        """With every row ready, but those that `on_broken` lets pass. Call it on every rank."""
        self.find_moved(self.lacking)
        if len(lacking := np.unique(np.concatenate(ranks.gather(self.lacking)))):
            self.require_room(len(lacking))
            if ranks.count() > 1:
                self.compute(np.array_split(lacking, ranks.count())[ranks.rank()], on_broken)
                ranks.wait_for_all()
                self._look_up("identities", self._identities)
            # Among ranks, this is what one on another machine stored there.
            self.compute(self.lacking, on_broken)
        return self.table

    def find_moved(self, rows: Rows) -> None:
        """Look these up by their files' contents, which takes reading them."""
        if len(rows) and cache.keys_below("features", self._model):
            contents = np.zeros_like(self._identities)
            contents[rows] = self._contents(rows)
            self._look_up("contents", contents)

    def require_room(self, images: int) -> None:
        """Say what the patches of so many more images take, and refuse if the disk lacks it."""
        if not (self._shape and images):
            return
        folder, needed, free = cache.cache_root(), self._bytes_for(images), _free_bytes()
        cost = f"The patch features of {images:,} images take {console.size(needed)} in {folder}"
        if needed + _SPARE_BYTES > free:
            raise LabelwiseError(
                f"{cost}, and that disk has {console.size(free)} free. Set LABELWISE_CACHE to a folder on a "
                "larger disk, make room with `labelwise cache --clear`, or use head=pooled."
            )
        console.note(f"{cost}. Later runs reuse them, and `labelwise cache --clear` removes them.")

    def has_room(self, spare_bytes: int) -> bool:
        """For the `lacking` images."""
        if not (lacking := len(self.lacking)):
            return True
        with suppress(LabelwiseError):
            is_large_enough = self._bytes_for(lacking) + spare_bytes <= _free_bytes()
            return is_large_enough and os.access(cache.cache_root(), os.W_OK)
        return False

    def _bytes_for(self, images: int) -> int:
        return int(images * (self._patches.record.itemsize + self._pooled[0].nbytes))

    def compute(self, rows: Rows, on_broken: OnBroken = refuse) -> None:
        if not len(rows):
            return
        fast = self._fast or for_inference(self.classifier, self._runtime)

        def stored(pixels: Tensor) -> Columns:
            pooled, patches = fast.features(pixels)
            if patches is None:
                return {"pooled": pooled.cpu()}
            records = packed(patches, self._bits).view(np.uint8).reshape(len(patches), -1)
            return {"pooled": pooled.cpu(), "records": torch.from_numpy(records)}

        paths, size = self._images.take(rows).paths(), self._runtime.inference_batch_size
        passed = passes(stored, paths, len(rows), fast, self._runtime, "Features")
        batches = max(1, (_PATCHED_AN_ENTRY if self._shape else _POOLED_AN_ENTRY) // size)
        for part in ranks.batches(len(rows), batches * size):
            self._store(rows[part], islice(passed, batches), on_broken)
        next(passed, None)  # Ends the progress bar and the workers

    def _store(self, rows: Rows, batches: Iterator[Passed], on_broken: OnBroken) -> None:
        key = f"{self._model}/{cache.key_of(self._shape, self._identities[rows].tolist())}"
        contents, were_read, pooled = self._contents(rows), [], []
        with ExitStack() as opened:
            if self._shape:
                partial = opened.enter_context(atomic.replacing(_patches_of(key)))
                file = opened.enter_context(partial.open("wb"))
            for batch in batches:
                were_read += batch.read(on_broken)
                if "pooled" in batch.columns:
                    pooled.append(batch.columns["pooled"])
                if "records" in batch.columns:
                    file.write(batch.columns["records"].numpy().data)
        if not pooled:
            _patches_of(key).unlink(missing_ok=True)
            return
        rows, features = rows[were_read], torch.cat(pooled).numpy()
        entry = {"identities": self._identities[rows], "contents": contents[were_read], "features": features}
        if self._shape:
            entry["checksum"] = np.array(checksum(_patches_of(key)))
        cache.write("features", key, entry)
        self._found(rows, key, entry, np.arange(len(rows)))

    def _look_up(self, known_by: str, keys: NDArray[np.uint64]) -> None:
        lacking = ~self.ready & (keys > cache.UNREADABLE)
        for key, entry, rows, places in cache.entries_with("features", self._model, keys, lacking, known_by):
            if not self._shape or _has_whole_patches(key, entry):
                self._found(rows, key, entry, places)
                lacking[rows] = False

    def _found(self, rows: Rows, key: str, entry: cache.Arrays, places: Rows) -> None:
        self._pooled[rows] = entry["features"][places]
        self._patches.add(rows, _patches_of(key), places)
        self.ready[rows] = True

    def _contents(self, rows: Rows) -> NDArray[np.uint64]:
        return cache.content_identities(self._images.take(rows).paths())


def _free_bytes() -> int:
    with atomic.named_failure(folder := cache.cache_root()):
        folder.mkdir(parents=True, exist_ok=True)
        return shutil.disk_usage(folder).free


def _patches_of(key: str) -> Path:
    return cache.cache_root() / "features" / f"{key}.patches"


def _has_whole_patches(key: str, entry: cache.Arrays) -> bool:
    path = _patches_of(key)
    with suppress(OSError, KeyError):  # A pooled head's entry has no patches.
        if checksum(path) == entry["checksum"]:
            return True
        console.warn(f"The cache file {path} is damaged; rebuilding it.")
        path.unlink()
    return False
