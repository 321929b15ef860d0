"""A person's answers, for `--answers` and `data.answers`. A model chose the questions, so they only train."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labelwise.data.copies import contents
from labelwise.data.images import image_names, visible_entries
from labelwise.data.label_files.groups import id_in
from labelwise.data.label_files.pairs import as_answers
from labelwise.data.label_files.reading import is_export, read_label_file
from labelwise.data.leaks import Leaks
from labelwise.data.manifest import ASKED, BY_MODEL, UNKNOWN, Manifest
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.label_table import LabelTable
from labelwise.data.table.messages import Remarks, counted
from labelwise.data.table.options import Options
from labelwise.data.tags.labels import holds_tags
from labelwise.errors import LabelwiseError, listed


def answer_files(path: Path) -> list[Path]:
    """Any source of labels, or each table in a folder."""
    if not path.is_dir() or holds_tags(path) or is_export(path) or any(image_names(path)):
        return [path]
    # A shell makes the file for the next questions before they are chosen.
    return [file for file in map(Path, visible_entries(path)) if file.is_file() and file.stat().st_size]


def read_answers(
    source: Path | str, first: LabelFile | None = None, uncertain: str | None = None
) -> list[LabelFile]:
    """What people said in them. Their images are found as those of the `first` table are, if there is one."""
    # A question that is answered says nothing of its image's other labels.
    options, files = Options(blank="unknown", uncertain=uncertain), []
    if first:
        options = replace(options, root=first.manifest.root, any_namesake=first.settled.any_namesake)
    for path in answer_files(Path(str(source)).expanduser()):
        own = replace(options, root=None) if holds_tags(path) else options  # They know their images.
        file = read_label_file(path, find_images=bool(first), **vars(own))
        if file.manifest.origins is not None and (file.manifest.origins == BY_MODEL).all():
            raise LabelwiseError(
                f"{path} holds a model's tags, which are not a person's answers. Name a table that a person "
                "filled in, such as one of image, label and value."
            )
        if isinstance(file, LabelTable):
            file = as_answers(file, options, bool(first))
        file.require_labels()
        files.append(replace(file, manifest=file.manifest.by_people()))
    return files


def are_measured(answers: Manifest, splits: dict[str, Manifest]) -> NDArray[np.bool_]:
    """Which are about a validation or test image, under any name."""
    held = {picture for name in splits.keys() - {"train"} for picture in _pictures(splits[name])}
    return np.array([picture in held for picture in _pictures(answers)], bool)


def would_leak(answers: Manifest, splits: dict[str, Manifest]) -> NDArray[np.bool_]:
    """Those, and the new images that are tied to a measured one, which they would push out of its split."""
    is_tied = np.any([Leaks.of(answers, splits[name]).rows for name in splits.keys() - {"train"}], axis=0)
    is_new = ~np.isin(_pictures(answers), _pictures(splits["train"]))
    return np.asarray(are_measured(answers, splits) | (is_tied & is_new))


def with_answers(
    train: Manifest, given: Manifest, is_unused: NDArray[np.bool_], remarks: Remarks
) -> Manifest:
    """The training split with its unknown cells and a model's filled in, and with the answers' new images."""
    unused, given = given.images[is_unused].tolist(), given.take(~is_unused)
    row_of = {picture: row for row, picture in enumerate(_pictures(train))}
    targets, origins, new, disputed = list(train.targets), list(train.all_origins()), [], []
    rows = zip(_pictures(given), given.images.tolist(), given.targets, strict=True)
    for place, (picture, image, cells) in enumerate(rows):
        if (row := row_of.get(picture)) is not None:
            is_open = (targets[row] == UNKNOWN) | (origins[row] == BY_MODEL)
            disputed += [image] * bool((~is_open & (cells != UNKNOWN) & (cells != targets[row])).any())
            is_answered = is_open & (cells != UNKNOWN)
            targets[row] = np.where(is_answered, cells, targets[row])
            origins[row] = np.where(is_answered, np.int8(ASKED), origins[row])
        elif (cells != UNKNOWN).any():
            row_of[picture] = len(targets)
            new.append(place)
            targets.append(cells)
            origins.append(np.full_like(cells, ASKED))

    extra = given.take(np.array(new, np.intp))
    whole = replace(train.followed_by(extra), targets=np.array(targets), origins=np.array(origins))
    added = int((whole.targets != UNKNOWN).sum() - (train.targets != UNKNOWN).sum())
    remarks.note(
        f"data.answers adds {counted(added, 'cell')} and {counted(len(whole) - len(train), 'image')}."
    )
    if unused:
        remarks.warn(f"Answers about measured images, their copies or groups are not used: {listed(unused)}.")
    if any(map(id_in, train.group_names())) and (count := extra.group_names().count("")):
        remarks.warn(
            f"data.answers does not say the group of {counted(count, 'new image')}, so validation may have "
            "others of it. Give the answers the column that names the groups."
        )
    if disputed:
        remarks.warn(f"Where an answer contradicts an earlier table, that table stands: {listed(disputed)}.")
    return whole


def _pictures(manifest: Manifest) -> list[str]:
    """What an image shares with its exact copies, or its path if the file is missing."""
    return [digest or path for digest, path in zip(contents(manifest), manifest.paths(), strict=True)]
