"""The images, by their ids: which can be read, and their features."""

import io
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from labelwise import console
from labelwise.config import Settings
from labelwise.data.images import BrokenImageError, Decoding, image_problems, learnt_from, open_image
from labelwise.data.manifest import Manifest
from labelwise.features.formats import for_inference
from labelwise.features.store import FeatureStore
from labelwise.labelling.answers import Answers
from labelwise.labelling.groups import Mask, draws
from labelwise.labelling.worker import GivenUp
from labelwise.model.assessment import Floats
from labelwise.model.features import FeatureTable, Rows
from labelwise.model.probe import Probe
from labelwise.runtime.devices import Runtime
from labelwise.training.fit import new_classifier
from labelwise.training.input_size import with_size_for
from labelwise.uncertainty.spatial import SpatialHead

_SAMPLED = 32
_BATCHES_A_STEP = 4  # A refit, or Ctrl-C, waits for at most these


class Images:
    """An image's id is its row of the answers."""

    def __init__(self, root: Path, names: list[str], settings: Settings) -> None:
        self.names, self.manifest = names, Manifest.of(root, names)
        self._shuffled = draws(names).argsort()
        self.is_paused = False  # Then whatever reads features in the background gives up.
        self.broken = np.zeros(len(names), bool)

        self.decoding = Decoding.of(settings.data.bands)
        sample = self.manifest.take(self._shuffled[:_SAMPLED])
        sample = sample.take(~np.isin(range(len(sample)), list(image_problems(sample, self.decoding))))
        if len(sample):
            self.decoding = learnt_from(sample, self.decoding)
        # As training makes it, so that the tagger finds these features in the cache.
        torch.manual_seed(settings.seed)
        recipe = with_size_for(
            settings.recipe.changed(frozen=True, hidden=0), settings.backbone, sample, self.decoding
        )
        classifier = new_classifier(settings.backbone, settings.head, recipe, ["any"], "logit", self.decoding)
        self.runtime = runtime = replace(
            Runtime.of(settings.trainer), workers=0
        )  # Forking is not safe among threads.
        fast = for_inference(classifier.eval(), runtime)
        self.features, self._computing = (
            FeatureStore(classifier, self.manifest, runtime, fast),
            threading.Lock(),
        )
        self._find_moved()
        self.features.require_room(int((~self.features.ready).sum()))
        self._step = _BATCHES_A_STEP * runtime.inference_batch_size

    def __len__(self) -> int:
        return len(self.names)

    @property
    def lacking(self) -> Mask:
        return np.asarray(~self.features.ready & ~self.broken)

    def table(self, rows: Rows) -> FeatureTable:
        return self.features.table.take(torch.from_numpy(rows))

    def table_for_long_work(self, rows: Rows) -> FeatureTable:
        """Reading it raises `GivenUp` once the work is paused, so that nothing waits for a whole fit."""
        table = self.table(rows)

        def read_patches(own: Rows) -> Tensor:
            self.require_unpaused()
            assert table.read_patches
            return table.read_patches(own)

        return replace(table, read_patches=table.read_patches and read_patches)

    def require_unpaused(self) -> None:
        if self.is_paused:
            raise GivenUp

    def in_random_order(self, chosen: Mask) -> Rows:
        return self._shuffled[chosen[self._shuffled]]

    def compute_some(self, answers: Answers) -> None:
        """First the images that have answers, and then in the order of the random sample."""
        rows = self.in_random_order(self.lacking)
        self.compute(rows[(answers.splits[rows] == "").argsort(kind="stable")[: self._step]])

    def compute(self, rows: Rows) -> None:
        with self._computing:
            rows = rows[self.lacking[rows]]
            for place, reason in image_problems(self.manifest.take(rows), self.decoding).items():
                self._mark_broken(rows[place], reason)
            self.features.compute(rows[~self.broken[rows]])

    def can_be_read(self, row: int) -> bool:
        return bool(self.features.ready[row]) or self._opened(row, 1) is not None

    def picture(self, row: int, side: int) -> bytes | None:
        """As JPEG, or as PNG if it is tiny, since it is then shown enlarged."""
        if (image := self._opened(row, side)) is None:
            return None
        image.thumbnail((side, side), Image.Resampling.BICUBIC)
        encoded = io.BytesIO()
        image.save(encoded, "PNG" if max(image.size) <= 64 else "JPEG", quality=88)
        return encoded.getvalue()

    @torch.no_grad()
    def heat(self, row: int, probe: Probe, label: int) -> Floats | None:
        """A spatial head's own map. A crop's patches would not cover the picture."""
        steps = self.features.classifier.preprocessing
        if not (
            isinstance(probe.head, SpatialHead) and steps.size == steps.resize and self.features.ready[row]
        ):
            return None
        patches = self.features.table[np.array([row])].patches
        assert patches is not None
        scores = probe.head.maps(probe.scaling.scaled_patches(patches))[..., [label]]
        return self.features.classifier.source.as_heat(scores, patches)[0, 0].numpy()

    def _find_moved(self) -> None:
        """Reading every file is slow, so a few of them say whether the cache has them by other names."""
        tried = self.in_random_order(self.lacking)[:_SAMPLED]
        self.features.find_moved(tried)
        if self.features.ready[tried].any():
            self.features.find_moved(np.flatnonzero(self.lacking))

    def _opened(self, row: int, side: int) -> Image.Image | None:
        try:
            return open_image(self.manifest.path(row), side, self.decoding)
        except BrokenImageError as error:
            self._mark_broken(row, error.reason)
            return None

    def _mark_broken(self, row: int, reason: str) -> None:
        if not self.broken[row]:
            self.broken[row] = True
            with suppress(OSError):  # The log may lie on a full disk.
                console.warn(f"Leaving out the image {self.names[row]!r}: {reason}.")
