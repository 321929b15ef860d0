"""The questions for a pool, as the table that takes their answers."""

from pathlib import Path

import pandas as pd
import torch

from labelwise import console
from labelwise.data.table.spreadsheet import as_text
from labelwise.inference.image_files import ImageFile
from labelwise.review.candidates import Candidates
from labelwise.review.open_cells import open_cells
from labelwise.uncertainty.questions import choose_questions, question_scores


def question_table(candidates: Candidates, count: int) -> tuple[pd.DataFrame, int]:
    """Up to `count` rows of image and label, best first, and how many images could be read."""
    files, images = candidates.readable()
    is_open = torch.from_numpy(open_cells(candidates.run, images))
    rows, questions = is_open.any(1).nonzero()[:, 0].numpy(), []
    if len(rows) < len(files):
        console.note(
            f"Passed over, as fully labelled, held out or copies: {len(files) - len(rows):,} of "
            f"{len(files):,} images."
        )
    val, labels = candidates.run.predictions("val"), candidates.classifier.labels
    if len(rows):
        logits, sketches = candidates.cells(images.take(rows))
        centred = sketches - candidates.sketch(val.network.last_input.mean(0))
        questions = choose_questions(question_scores(logits), is_open[rows], centred, count)
    root = candidates.run.predictions("train", features=False).manifest.root
    cells = [(as_text(_name(files[rows[row]], root)), as_text(labels[label])) for row, label in questions]
    return pd.DataFrame(cells, columns=["image", "label"]), len(files)


def _name(file: ImageFile, root: Path) -> str:
    """As it was given, if training would find it under that name, and otherwise in full."""
    is_found = (root / file.name).resolve() == file.path.resolve()
    return file.name if is_found else ImageFile.at(file.path.absolute()).name
