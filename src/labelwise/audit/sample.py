"""A stratified random sample of each label's rows, in two passes whose memory does not grow with the batch.

The first pass counts the strata. In the second, each row gets a lot, a hash of its image and label, and each
stratum keeps its lowest lots. So the sample depends on neither the format nor the order of the rows, a larger
one holds every smaller one, and it can be drawn again to check the answers against.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from hashlib import blake2b
from typing import Self

import numpy as np
from numpy.typing import NDArray

from labelwise.data.tags.stretch import ASK, NO, YES, Tags
from labelwise.errors import LabelwiseError

DEFAULT_COUNT = 60
STRATA = NO + 3  # Yes, ask, and three bands of no, the likeliest first

_BAND_GROWTH = 4  # From the first band to the first two
_LEAST_BAND = 1 / 64  # Of the no's
_STEPS = (1 / (1 + np.exp(np.arange(20, -20, -1 / 8)))).astype(np.float32)  # Where a band may end

Counts = NDArray[np.int64]
Lots = NDArray[np.uint64]
_DRAWN = np.dtype([("stratum", np.int64), ("lot", np.uint64), ("image", object)])


@dataclass(frozen=True, eq=False)
class Sample:
    """The questions in random order. Each array but `sizes` has an entry for each."""

    labels: list[str]
    sizes: Counts  # (K, STRATA): the batch's rows in each
    images: NDArray[np.object_]
    label_of: Counts
    stratum: Counts
    turn: Counts  # The least `count` that draws it

    def cut_to(self, count: int) -> "Sample":
        kept = self.turn <= count
        columns = self.images[kept], self.label_of[kept], self.stratum[kept], self.turn[kept]
        return Sample(self.labels, self.sizes, *columns)

    def counted(self, mask: NDArray[np.bool_] | None = None) -> Counts:
        """(K, STRATA): the questions in each, or those of them in `mask`."""
        places = self.label_of * STRATA + self.stratum
        return np.bincount(places, mask, self.sizes.size).astype(np.int64).reshape(self.sizes.shape)

    @property
    def questions(self) -> list[tuple[str, str]]:
        return [(image, self.labels[label]) for image, label in zip(self.images, self.label_of, strict=True)]

    def __len__(self) -> int:
        return len(self.turn)


@dataclass(frozen=True, eq=False)
class Batch:
    """What the first pass learns."""

    read: Callable[[], Iterable[Tags]]
    places: dict[str, int]  # Of the labels
    sizes: Counts  # (K, STRATA)
    band_of: NDArray[np.int8]  # (K, steps): the stratum of a no
    fingerprint: int  # Of every decision

    @classmethod
    def surveyed(cls, read: Callable[[], Iterable[Tags]], source: object) -> Self:
        places: dict[str, int] = {}
        counts, fingerprint = np.zeros((0, NO + len(_STEPS) + 1), np.int64), 0
        for tags in read():
            label_of = np.array([places.setdefault(name, len(places)) for name in tags.labels], np.intp)
            if len(places) > len(counts):
                counts = np.pad(counts, [(0, len(places) - len(counts)), (0, 0)])
            columns = np.where(tags.decision == NO, NO + _step(tags), tags.decision)
            np.add.at(counts, (label_of[tags.label_of], columns), 1)
            fingerprint += int(_mixed(_hashes(tags) + tags.decision.astype(np.uint64)).sum())
        _require_every_row(list(places), counts.sum(1), source)
        band_of = _bands(counts[:, :NO].sum(1), counts[:, NO:])
        bands = [(counts[:, NO:] * (band_of == band)).sum(1) for band in range(NO, STRATA)]
        return cls(read, places, np.column_stack([counts[:, :NO], *bands]), band_of, fingerprint)

    def draw(self, count: int, seed: int = 0) -> Sample:
        """About `count` questions a label.

        The decisions are part of the seed. Otherwise a model that was trained on one audit's answers would be
        asked the same questions in the next, and a file with just those rows corrected would look flawless.
        """
        salt = _hash(f"{seed} {self.fingerprint % 2**64}")
        count = min(count, int(self.sizes[0].sum()))
        turns = [each[each <= count] for sizes in self.sizes for each in _turns(sizes, count)]
        quotas = np.array([len(each) for each in turns])
        highest = np.where(quotas > 0, ~np.uint64(0), np.uint64(0))
        kept, fresh, waiting = np.empty(0, _DRAWN), [], 0
        for tags in self.read():
            label_of = np.array([self.places[name] for name in tags.labels], np.intp)[tags.label_of]
            within = np.where(tags.decision == NO, self.band_of[label_of, _step(tags)], tags.decision)
            strata, lots = label_of * STRATA + within, _mixed(_hashes(tags) ^ np.uint64(salt))
            rows = np.flatnonzero(lots <= highest[strata])
            images = np.array(tags.images, object)[tags.image_of[rows]]
            fresh.append(np.rec.fromarrays([strata[rows], lots[rows], images], _DRAWN))
            if (waiting := waiting + len(rows)) > len(kept):
                kept, fresh, waiting = _lowest([kept, *fresh], quotas, highest), [], 0
        kept = _lowest([kept, *fresh], quotas, highest)
        # A large stratum's lots are lower, so the order of the lots themselves would give the tags away.
        order = _mixed(kept["lot"]).argsort()
        label_of, stratum = np.divmod(kept["stratum"][order], STRATA)
        turn = np.concatenate(turns)[order]
        return Sample(list(self.places), self.sizes, kept["image"][order], label_of, stratum, turn)


def _require_every_row(labels: list[str], rows: Counts, source: object) -> None:
    """A file that was filtered down to its tags would seem to miss nothing."""
    if not labels:
        raise LabelwiseError(f"{source} has no rows. Name a file that `labelwise predict` or `tag` wrote.")
    if rows.min() < rows.max():
        raise LabelwiseError(
            f"{source} has {rows.max():,} rows for {labels[rows.argmax()]} and {rows.min():,} for "
            f"{labels[rows.argmin()]}. An audit needs a row for every image and label: use the whole file."
        )


def _step(tags: Tags) -> NDArray[np.intp]:
    """0 for the highest probabilities."""
    return np.asarray(len(_STEPS) - _STEPS.searchsorted(tags.probability))


def _bands(others: Counts, steps: Counts) -> NDArray[np.int8]:
    """Most misses lie just under the threshold, so the first band has about as many rows as lie over it."""
    total = steps.sum(1)
    first = np.clip(others, total * _LEAST_BAND, total / (2 * _BAND_GROWTH))[:, None]
    middles = steps.cumsum(1) - steps / 2
    return np.asarray(NO + (middles > first) + (middles > first * _BAND_GROWTH), np.int8)


def _turns(sizes: Counts, count: int) -> list[Counts]:
    """For each of one label's strata, the count at which its first, second and later rows are drawn.

    Yes has every other turn, and is taken whole once the count exceeds it. The others each get one row, and
    then share by the roots of their sizes, which samples the small, likely ones more densely.
    """
    ranks = [np.arange(min(size, count)) for size in sizes]
    claims = np.concatenate([rank / size**0.5 for rank, size in zip(ranks[ASK:], sizes[ASK:], strict=True)])
    nth_other, nth_yes = claims.argsort(stable=True).argsort() + 1, ranks[YES] + 1
    others = nth_other + np.minimum(nth_other, sizes[YES])
    yes = np.minimum(nth_yes + np.minimum(nth_yes - 1, sizes[ASK:].sum()), sizes[YES] + 1)
    return [yes, *np.split(others, np.cumsum([len(rank) for rank in ranks[ASK:-1]]))]


def _lowest(parts: list[NDArray[np.void]], quotas: Counts, highest: Lots) -> NDArray[np.void]:
    """Each stratum's quota of the lowest lots, in order. A full stratum's bar in `highest` is lowered."""
    rows = np.concatenate(parts)
    rows = rows[np.lexsort([rows["lot"], rows["stratum"]])]
    room = quotas[rows["stratum"]] - (np.arange(len(rows)) - rows["stratum"].searchsorted(rows["stratum"]))
    highest[rows["stratum"][room == 1]] = rows["lot"][room == 1]
    return np.asarray(rows[room > 0])


def _hashes(tags: Tags) -> Lots:
    images, labels = (np.fromiter(map(_hash, names), np.uint64) for names in (tags.images, tags.labels))
    return _mixed(images[tags.image_of] + _mixed(labels)[tags.label_of])


def _hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest())


def _mixed(values: Lots) -> Lots:
    """SplitMix64's last step: every bit of the result depends on every bit of the value."""
    values = (values ^ (values >> 30)) * 0xBF58476D1CE4E5B9
    values = (values ^ (values >> 27)) * 0x94D049BB133111EB
    return np.asarray(values ^ (values >> 31), np.uint64)
