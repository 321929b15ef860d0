"""A caller's NumPy arrays, tensors, data frames or lists, checked and turned into tensors."""

from collections import Counter
from collections.abc import Iterable
from hashlib import blake2b
from numbers import Real
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labelwise import console
from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.data.sampling import hold_out
from labelwise.data.ties import joined
from labelwise.errors import LabelwiseError, listed
from labelwise.uncertainty.scaler import row_blocks

_LEAST_TRAINING_IMAGES = 2
_TELLING_VALUES = 4
_FAR_FROM_ZERO = 16  # Ranges of a feature
_LARGEST = np.finfo(np.float32).max


def read_features(value: Any) -> Tensor:
    """In float32 if they came so, and else in float64, where a large offset costs no digits."""
    single = getattr(value, "dtype", None) in (torch.float32, torch.float16, np.float32, np.float16)
    array = _numbers("features", value, np.float32 if single else np.float64)
    if array.ndim != 2 or not array.shape[1]:
        cure = " Pool or flatten each image's features first." if array.ndim > 2 else ""
        raise LabelwiseError(f"features must have shape (images, features), not {array.shape}.{cure}")
    return _finite("features", array, "Drop that image, or compute its features again.")


def far_offsets(features: Tensor) -> Tensor:
    """For each feature, what to take off it before float32 would cost it digits."""
    low, high = features.amin(0).double(), features.amax(0).double()
    return torch.where(low.abs() > _FAR_FROM_ZERO * (high - low), low, 0.0)


def rounded(features: Tensor, offset: Tensor) -> Tensor:
    """A float32 copy, so that features give the same model in either precision."""
    result = torch.empty(features.shape)
    for rows in row_blocks(features):
        result[rows] = features[rows] - offset
    return result


def read_logits(value: Any, shape: tuple[int, int]) -> Tensor:
    array = _columns(_numbers("logits", value))
    if array.shape != shape:
        raise LabelwiseError(f"logits must have shape (images, labels), here {shape}, not {array.shape}.")
    return _finite("logits", array, "If they come from probabilities, clip those to [1e-7, 1 − 1e-7] first.")


def read_targets(value: Any, images: int) -> Tensor:
    """1 or True is present, 0 or False absent, and −1 or NaN unknown."""
    array = _columns(_numbers("targets", value))
    if array.ndim != 2 or len(array) != images or not array.shape[1]:
        raise LabelwiseError(
            f"targets must have shape (images, labels), a row for each of the {images:,} images, "
            f"not {array.shape}."
        )
    cells = np.nan_to_num(array, nan=UNKNOWN)
    wrong = ~np.isin(cells, (PRESENT, ABSENT, UNKNOWN))
    if wrong.any():
        row, column = np.unravel_index(wrong.argmax(), wrong.shape)
        cure = " Give class numbers as one-hot rows." if array.shape[1] == 1 else ""
        raise LabelwiseError(
            f"targets[{row}, {column}] is {array[row, column]:g}. "
            f"A target is 1 for present, 0 for absent, and −1 or NaN for unknown.{cure}"
        )
    return torch.from_numpy(cells.astype(np.int8))


def read_label_names(labels: Iterable[object] | None, count: int) -> list[str]:
    given = range(count) if labels is None else [labels] if isinstance(labels, str) else labels
    names = [str(label) for label in given]
    if len(names) != count:
        raise LabelwiseError(f"labels has {len(names):,} names, and targets has {count:,} columns.")
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise LabelwiseError(f"Each label needs a name of its own; {listed(repeated)} is repeated.")
    return names


def require_usable(targets: Tensor, exclusive: bool) -> None:
    if len(targets) <= _LEAST_TRAINING_IMAGES:
        raise LabelwiseError(f"fit needs at least {_LEAST_TRAINING_IMAGES + 1} images; got {len(targets)}.")
    if (targets == UNKNOWN).all():
        raise LabelwiseError("Every target is unknown. Mark present labels with 1 and absent ones with 0.")
    if exclusive and (rows := ((targets == PRESENT).sum(1) > 1).nonzero()[:, 0].tolist()):
        raise LabelwiseError(f"exclusive=True means one label an image, but targets[{rows[0]}] has several.")
    if exclusive and targets.shape[1] == 1:
        raise LabelwiseError("exclusive=True needs a column of targets for each class, so at least two.")
    if (targets == UNKNOWN).any() and (targets != 0).all():
        raise LabelwiseError(
            "No target is 0. −1 means unknown here: if yours means absent, replace it with 0."
        )


