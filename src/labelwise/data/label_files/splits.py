"""`data=table`: from one to three label tables to training, validation and test splits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations
from os.path import join, normpath
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from labelwise.data.copies import filed_together, originals, ties_of
from labelwise.data.label_files.answers import read_answers, with_answers, would_leak
from labelwise.data.label_files.groups import id_in, with_groups
from labelwise.data.label_files.named_groups import possible_groups
from labelwise.data.label_files.reading import read_label_file
from labelwise.data.leaks import Leaks, is_overrun, overrun
from labelwise.data.manifest import UNKNOWN, Manifest, Splits
from labelwise.data.matrix import Tally, present_cells, unknown_by_image
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.matching import unmatched
from labelwise.data.table.messages import Remarks, counted
from labelwise.data.ties import joined, repeats
from labelwise.data.validation_split import NONE_HELD_OUT, is_worth_splitting, lasting_names, validation_rows
from labelwise.errors import LabelwiseError, listed

Source = Path | str

_FEW_WHOLE_IMAGES = 10
_FLATTERS = "so the test is no fresh check of what is calibrated on val"
_NO_TRUTH = "A model decided these labels, or chose which to ask, so they cannot measure a model."


def read_table_splits(
    train: Source,
    val: Source | None = None,
    test: Source | None = None,
    *,
    val_is_optional: bool = False,
    **options: Any,
) -> Splits:
    """`options` are `answers` and the fields of `Options`."""
    return Tables.read(train, val, test, **options).splits(val_is_optional)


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
        if first.settled.blank == "unknown" and "absent" in (
            table.settled.blank for table in others.values()
        ):
            # Tables of ticks, of which only a further one has blank rows for `data.blank=unknown` to mean.
            given.update(blank="absent", blank_images="unknown")
            first = read_label_file(train, **given)
        if "val" in others:
            others["val"].require_labels()
            if not others["val"].manifest.measurable().any():
                raise LabelwiseError(f"{val}: {_NO_TRUTH} Name images that a person labelled.")
        if given.get("find_images", True) and _is_list_of_folders(first):
            splits = [""] * len(first.manifest) if first.splits is None else first.splits.tolist()
            first = replace(first, manifest=filed_together(first.manifest, splits, first.remarks)[0])
        first, *rest = with_groups([first, *others.values()], read_answers(answers, first) if answers else [])
        return cls(first, dict(zip(others, rest, strict=False)), rest[len(others) :], Remarks())

    def splits(self, val_is_optional: bool = False) -> Splits:
        self.first.require_labels()
        tables = self.without_useless_val()
        given = tables.given_splits()
        splits = tables.answered(given | tables.held_out(is_optional=val_is_optional))
        if problem := lacks_negatives(tables.first, splits["train"]):
            raise LabelwiseError(problem)
        return Splits.of(splits, tables.notes(splits), is_held_out="val" not in given)

    def all(self) -> list[LabelFile]:
        return [self.first, *self.others.values(), *self.answers]

    def warnings(self) -> list[str]:
        own = [f"{table.path}: {text}" for table in self.all() for text in table.remarks.warnings]
        return own + self.remarks.warnings

    def notes(self, splits: dict[str, Manifest]) -> list[str]:
        """All that training says of the tables and of these splits of them."""
        readings = [f"{table.path}: {' '.join(table.remarks.notes)}" for table in self.all()]
        warnings = [*self.warnings(), *shared_between(splits)]
        return [*readings, *self.remarks.notes, *(f"warning: {warning}" for warning in warnings)]

    def without_useless_val(self, *, images: bool = True) -> Self:
        """A validation split that training has as good as seen gives way to one that is held out."""
        if not self.rows("val").any():
            return self
        given, table = self.given_splits(Remarks()), self.others.get("val")
        val, train = given["val"], given["train"]
        if table and images and Leaks.of(val, train).copies.all():
            self.remarks.warn(f"{table.path} has only training images, so it is not used.")
        elif is_overrun(val, train):
            self.remarks.warn(overrun(val, train, (table or self.first).path))
        else:
            return self
        return self.without_val().without_useless_val(images=images)

    def without_val(self) -> Self:
        """Less the validation table. With none, the first table's validation rows train."""
        if "val" in self.others:
            return replace(self, others={name: each for name, each in self.others.items() if name != "val"})
        return replace(self, first=replace(self.first, splits=np.where(self.rows("test"), "test", "train")))

    def given_splits(self, remarks: Remarks | None = None) -> dict[str, Manifest]:
        """The splits that a split column and the further tables give. There may be no `val` among them."""
        first, remarks = self.first, remarks or self.remarks
        if not self.rows("train").any():
            raise LabelwiseError(
                f"The split column of {first.path} marks no row as train. "
                "Correct it, or leave it out with data.ignore=COLUMN."
            )
        manifests = {}
        for name in ("train", "val", "test"):
            if table := self.others.get(name):
                manifests[name] = _with_labels_of(first, table, remarks).take(self.rows(name))
                if count := int((~table.manifest.measurable()).sum()):
                    remarks.warn(f"{counted(count, 'image')} of {table.path} left out. {_NO_TRUTH}")
                if not len(manifests[name]):
                    del manifests[name]
                if first.splits is not None and name in first.splits:
                    remarks.warn(f"data.{name} is given, so the {name} rows of {first.path} are not used.")
            elif self.rows(name).any():
                manifests[name] = first.manifest.take(self.rows(name))
        if (test := manifests.get("test")) is not None and not Tally.of(test.targets).present.any():
            manifests["test"] = replace(test, targets=np.full_like(test.targets, UNKNOWN))
            remarks.note("The test images have no labels.")
        return manifests

    def held_out(self, *, images: bool = True, is_optional: bool = False) -> dict[str, Manifest]:
        """`train` and `val` made from the training rows; nothing if a validation split is given.

        Without `images`, no file is opened, so exact and near copies go unseen.
        """
        if self.rows("val").any():
            return {}
        whole = self.first.manifest.take(self.rows("train"))
        if (is_measurable := whole.measurable()).all():
            return self._parted(whole, images, is_optional)
        tagged = whole.take(~is_measurable)
        self.remarks.note(f"{counted(len(tagged), 'image')} for training only. {_NO_TRUTH}")
        if not is_measurable.any():
            return whole.train_and_val(is_measurable)
        splits = self._parted(whole.take(is_measurable), images, is_optional=True)
        if len(splits["val"]) and (is_tied := Leaks.of(tagged, splits["val"]).rows).any():
            self.remarks.note(f"Left out as tied to a validation image: {listed(tagged.images[is_tied])}.")
            tagged = tagged.take(~is_tied)
        return splits | {"train": splits["train"].followed_by(tagged)}

    def _parted(self, whole: Manifest, images: bool, is_optional: bool) -> dict[str, Manifest]:
        if is_optional and not is_worth_splitting(joined(*ties_of(whole, files=images).values())):
            self.remarks.note(NONE_HELD_OUT)
            return whole.train_and_val(np.zeros(len(whole), bool))
        held = self._validation_rows(whole, images)
        self.remarks.note(
            f"No validation split is given, so {int(held.sum()):,} of {len(whole):,} images are held out."
        )
        if self.first.settled.group is None and not any(map(id_in, whole.group_names())):
            self.remarks.warnings.extend(possible_groups(self.first))
        known = 1 - unknown_by_image(whole.targets) / len(whole.labels)
        if (known == 1).sum() >= _FEW_WHOLE_IMAGES and (known[held] < 0.5).mean() > 0.5:
            self.remarks.warn(
                "Most held-out images have most of their labels unknown. If select chose their cells, they "
                "are a biased sample to measure on: keep the answers in a table of their own, data.answers."
            )
        return whole.train_and_val(held)

    def answered(self, splits: dict[str, Manifest]) -> dict[str, Manifest]:
        """The splits with the answers, which come after the split so that they cannot move it."""
        if not (answers := self.all_answers()):
            return splits
        return splits | {
            "train": with_answers(splits["train"], answers, would_leak(answers, splits), self.remarks)
        }

    def all_answers(self) -> Manifest | None:
        answers = [_with_labels_of(self.first, table, self.remarks, is_whole=False) for table in self.answers]
        return reduce(Manifest.followed_by, answers) if answers else None

    def _validation_rows(self, whole: Manifest, images: bool) -> NDArray[np.bool_]:
        paths, ids = whole.images.tolist(), list(map(id_in, whole.group_names()))
        ties = ties_of(whole, files=images)
        if not any(ids):
            ties["a shared row"] = ties.pop("data.group")
        group_of = joined(*ties.values())
        count, causes = group_of.max() + 1, listed(cause for cause in ties if repeats(ties[cause]))
        if count < 2:
            what = f"group of images (tied by {causes})" if len(whole) > 1 else "image"
            cure = "" if self.first.is_filed else ", or pass data.val=TABLE"
            cure += ", or pass data.group=none" if any(ids) else ""
            raise LabelwiseError(
                f"{self.first.path} has only one {what} to train on, "
                f"so none can be held out for validation. Add more{cure}."
            )
        if count < len(whole):
            self.remarks.note(f"The images form {count:,} groups (tied by {causes}), each kept on one side.")
        # A filed image goes by its content, since a label is corrected by moving it, often under a new name.
        digests = ties["exact copies"] if self.first.is_filed and images else [""] * len(paths)
        choices = zip(ids, originals(paths), digests, lasting_names(paths), strict=True)
        names = [str(next(filter(None, each), "")) for each in choices]
        return validation_rows(whole.images, whole.targets, names, group_of)

    def rows(self, split: str) -> NDArray[np.bool_]:
        """The images of a split, in its own table if it has one, and otherwise in the first."""
        table = self.others.get(split, self.first)
        if table.splits is not None and (table is self.first or split in table.splits):
            rows = np.asarray(table.splits == split)
        else:
            rows = np.full(len(table.manifest), split == "train" or table is not self.first)
        is_measurable = table.manifest.measurable()
        return np.asarray(rows | ~is_measurable if split == "train" else rows & is_measurable)


