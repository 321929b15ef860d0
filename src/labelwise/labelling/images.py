"""The images, by their ids: which can be read, and their features."""

import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from labelwise import console
from labelwise.config import Settings
from labelwise.data.images import BrokenImageError, Decoding, image_problems, learnt_from, open_image
from labelwise.data.manifest import Manifest
from labelwise.data.names import listed_words, words_for
from labelwise.features.store import FeatureStore
from labelwise.heads.spec import HeadSpec
from labelwise.labelling.answers import Answers
from labelwise.labelling.groups import Mask, draws
from labelwise.labelling.sides import planned_splits
from labelwise.model.assessment import Floats
from labelwise.model.features import FeatureTable, Rows
from labelwise.model.named_head import NamePrior
from labelwise.model.probe import Probe
from labelwise.model.words import Words
from labelwise.runtime.devices import Runtime
from labelwise.training.fit import new_classifier
from labelwise.training.input_size import with_size_for
from labelwise.uncertainty.spatial import SpatialHead

_BATCHES_A_STEP = 4  # A refit, or Ctrl-C, waits for at most these


class Images:
    """An image's id is its row of the answers."""

    def __init__(self, root: Path, names: list[str], settings: Settings) -> None:
        self.names, self.manifest = names, Manifest.of(root, names)
        self._shuffled = draws(names).argsort()
        self.broken = np.zeros(len(names), bool)

        self.decoding = Decoding.of(settings.data.bands)
        sample = self.manifest.take(self._shuffled[:32])
        sample = sample.take(~np.isin(range(len(sample)), list(image_problems(sample, self.decoding))))
        if len(sample):
            self.decoding = learnt_from(sample, self.decoding)
        # As training makes it, so that the tagger finds these features in the cache.
        torch.manual_seed(settings.seed)
        recipe = with_size_for(
            settings.recipe.changed(frozen=True, hidden=0), settings.backbone, sample, self.decoding
        )
        classifier = new_classifier(settings.backbone, settings.head, recipe, ["any"], "logit", self.decoding)
        runtime = replace(Runtime.of(settings.trainer), workers=0)  # Forking is not safe among threads.
        self.features = FeatureStore(classifier.eval(), self.manifest, runtime)
        self.features.require_room(int((~self.features.ready).sum()))
        self._spec, self._described = HeadSpec.of(settings), listed_words(settings.data)
        self._words = Words.of(settings.backbone) if settings.learns_from_names else None
        self._step = _BATCHES_A_STEP * runtime.inference_batch_size

    def __len__(self) -> int:
        return len(self.names)

    @property
    def lacking(self) -> Mask:
        return np.asarray(~self.features.ready & ~self.broken)

    def spec(self, labels: Sequence[str]) -> HeadSpec:
        if self._words is None:
            return self._spec
        described = words_for(labels, self._described)
        return self._spec.with_names(
            NamePrior(self._words.directions([described.get(it, it) for it in labels]))
        )

    def table(self, rows: Rows) -> FeatureTable:
        return self.features.table.take(torch.from_numpy(rows))

    def in_random_order(self, chosen: Mask) -> Rows:
        return self._shuffled[chosen[self._shuffled]]

    def splits(self, answers: Answers) -> np.ndarray:
        """Each image's split, or the one that it will be in."""
        return planned_splits(answers)[: len(self)]

    def compute_some(self, answers: Answers) -> None:
        """First the images that have answers, and last those that are set aside."""
        urgency = np.where(answers.splits[: len(self)] != "", 0, 1 + (self.splits(answers) != "train"))
        rows = self.in_random_order(self.lacking)
        rows = rows[urgency[rows].argsort(kind="stable")[: self._step]]
        for place, reason in image_problems(self.manifest.take(rows), self.decoding).items():
            self._mark_broken(rows[place], reason)
        if len(rows := rows[~self.broken[rows]]):
            self.features.compute(rows)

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
