"""The questions for a pool, as the table that takes their answers."""

from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

from labelwise import console
from labelwise.data.table.spreadsheet import as_text
from labelwise.inference.image_files import ImageFile
from labelwise.review.open_cells import open_cells, settled_cells, stored_splits
from labelwise.review.pool import Pool
from labelwise.uncertainty.questions import choose_questions, question_scores
from labelwise.uncertainty.selection import SAME_PICTURE, are_near

_ROWS_AT_ONCE = 256


def question_table(pool: Pool, count: int) -> tuple[pd.DataFrame, int]:
    """Up to `count` rows of image and label, best first, and how many images could be read."""
    files, images = pool.readable()
    is_open = torch.from_numpy(open_cells(pool.run, images))
    rows, questions = is_open.any(1).nonzero()[:, 0].numpy(), []
    if len(rows) < len(files):
        console.note(
            f"Passed over, as fully labelled, held out or copies: {len(files) - len(rows):,} of "
            f"{len(files):,} images."
        )
    stored = stored_splits(pool.run, features=True)
    if len(rows):
        logits, sketches = pool.cells(images.take(rows))
        centre = pool.sketch(stored["val"].outputs.last_input.mean(0))
        scores, centred, askable = question_scores(logits), sketches - centre, is_open[rows]
        seen = torch.cat([pool.sketch(split.outputs.last_input) for split in stored.values()]) - centre
        settled = torch.cat([torch.from_numpy(settled_cells(*each)) for each in stored.items()])
        fresh = askable & ~_settled_in_lookalikes(centred, seen, settled)
        questions = choose_questions(scores, fresh, centred, count)
        if more := choose_questions(scores, askable & ~fresh, centred, count - len(questions)):
            console.warn(f"The last {len(more):,} are about images that look like answered or held-out ones.")
        questions += more
    root, labels = stored["train"].root, pool.classifier.labels
    cells = [(as_text(_name(files[rows[row]], root)), as_text(labels[label])) for row, label in questions]
    return pd.DataFrame(cells, columns=["image", "label"]), len(files)


def _settled_in_lookalikes(centred: Tensor, seen: Tensor, settled: Tensor) -> Tensor:
    """The cells that are settled in a resized or recompressed copy, which only the features tell."""
    blocks = []
    for block in centred.split(_ROWS_AT_ONCE):
        is_copy = are_near(block, seen, SAME_PICTURE)
        copied = is_copy.any(0)
        blocks.append(is_copy[:, copied].float() @ settled[copied].float() > 0)
    return torch.cat(blocks)


def _name(file: ImageFile, root: Path) -> str:
    """As it was given, if training would find it under that name, and otherwise in full."""
    is_found = (root / file.name).resolve() == file.path.resolve()
    return file.name if is_found else ImageFile.at(file.path.absolute()).name