def _is_list_of_folders(file: LabelFile) -> bool:
    """Whether each image has one label, a folder of its path. Its row then cannot name a copy's label."""
    rows, columns = present_cells((manifest := file.manifest).targets)
    pairs = zip(manifest.images[rows], columns, strict=True)
    is_filed = (f"/{manifest.labels[k]}/" in f"/{image}" for image, k in pairs)
    has_one_each = np.array_equal(rows, np.arange(len(manifest))) and file.lists_every_positive
    return has_one_each and not (file.is_filed or file.settled.earlier_rules) and all(is_filed)


def shared_between(manifests: dict[str, Manifest], with_training: bool = False) -> Iterator[str]:
    """A warning for each pair of splits that share a file or a group. Training names its own groups."""
    files = {name: _files(manifest) for name, manifest in manifests.items()}
    groups = {name: set(filter(id_in, manifest.group_names())) for name, manifest in manifests.items()}
    for one, other in pairs_of(manifests):
        where = f"in both {one} and {other}"
        if both := [image for path, image in files[one].items() if path in files[other]]:
            yield f"{counted(len(both), 'image')} {where}: {listed(both)}."
        if (both := sorted(groups[one] & groups[other])) and (with_training or one != "train"):
            effect = f"so their {other} images are not measured" if one == "train" else _FLATTERS
            yield f"{counted(len(both), 'group')} {where}, {effect}: {listed(both)}."


