"""`data=table`: from one to three label tables to training, validation and test splits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from os.path import join, normpath
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from labelwise.data.copies import contents, joined, originals, repeats
from labelwise.data.label_files.answers import read_answers, with_answers
from labelwise.data.label_files.groups import groups_of, unused_groups
from labelwise.data.label_files.reading import read_label_file
from labelwise.data.leaks import were_trained_on
from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN, Manifest, Splits
from labelwise.data.sampling import VALIDATION_SEED, VALIDATION_SHARE, hold_out
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.matching import match_labels, unmatched
from labelwise.data.table.messages import Remarks, counted
from labelwise.data.validation_split import FIRST_VERSION, VERSION, lasting_names, validation_rows
from labelwise.errors import LabelwiseError, listed

Source = Path | str

_FEW_WHOLE_IMAGES = 10


def read_splits(
    train: Source,
    val: Source | None = None,
    test: Source | None = None,
    split_version: int = VERSION,
    **options: Any,
) -> Splits:
    """`options` are `answers` and the fields of `Options`."""
    tables = Tables.read(train, val, test, **options)
    tables.first.require_labels()
    given = tables.given_splits()
    is_own_table = "val" in tables.others and split_version != FIRST_VERSION
    if is_own_table and were_trained_on(given["val"], given["train"], contents(given["train"])).all():
        tables.remarks.warn(f"{tables.others.pop('val').path} has only training images, so it is not used.")
        given = tables.given_splits()
    manifests = tables.answered(given | tables.held_out(version=split_version))
    if problem := lacks_negatives(tables.first, manifests["train"]):
        raise LabelwiseError(problem)
    readings = [f"{table.path}: {' '.join(table.remarks.notes)}" for table in tables.all()]
    warnings = [*tables.warnings(), *tables.leaks(manifests)]
    notes = (*readings, *tables.remarks.notes, *(f"warning: {warning}" for warning in warnings))
    return Splits(
        manifests["train"], manifests["val"], manifests.get("test"), notes, is_held_out="val" not in given
    )


@dataclass(frozen=True, eq=False)
class Tables:
    """The training table, and those for validation and test, which are read as it was."""

    first: LabelFile
    others: dict[str, LabelFile]
    answers: list[LabelFile]
    remarks: Remarks  # On the splits, where each table's own are on its cells

    @classmethod
    def read(cls, train: Source, val: Source | None = None, test: Source | None = None, **given: Any) -> Self:
        """`given` are `answers` and the arguments of `read_label_file`."""
        answers = given.pop("answers", None)
        first = read_label_file(train, **given)
        paths = {"val": val, "test": test}
        others = {name: read_label_file(path, like=first, **given) for name, path in paths.items() if path}
        if "val" in others:
            others["val"].require_labels()
        return cls(first, others, read_answers(answers, first) if answers else [], Remarks())

    def all(self) -> list[LabelFile]:
        return [self.first, *self.others.values(), *self.answers]

    def warnings(self) -> list[str]:
        own = [f"{table.path}: {text}" for table in self.all() for text in table.remarks.warnings]
        return own + self.remarks.warnings

    def given_splits(self) -> dict[str, Manifest]:
        """The splits that a split column and the further tables give. There may be no `val` among them."""
        first, remarks = self.first, self.remarks
        if not self._rows("train").any():
            raise LabelwiseError(
                f"The split column of {first.path} marks no row as train. "
                "Correct it, or leave it out with data.ignore=COLUMN."
            )
        manifests = {}
        for name in ("train", "val", "test"):
            if table := self.others.get(name):
                manifests[name] = _with_labels_of(first, table, remarks).take(self._rows(name))
                if first.splits is not None and name in first.splits:
                    remarks.warn(f"data.{name} is given, so the {name} rows of {first.path} are not used.")
            elif self._rows(name).any():
                manifests[name] = first.manifest.take(self._rows(name))
        if (test := manifests.get("test")) is not None and not (test.targets == PRESENT).any():
            manifests["test"] = Manifest.of(test.root, test.images, test.labels)
            remarks.note("The test images have no labels.")
        return manifests

    def held_out(self, *, images: bool = True, version: int = VERSION) -> dict[str, Manifest]:
        """`train` and `val` made from the training rows; nothing if a validation split is given.

        Without `images`, no file is opened, so exact copies go unseen.
        """
        if self._rows("val").any():
            return {}
        whole = self.first.manifest.take(self._rows("train"))
        groups = self._groups("train") or [""] * len(whole)
        if version == FIRST_VERSION:
            # An image with a blank for its group is a group of its own.
            named = [name or f"\n{row}" for row, name in enumerate(groups)]
            given = named if self.first.settled.group else None
            held = hold_out(whole.targets, VALIDATION_SHARE, VALIDATION_SEED, given)
        else:
            held = self._validation_rows(whole, groups, contents(whole) if images else [])
        self.remarks.note(
            f"No validation split is given, so {int(held.sum()):,} of {len(whole):,} images are held out."
        )
        if not self.first.settled.group:
            self.remarks.warnings.extend(unused_groups(self.first))
        known = (whole.targets != UNKNOWN).mean(1)
        if (known == 1).sum() >= _FEW_WHOLE_IMAGES and (known[held] < 0.5).mean() > 0.5:
            self.remarks.warn(
                "Most held-out images have most of their labels unknown. If select chose their cells, they "
                "are a biased sample to measure on: keep the answers in a table of their own, data.answers."
            )
        return {"train": whole.take(~held), "val": whole.take(held)}

    def answered(self, splits: dict[str, Manifest]) -> dict[str, Manifest]:
        """The splits with the answers, which come after the split so that they cannot move it."""
        if not self.answers:
            return splits
        if self.first.settled.group:
            self.remarks.warn("data.group does not cover data.answers: keep validation's groups out of them.")
        answers = [_with_labels_of(self.first, table, self.remarks, is_whole=False) for table in self.answers]
        return splits | {"train": with_answers(splits, answers, self.remarks)}

    def _validation_rows(self, whole: Manifest, groups: list[str], digests: list[str]) -> NDArray[np.bool_]:
        paths, together = whole.images.tolist(), self.first.together
        pictures = originals(paths)
        ties: dict[str, list[Any]] = {
            "data.group": groups,
            "a shared row": [] if together is None else together[self._rows("train")].tolist(),
            "exact copies": digests,
            "augmented copies": pictures,
        }
        group_of = joined(*ties.values())
        count, causes = group_of.max() + 1, listed(cause for cause in ties if repeats(ties[cause]))
        if count < 2:
            what = f"group of images (tied by {causes})" if len(whole) > 1 else "image"
            raise LabelwiseError(
                f"{self.first.path} has only one {what} to train on, "
                "so none can be held out for validation. Add more, or pass data.val=TABLE."
            )
        if count < len(whole):
            self.remarks.note(f"The images form {count:,} groups (tied by {causes}), each kept on one side.")
        choices = zip(groups, pictures, lasting_names(paths), strict=True)
        names = [group or picture or own for group, picture, own in choices]
        return validation_rows(whole.images, whole.targets, names, group_of)

    def leaks(self, manifests: dict[str, Manifest]) -> Iterator[str]:
        """A warning for each pair of splits that share a file or a group."""
        files = {name: _files(manifest) for name, manifest in manifests.items()}
        for one, other in pairs_of(manifests):
            where = f"in both {one} and {other}"
            if both := [image for path, image in files[one].items() if path in files[other]]:
                yield f"{counted(len(both), 'image')} {where}: {listed(both)}."
            if both := sorted(set(self._groups(one)) & set(self._groups(other)) - {""}):
                yield f"{counted(len(both), 'group')} {where}, which flatters the results: {listed(both)}."

    def _rows(self, split: str) -> NDArray[np.bool_]:
        """The images of a split, in its own table if it has one, and otherwise in the first."""
        table = self.others.get(split, self.first)
        if table.splits is not None and (table is self.first or split in table.splits):
            return np.asarray(table.splits == split)
        return np.full(len(table.manifest), split == "train" or table is not self.first)

    def _groups(self, split: str) -> list[str]:
        table, group = self.others.get(split, self.first), self.first.settled.group
        if not group or (self.first.values_of(group) and not table.values_of(group)):
            return []
        return [name for name, kept in zip(groups_of(table, group), self._rows(split), strict=True) if kept]


def pairs_of(splits: dict[str, Manifest]) -> Iterator[tuple[str, str]]:
    return combinations([name for name in ("train", "val", "test") if name in splits], 2)


def _files(manifest: Manifest) -> dict[str, str]:
    root = str(manifest.root)
    return {normpath(join(root, image)): image for image in manifest.images.tolist()}  # noqa: PTH118 - Path is slow


def _with_labels_of(first: LabelFile, table: LabelFile, remarks: Remarks, is_whole: bool = True) -> Manifest:
    labels, own, path = first.manifest.labels, table.manifest.labels, table.path
    found = match_labels(labels, own)
    if own and not found:
        raise LabelwiseError(
            f"{path} has none of the labels of {first.path}: it has {listed(own)}, "
            f"not {listed(labels)}. Write both tables the same way."
        )
    if extra := unmatched(own, found.values()):
        remarks.warn(f"{path} has labels that training lacks, which are left out: {listed(extra)}.")
    if own and is_whole and (lacking := unmatched(labels, found)) and not table.lists_every_positive:
        remarks.warn(f"{path} says nothing of {listed(lacking)}, so those are unknown there.")
    return replace(table.manifest, labels=labels, targets=table.targets_for(labels))


def lacks_negatives(table: LabelFile, train: Manifest) -> str | None:
    """Why training cannot start, if reading cells as unknown left a label with nothing but positives."""
    unknown, present, absent = ((train.targets == value).any(axis=0) for value in (UNKNOWN, PRESENT, ABSENT))
    if not (lacking := unknown & present & ~absent).any():
        return None
    options = [name for name in ("blank", "uncertain") if getattr(table.settled, name) == "unknown"]
    return (
        f"{table.path}: no training image is known to lack {listed(np.array(train.labels)[lacking])}, "
        f"since the other cells are read as unknown. Pass data.{next(iter(options), 'uncertain')}=absent "
        "if that is what they mean, or leave those labels out with data.ignore."
    )
