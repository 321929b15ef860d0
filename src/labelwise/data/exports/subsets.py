"""The split that a folder, a file or a subset is named after."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from labelwise.data.exports.source import Source
from labelwise.data.table.text import words
from labelwise.errors import listed

SPLIT_KEYS = ("split", "subset", "set", "partition", "Split", "Subset", "Set")
_SPLITS = {
    **dict.fromkeys(["train", "training", "trainval"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev", "eval", "evaluation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


@lru_cache(maxsize=1024)
def split_named(name: str) -> str:
    """`val` for `valid`, `instances_val2017` and `obj_Validation_data`. Empty if it names none."""
    return next((_SPLITS[word] for word in re.findall("[a-z]+", words(name)) if word in _SPLITS), "")


def splits_of(source: Source, subsets: Sequence[str]) -> NDArray[np.str_] | None:
    """Each image's split. None if all have the same, so that one part of an export serves as any split."""
    split_of = {subset: split_named(subset) or "train" for subset in dict.fromkeys(subsets)}
    if len(set(split_of.values())) < 2 or set(SPLIT_KEYS) & set(source.options.ignore):
        return None
    source.remarks.note(f"Splits as the export gives them: {listed(filter(split_named, split_of))}.")
    if others := [subset or "no subset" for subset in split_of if not split_named(subset)]:
        source.remarks.warn(
            f"Images in {listed(others)} are taken for training. To split afresh, pass data.ignore=split."
        )
    return np.array([split_of[subset] for subset in subsets])
