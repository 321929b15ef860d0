"""A frozen backbone's patch features, computed once and streamed from the cache.

Each file of patches lies beside an entry of the pooled cache, which names its images and holds its checksum.
"""

import shutil
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from labelwise import atomic, console
from labelwise.data import cache, spill
from labelwise.data.manifest import Manifest
from labelwise.errors import LabelwiseError
from labelwise.inference.decoding import load_slices
from labelwise.inference.passes import for_inference
from labelwise.inference.patch_files import PatchReader, checksum, packed, record_type
from labelwise.model.classifier import Classifier
from labelwise.model.features import FeatureTable, Rows
from labelwise.runtime import ranks
from labelwise.runtime.devices import Runtime

_IMAGES_A_FILE = 256  # An interruption loses at most one file's work.
_SPARE_BYTES = 200_000_000  # For the run's own files


class PatchCache:
    """Where the patches of some images lie, under the key of one model."""

    def __init__(self, classifier: Classifier, manifest: Manifest, runtime: Runtime, model: str) -> None:
        self.classifier, self.manifest, self.runtime, self.model = classifier, manifest, runtime, model
        self.identities = cache.file_identities(manifest.paths())
        self.pooled = spill.empty((len(manifest), classifier.source.features))
        self.files: list[Path] = []
        self.file_of, self.place_of = np.full(len(manifest), -1), np.zeros(len(manifest), np.int64)

    def filled(self) -> FeatureTable:
        """Call it on every rank."""
        lacking = np.flatnonzero(np.any(ranks.gather(self.look_up()), axis=0))
        if len(lacking):
            self.require_room(len(lacking))
            self.compute(np.array_split(lacking, ranks.count())[ranks.rank()])
            ranks.wait_for_all()
            self.compute(np.flatnonzero(self.look_up()))  # What a rank on another machine stored there
        return self.table()

    def table(self) -> FeatureTable:
        """It also holds the images that are computed later."""
        reader = PatchReader(self.classifier.patch_shape, self.files, self.file_of, self.place_of)
        return FeatureTable(torch.from_numpy(self.pooled), reader)

    def look_up(self) -> np.ndarray:
        """Find the stored images, and return the mask of the others."""
        lacking = self.file_of < 0
        for key, stored, rows, places in cache.entries_with("features", self.model, self.identities, lacking):
            if self._is_whole(key, stored):
                self._found(rows, key, places, stored["features"][places])
                lacking[rows] = False
        return lacking

    def _found(self, rows: Rows, key: str, places: Rows, pooled: np.ndarray) -> None:
        self.file_of[rows], self.place_of[rows], self.pooled[rows] = len(self.files), places, pooled
        self.files.append(self._path(key))

    def _is_whole(self, key: str, stored: cache.Arrays) -> bool:
        path = self._path(key)
        with suppress(OSError, KeyError):  # A pooled head's entry has no patches.
            if checksum(path) == stored["checksum"]:
                return True
            console.warn(f"The cache file {path} is damaged; rebuilding it.")
            path.unlink()
        return False

    def _path(self, key: str) -> Path:
        return cache.cache_root() / "features" / f"{key}.patches"

    def require_room(self, images: int) -> None:
        folder = cache.cache_root()
        needed = images * (record_type(self.classifier.patch_shape).itemsize + self.pooled[0].nbytes)
        with atomic.named_failure(folder):
            folder.mkdir(parents=True, exist_ok=True)
            free = shutil.disk_usage(folder).free
        cost = f"The patch features of {images:,} images take {console.size(needed)} in {folder}"
        if needed + _SPARE_BYTES > free:
            raise LabelwiseError(
                f"{cost}, and that disk has {console.size(free)} free. Set LABELWISE_CACHE to a folder on a "
                "larger disk, make room with `labelwise cache --clear`, or use head=pooled."
            )
        console.note(f"{cost}. Later runs reuse them, and `labelwise cache --clear` removes them.")

    @torch.no_grad()
    def compute(self, rows: Rows) -> None:
        if not len(rows):
            return
        fast, size = for_inference(self.classifier, self.runtime), self.runtime.inference_batch_size
        slices = ranks.batches(len(rows), size)
        pixels = load_slices(self.manifest.take(rows), slices, fast.preprocessing, self.runtime, "Features")
        for part in (rows[each] for each in ranks.batches(len(rows), _IMAGES_A_FILE // size * size)):
            key, pooled = f"{self.model}/{cache.key_of('patches', self.identities[part].tolist())}", []
            with atomic.replacing(self._path(key)) as partial, partial.open("wb") as file:
                for features in map(fast.features, islice(pixels, -(-len(part) // size))):
                    assert features.patches is not None
                    pooled.append(features.pooled.cpu().numpy())
                    file.write(packed(features.patches).data)
            self._found(part, key, np.arange(len(part)), np.concatenate(pooled))
            entry = {"identities": self.identities[part], "checksum": np.array(checksum(self.files[-1]))}
            cache.write("features", key, entry | {"features": self.pooled[part]})
        next(pixels, None)  # Ends the progress bar and the workers
