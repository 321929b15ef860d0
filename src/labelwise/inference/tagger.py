"""A model that is made of its labels' names alone. `labelwise.from_names` returns one."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Self

import torch

from labelwise import console
from labelwise.config import BackboneSettings, HeadSettings
from labelwise.data.cache import key_of
from labelwise.data.images import BrokenImageError, Decoding, image_problems
from labelwise.data.manifest import Manifest
from labelwise.errors import LabelwiseError
from labelwise.features.formats import patch_bits
from labelwise.features.passes import OnBroken, batched, refuse
from labelwise.features.patch_files import as_stored
from labelwise.features.store import FeatureStore
from labelwise.heads.posthoc import PostHoc
from labelwise.inference.heatmaps import MAPS
from labelwise.inference.image_files import ImageFile, ImageFiles
from labelwise.inference.predictor import Batches, Predictor
from labelwise.model import backbones, siglip
from labelwise.model.classifier import Classifier
from labelwise.model.features import Features, FeatureTable
from labelwise.model.heads import read_raw
from labelwise.model.named_head import NamePrior
from labelwise.model.preprocessing import Picture, Preprocessing
from labelwise.model.words import Words
from labelwise.runs.models import claimed_for_model, load_model, save_model
from labelwise.runtime import ranks
from labelwise.runtime.devices import Runtime
from labelwise.runtime.threads import map_on_cores
from labelwise.uncertainty.outputs import Columns, Outputs, join_batches

_FILES_AT_ONCE, _RESULTS_AT_ONCE = 16_384, 128
# The cache only saves time here, so it stops well before the disk is full.
_SPARE_BYTES = 2_000_000_000


class Tagger(Predictor):
    """What `labelwise.from_names` returns. Unlike a loaded one, it caches image files' features.

    Examples:
        >>> import labelwise
        >>> labelwise.from_names({"c07": "red kite"}, weights="siglip2").save("kites")
        >>> labelwise.load("kites").labels
        ('c07',)
    """

    def __init__(
        self, classifier: Classifier, posthoc: PostHoc, runtime: Runtime, *, keeps_features: bool = False
    ) -> None:
        super().__init__(classifier, posthoc, runtime)
        self.keeps_features = keeps_features

    def _quick_copy(self) -> Classifier:
        """It rounds its patches as the cache does, in any format."""
        fast = super()._quick_copy()
        bits = patch_bits(self._trained.source, may_round=self._runtime.may_round)
        fast.rounded = partial(as_stored, bits=bits)
        return fast

    @classmethod
    def of(cls, words: Mapping[str, str], weights: str, decoding: Decoding, runtime: Runtime) -> Self:
        """`words` are by label."""
        classifier, prior = names_classifier(words, weights, decoding)
        return cls(classifier, PostHoc.of_names(len(words), prior.variance), runtime, keeps_features=True)

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write the image network and the head, for `labelwise.load`, `predict` and `export`.

        Args:
            folder: Where to.
            overwrite: Replace a model that is there.
        """
        with claimed_for_model(folder, overwrite=overwrite) as claimed:
            save_model(claimed, self._trained, self._posthoc)

    @property
    def digest(self) -> str:
        weights = self._trained.head.linear.weight.tolist()
        return key_of(self._trained.source.digest, self.labels, weights, self._decoding.bands)

    def _outputs_of(self, pictures: Sequence[Picture]) -> Outputs:
        paths = [picture for picture in pictures if isinstance(picture, Path)]
        # A server's single images would only litter the cache.
        if not self.keeps_features or len(paths) < max(2, len(pictures)):
            return super()._outputs_of(pictures)
        batches = self._batches([ImageFile.at(path) for path in paths], with_maps=False, on_broken=refuse)
        return Outputs(**join_batches((columns for _, columns in batches), len(paths)))

    def _batches(self, files: ImageFiles | list[ImageFile], with_maps: bool, on_broken: OnBroken) -> Batches:
        if not self.keeps_features:
            yield from super()._batches(files, with_maps, on_broken)
            return
        for some in batched(files, _FILES_AT_ONCE):
            store = self._store_of(some, on_broken)
            if not store.has_room(_SPARE_BYTES):
                console.warn(
                    "The cache is nearly full or cannot be written, so these images' features are not kept."
                )
                yield from super()._batches(list(compress(some, ~store.left_out)), with_maps, on_broken)
                continue
            table = store.filled(on_broken).take(torch.from_numpy(store.ready))
            size = self._runtime.inference_batch_size if with_maps else _RESULTS_AT_ONCE
            parts = (table.take(rows) for rows in ranks.batches(len(table), size))
            judged = map_on_cores(partial(self._judged, with_maps=with_maps), parts)
            yield from zip(batched(compress(some, store.ready), size), judged, strict=True)

    def _store_of(self, files: list[ImageFile], on_broken: OnBroken) -> FeatureStore:
        images = Manifest.of("", [str(file.path) for file in files])
        store = FeatureStore(self._trained, images, self._runtime, self._classifier)
        # Among cached images, the few others may be broken, and need no room. A first pass decodes only once.
        if len(lacking := store.lacking) <= max(_RESULTS_AT_ONCE, len(files) // 2):
            for place, reason in image_problems(images.take(lacking), self._decoding).items():
                on_broken(str(BrokenImageError(files[lacking[place]].path, reason)))
                store.left_out[lacking[place]] = True
        return store

    @torch.no_grad()
    def _judged(self, table: FeatureTable, with_maps: bool) -> Columns:
        """The names' head takes features as they are, which spares three passes over the patches."""
        head = self._classifier.head

        def columns(features: Features) -> Columns:
            features = features.to(self._runtime.device)
            maps = {MAPS: self._heat_maps.of_patches(features.patches)} if with_maps else {}
            return read_raw(head(*features), head, features.pooled).tensors() | maps

        return join_batches(map(columns, table.batches()), len(table))


def names_classifier(
    words: Mapping[str, str], weights: str, decoding: Decoding
) -> tuple[Classifier, NamePrior]:
    settings = BackboneSettings(model=siglip.MODEL, weights=weights)
    if not settings.reads_words:
        raise LabelwiseError(f"{weights} is not a folder. Name one that holds a copy of {siglip.MODEL}.")
    encoder = Words.of(settings)
    prior = NamePrior(encoder.directions(list(words.values())))
    size = siglip.SiglipShape.published(encoder.folder, "vision").image_size
    backbone = backbones.create_frozen(settings, size)
    steps = Preprocessing(size, size, False, backbone.mean, backbone.std, decoding)
    with torch.random.fork_rng(devices=[]):
        classifier = Classifier(backbone, list(words), "logit", steps, head=HeadSettings.spatial())
    classifier.head = prior.head()
    return classifier.eval(), prior


def load_predictor(folder: Path, runtime: Runtime) -> Predictor:
    classifier, posthoc = load_model(folder)
    return (Tagger if posthoc.familiarity is None else Predictor)(classifier, posthoc, runtime)
