"""The images whose answers can measure a model: the first of a fixed random order, answered for every label.

No image is kept from the model's own questions or from the gallery. What is found there teaches at once, and
joins the sample only when the order reaches its image, as it would have anyway. So the sample stays random.
"""

import numpy as np

from labelwise.data.manifest import UNKNOWN
from labelwise.labelling.answers import Answers
from labelwise.labelling.groups import Mask
from labelwise.labelling.images import Images
from labelwise.model.features import Rows


def waiting(answers: Answers, images: Images) -> Rows:
    """In order, the images that the sample has yet to take in whole."""
    is_waiting = np.ones(len(answers.rows), bool)
    is_waiting[answers.answered] = ~answers.at_random[answers.answered].all(1)
    return images.in_random_order(is_waiting[: len(images)] & ~images.broken)


def unanswered(answers: Answers, images: Images) -> int:
    """How many of those can still be asked about."""
    return int((~_are_whole(answers)[waiting(answers, images)]).sum())


def newly_drawn(answers: Answers, images: Images) -> list[str]:
    """The waiting images before the first that lacks an answer."""
    rows = waiting(answers, images)
    return [images.names[row] for row in rows[np.logical_and.accumulate(_are_whole(answers)[rows])].tolist()]


def _are_whole(answers: Answers) -> Mask:
    is_whole = np.zeros(len(answers.rows), bool)
    is_whole[answers.answered] = (answers.cells[answers.answered] != UNKNOWN).all(1)
    return is_whole
