"""One answer from several raters."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.data.table.messages import Remarks, counted
from labelwise.data.ties import Numbers


def vote(yes: NDArray[np.integer], no: NDArray[np.integer], disagree: str) -> NDArray[np.int8]:
    """Targets from the counts of votes for and against. A tie under `majority` is unknown, as is no vote.

    >>> vote(np.array([2, 1, 1, 0]), np.array([1, 1, 2, 0]), "majority").tolist()
    [1, -1, 0, -1]
    """
    present = {"unknown": (yes > 0) & (no == 0), "majority": yes > no, "any": yes > 0}[disagree]
    absent = no > yes if disagree == "majority" else (no > 0) & (yes == 0)
    return np.select([present, absent], [np.int8(PRESENT), np.int8(ABSENT)], np.int8(UNKNOWN))


def agreed(
    opinions: NDArray[np.int8],
    image_of: Numbers,
    disagree: str,
    places: Sequence[str],
    remarks: Remarks,
) -> NDArray[np.int8]:
    """One row of targets an image, from one for each of its raters. `places` say where images are."""
    if (images := int(image_of.max()) + 1) == len(opinions):
        return opinions
    order = np.argsort(image_of, kind="stable")
    starts = np.searchsorted(image_of[order], np.arange(images))
    yes, no = (np.add.reduceat(opinions[order] == said, starts, dtype=np.int32) for said in (PRESENT, ABSENT))
    if (disputed := (yes > 0) & (no > 0)).any():
        remark_on_dispute(int(disputed.sum()), places[int(disputed.any(1).argmax())], disagree, remarks)
    return vote(yes, no, disagree)


def remark_on_dispute(cells: int, place: str, disagree: str, remarks: Remarks) -> None:
    found = f"The answers about one image disagree in {counted(cells, 'cell')}, first at {place}."
    if disagree == "unknown":
        remarks.warn(f"{found} Those are unknown. For a vote, pass data.disagree=majority or any.")
    else:
        remarks.note(f"{found} Settled by data.disagree={disagree}.")
