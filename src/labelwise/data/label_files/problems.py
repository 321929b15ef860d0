"""How a table is read, and everything that is wrong with it though it reads well."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import combinations
from os.path import normpath

import numpy as np

from labelwise.data.copies import augmented_from, ties_of
from labelwise.data.images import MISSING, UNREAD_FORMATS, Decoding, image_problems
from labelwise.data.label_files.splits import Tables, lacks_negatives, pairs_of, shared_between
from labelwise.data.leaks import Leaks, nothing_to_measure
from labelwise.data.manifest import ABSENT, PRESENT, Manifest
from labelwise.data.matrix import Tally
from labelwise.data.table.label_table import LabelTable
from labelwise.data.table.messages import Remarks, counted
from labelwise.data.table.schema import Schema
from labelwise.data.table.text import suffix_of, words
from labelwise.data.ties import joined
from labelwise.errors import LabelwiseError

FORMAT = 1
# With fewer positives, one image moves a label's average precision by tenths.
FEWEST_TO_EVALUATE = 5
_NOT_MEASURED = "Copies of training images are left out of validation and test."


@dataclass(frozen=True)
class Problem:
    kind: str
    message: str
    items: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Checked:
    """The fields of `check --json`. Counts are over all the splits."""

    format: int
    images: int
    labels: list[str]
    positives: dict[str, int]
    negatives: dict[str, int]
    unknown: int
    splits: dict[str, int]
    reading: dict[str, list[str]]
    schema: dict[str, Schema]  # Of each table. An export has none: its format says what it means
    problems: list[Problem]

    @property
    def has_bad_images(self) -> bool:
        return any(problem.kind in ("missing_images", "broken_images") for problem in self.problems)


def check_tables(tables: Tables, images: bool, decoding: Decoding) -> Checked:
    """Without `images`, no image file is looked at."""
    found = [
        Problem("leak", text) for text in shared_between(tables.given_splits(Remarks()), with_training=True)
    ]
    tables = tables.without_useless_val(images=False)
    first = tables.first
    manifests = tables.given_splits()
    try:
        first.require_labels()
        manifests = tables.answered(manifests | tables.held_out(images=images))
    except LabelwiseError as error:
        found.append(Problem("cannot_train", str(error)))
    if message := lacks_negatives(first, manifests["train"]):
        found.append(Problem("cannot_train", message))

    found += bad_images(manifests, decoding) if images else unread_formats(manifests)
    found += [Problem("reading", warning) for warning in tables.warnings()]
    for table in tables.all():
        if isinstance(table, LabelTable):
            found += repeated_rows(table)
    found += augmented_copies(manifests)
    if images:
        found += copied_files(manifests)
        train, val = manifests["train"], manifests.get("val")
        if val and "val" not in tables.others and (leaks := Leaks.of(val, train)).rows.all():
            found.append(Problem("cannot_train", nothing_to_measure(leaks)))
    tallies = {name: Tally.of(manifest.targets) for name, manifest in manifests.items()}
    found += rare_labels(manifests["train"], tallies)
    found += similar_names([label for table in tables.all() for label in table.manifest.labels])

    labels = first.manifest.labels
    present, absent, unknown = np.sum(list(tallies.values()), axis=0)
    reading = {str(table.path): table.remarks.notes for table in tables.all()}
    reading[str(first.path)] = [*first.remarks.notes, *tables.remarks.notes]
    return Checked(
        format=FORMAT,
        images=sum(map(len, manifests.values())),
        labels=list(labels),
        positives=dict(zip(labels, present.tolist(), strict=True)),
        negatives=dict(zip(labels, absent.tolist(), strict=True)),
        unknown=int(unknown.sum()),
        splits={name: len(manifest) for name, manifest in manifests.items()},
        reading=reading,
        schema={str(each.path): each.schema for each in tables.all() if isinstance(each, LabelTable)},
        problems=found,
    )


def bad_images(manifests: dict[str, Manifest], decoding: Decoding) -> Iterator[Problem]:
    missing, broken, roots = [], [], set()
    for manifest in manifests.values():
        for row, reason in image_problems(manifest, decoding).items():
            if reason == MISSING:
                missing.append(str(manifest.images[row]))
                roots.add(str(manifest.root))
            else:
                broken.append(f"{manifest.images[row]} ({reason})")
    if missing:
        yield Problem(
            "missing_images",
            f"{counted(len(missing), 'image')} not found beneath {' or '.join(sorted(roots))}. "
            "Name their folder with data.root, or train without them with data.missing=skip.",
            sorted(missing),
        )
    if broken:
        yield Problem(
            "broken_images",
            f"{counted(len(broken), 'image')} cannot be read. Replace them, or train with data.missing=skip.",
            sorted(broken),
        )


def unread_formats(manifests: dict[str, Manifest]) -> Iterator[Problem]:
    """What the names alone give away."""
    by_format = defaultdict(list)
    for manifest in manifests.values():
        for image in manifest.images.tolist():
            if name := UNREAD_FORMATS.get(suffix_of(image).lower()):
                by_format[name].append(image)
    for name, images in by_format.items():
        yield Problem("unread_format", f"{name} files are not read. Convert them to PNG or JPEG.", images)


def repeated_rows(table: LabelTable) -> Iterator[Problem]:
    repeated = np.bincount(table.rows.opinion_of) > 1
    if table.schema.layout.kind == "rows" or not repeated.any():
        return
    rows = defaultdict(list)
    for position in np.flatnonzero(repeated[table.rows.opinion_of]).tolist():
        rows[table.manifest.images[table.rows.image_of[position]]].append(
            table.sheet.place(position).split()[-1]
        )
    message = f"{table.path} has duplicate rows for {counted(len(rows), 'image')}. They are merged."
    items = [f"{image} (rows {', '.join(numbers)})" for image, numbers in rows.items()]
    yield Problem("duplicate_rows", message, items)


def augmented_copies(manifests: dict[str, Manifest]) -> Iterator[Problem]:
    items = []
    for one, other in pairs_of(manifests):
        sources = augmented_from(manifests[other], manifests[one])
        pairs = zip(
            manifests[one].images[sources[sources >= 0]], manifests[other].images[sources >= 0], strict=True
        )
        items += [f"{first} ({one}) ~ {second} ({other})" for first, second in pairs if first != second]
    if items:
        message = f"Another split holds an augmented copy of {counted(len(items), 'image')}. {_NOT_MEASURED}"
        yield Problem("leak", message, items)


def copied_files(manifests: dict[str, Manifest]) -> Iterator[Problem]:
    """Copies of one picture under other names: `a = b` for the same bytes, and `a ≈ b` for near copies."""
    unlabelled = (Manifest.of(manifest.root, manifest.images) for manifest in manifests.values())
    whole = reduce(Manifest.followed_by, unlabelled)
    ties = ties_of(whole)
    digests, paths = ties["exact copies"], whole.paths()
    named = [(split, image) for split, manifest in manifests.items() for image in manifest.images.tolist()]
    rows_of: dict[int, dict[str, int]] = defaultdict(dict)
    for row, picture in enumerate(joined(digests, ties["near copies"]).tolist()):
        rows_of[picture][normpath(paths[row])] = row
    within, across, disputed = [], [], []
    cells = [row for manifest in manifests.values() for row in manifest.targets]
    for rows in (files.values() for files in rows_of.values() if len(files) > 1):
        copies = [named[row] for row in rows]
        sign = " ≈ " if len({digests[row] for row in rows}) > 1 else " = "
        if len({split for split, _ in copies}) > 1:
            across.append(sign.join(f"{image} ({split})" for split, image in copies))
        else:
            within.append(sign.join(image for _, image in copies))
        said = np.array([cells[row] for row in rows])
        if sign == " = " and ((said == PRESENT).any(0) & (said == ABSENT).any(0)).any():
            disputed.append(sign.join(image for _, image in copies))
    if disputed:
        message = f"The copies of {counted(len(disputed), 'image')} differ in their labels. Make them agree."
        yield Problem("copies_disagree", message, disputed)
    if across:
        message = f"Two splits hold copies of {counted(len(across), 'image')}. {_NOT_MEASURED}"
        yield Problem("leak", message, across)
    if within:
        message = f"There are duplicate files of {counted(len(within), 'image')}."
        yield Problem("duplicate_files", message, within)


def rare_labels(train: Manifest, tallies: dict[str, Tally]) -> Iterator[Problem]:
    labels, present = np.array(train.labels), tallies["train"].present
    never, always = present == 0, present == len(train)
    for kind, which, where in (("no_positives", never, "no"), ("no_negatives", always, "every")):
        if count := int(which.sum()):
            message = f"{counted(count, 'label')} in {where} training image, so nothing is learnt of them."
            yield Problem(kind, message, labels[which].tolist())
    if "val" in tallies:
        counts = tallies["val"].present
        if len(rare := np.flatnonzero((counts < FEWEST_TO_EVALUATE) & ~never)):
            yield Problem(
                "rare_labels",
                f"{counted(len(rare), 'label')} too rare to evaluate, "
                f"with under {FEWEST_TO_EVALUATE} validation images.",
                [f"{labels[label]} ({counts[label]})" for label in rare],
            )


def similar_names(labels: list[str]) -> Iterator[Problem]:
    """Names that differ in punctuation, a plural, or one slip of the hand."""
    by_key = defaultdict(list)
    for label in dict.fromkeys(labels):
        for key in _spellings(label):
            by_key[key].append(label)
    pairs = sorted({pair for names in by_key.values() for pair in combinations(sorted(names), 2)})
    if pairs:
        message = "Some label names are nearly identical. If they mean the same, write them the same way."
        yield Problem("similar_names", message, [f"{one} / {other}" for one, other in pairs])


def _spellings(label: str) -> set[str]:
    """Keys that two names share if one letter is added, dropped, changed or swapped."""
    text = words(label).replace(" ", "") or label
    keys = {text, text.removesuffix("s")} if len(text) > 3 else {text}
    # Short words that differ by one letter mean other things (horse, house), and so do numbered ones.
    if 6 <= len(text) <= 60 and text.isalpha():
        keys |= {text[:index] + text[index + 1 :] for index in range(1, len(text))}
    return keys