def read_groups(groups: Any, features: Tensor) -> Tensor:
    """Each image's group as a number. Images with the same features are copies, and of one group."""
    import pandas as pd

    given = [None] * len(features) if groups is None else groups
    names = np.array(given.tolist() if isinstance(given, Tensor) else given, object)
    if names.shape != (len(features),):
        raise LabelwiseError(f"groups needs a name or number for each of the {len(features):,} images.")
    rows = features.numpy()
    # A few values, such as some flags, may be the same by chance.
    copies = [blake2b(row).digest() if len(np.unique(row)) >= _TELLING_VALUES else "" for row in rows]
    return torch.from_numpy(joined(np.where(pd.isna(names), "", names).tolist(), copies))


def read_held_out(held_out: Any, targets: Tensor, units: Tensor, seed: int) -> tuple[Tensor, Tensor]:
    """The rows to fit on, and the held-out ones. A marked row whose group is fitted on is neither."""
    if isinstance(held_out, Real):
        groups = units.numpy() if len(units.bincount()) < len(units) else None
        mask = hold_out(targets.numpy(), float(held_out), seed, groups)
    else:
        mask = np.array(held_out.tolist() if isinstance(held_out, Tensor) else held_out)
    if mask.dtype != bool or mask.shape != (len(targets),):
        raise LabelwiseError(
            f"held_out is a share, such as 0.2, or a boolean mask of all {len(targets):,} images."
        )
    if not 1 <= mask.sum() <= len(mask) - _LEAST_TRAINING_IMAGES:
        raise LabelwiseError(
            f"held_out takes {mask.sum():,} of {len(mask):,} images. "
            f"It must take at least 1 and leave at least {_LEAST_TRAINING_IMAGES}, from which uncertainty "
            "and familiarity are learnt. If your model has seen none of them, mark about half."
        )
    marked = torch.from_numpy(mask)
    held = marked & ~torch.isin(units, units[~marked])
    if not held.any():
        raise LabelwiseError(
            "Every row that held_out marks has a copy, or another row of its group, among the others. "
            "Mark whole groups."
        )
    if (leaked := int((marked & ~held).sum())) > 0:
        console.warn(
            f"{leaked:,} of the {mask.sum():,} held-out rows have a copy, or another row of their group, "
            "among the others, so they are not used."
        )
    return ~marked, held


def _numbers(name: str, value: Any, dtype: type[np.floating] = np.float32) -> NDArray[np.floating]:
    try:
        if isinstance(value, Tensor):
            value = value.detach().to_dense().cpu().to(getattr(torch, dtype.__name__))
        elif hasattr(value, "toarray"):  # A SciPy sparse matrix
            value = value.toarray()
        elif hasattr(value, "isna"):  # pandas, whose NA is not a number
            value = value.astype(dtype)
        with np.errstate(over="ignore"):
            # Torch cannot share the memory of an array that is read-only or reversed.
            return np.require(np.asarray(value), dtype, ("C", "W"))
    except (TypeError, ValueError, RuntimeError) as error:
        raise LabelwiseError(f"{name} must be a rectangular array of numbers ({error}).") from error


def _columns(array: NDArray[np.floating]) -> NDArray[np.floating]:
    """A vector is one label's column."""
    return array[:, None] if array.ndim == 1 else array


def _finite(name: str, array: NDArray[np.floating], cure: str) -> Tensor:
    bad = ~((array >= -_LARGEST) & (array <= _LARGEST))
    if bad.any():
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        raise LabelwiseError(f"{name}[{row}, {column}] is {array[row, column]}. {cure}")
    return torch.from_numpy(array)