def pairs_of(splits: dict[str, Manifest]) -> Iterator[tuple[str, str]]:
    return combinations([name for name in ("train", "val", "test") if name in splits], 2)


def _files(manifest: Manifest) -> dict[str, str]:
    root = str(manifest.root)
    return {normpath(join(root, image)): image for image in manifest.images.tolist()}  # noqa: PTH118 - Path is slow


def _with_labels_of(first: LabelFile, table: LabelFile, remarks: Remarks, is_whole: bool = True) -> Manifest:
    labels, own, path = first.manifest.labels, table.manifest.labels, table.path
    found = table.matches(labels)
    if own and not found:
        raise LabelwiseError(
            f"{path} has none of the labels of {first.path}: it has {listed(own)}, "
            f"not {listed(labels)}. Write both tables the same way."
        )
    if extra := unmatched(own, found.values()):
        remarks.warn(f"{path} has labels that training lacks, which are left out: {listed(extra)}.")
    if own and is_whole and (lacking := unmatched(labels, found)) and not table.lists_every_positive:
        remarks.warn(f"{path} says nothing of {listed(lacking)}, so those are unknown there.")
    return table.in_labels(labels)


def lacks_negatives(table: LabelFile, train: Manifest) -> str | None:
    """Why training cannot start, if reading cells as unknown left a label with nothing but positives."""
    present, absent, unknown = (counts > 0 for counts in Tally.of(train.targets))
    if not (lacking := unknown & present & ~absent).any():
        return None
    option = "blank" if "unknown" in (table.settled.blank, table.settled.blank_images) else "uncertain"
    return (
        f"{table.path}: no training image is known to lack {listed(np.array(train.labels)[lacking])}, "
        f"since the other cells are read as unknown. Pass data.{option}=absent "
        "if that is what they mean, or leave those labels out with data.ignore."
    )
