"""What earlier releases stored, brought to today's form as it is read. No file is changed."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labelwise.config import DataSettings
from labelwise.data.copies import joined, originals
from labelwise.data.label_files.groups import with_groups_in_paths
from labelwise.data.label_files.splits import Tables
from labelwise.data.manifest import Manifest
from labelwise.data.table.messages import Remarks
from labelwise.errors import LabelwiseError
from labelwise.runs.predictions import Predictions
from labelwise.uncertainty.untaught import Untaught


def with_groups(stored: Predictions, data: DataSettings) -> Predictions:
    """Predictions before version 3 hold no groups. They get none if `data.group` leads nowhere now."""
    try:
        groups = _groups_of(stored.manifest, data)
    except LabelwiseError:
        return stored
    digests = [] if stored.digests is None else stored.digests.astype(str).tolist()
    numbers = joined(groups, digests, originals(stored.images.tolist()))
    return replace(stored, groups=np.array(groups), group_numbers=numbers)


def _groups_of(images: Manifest, data: DataSettings) -> list[str]:
    if data.is_table:
        with suppress(LabelwiseError, KeyError):  # The table is gone, or lacks some of the images.
            tables = [table.manifest for table in Tables.read(**data.arguments, earlier_rules=True).all()]
            group_of = {
                path: name for it in tables for path, name in zip(it.paths(), it.group_names(), strict=True)
            }
            return [group_of[path] for path in images.paths()]
    return with_groups_in_paths({"": images}, data.arguments.get("group"), Remarks())[""].group_names()


def model_to_version_3(folder: Path, tensors: dict[str, Tensor], settings: dict[str, Any]) -> None:
    """Version 3 knows the labels that training could not teach, and the held-out images' groups."""
    targets = torch.eye(2)[:, :1].expand(
        2, len(tensors["posthoc.calibration.slope"])
    )  # Each label is taught.
    with suppress(LabelwiseError):  # The model's two files may have come alone.
        targets = torch.from_numpy(Predictions.load(folder / "predictions/train.npz", features=False).targets)
    tensors |= Untaught.among(targets).state_dict(prefix="posthoc.untaught.")
    settings["group_size"] = 1.0
    if "head.weight" not in tensors:
        # Whether the caller's own model had seen these rows was not recorded, so they can promise nothing.
        for name in [name for name in tensors if name.startswith("held_out.")]:
            del tensors[name]
    elif "held_out.targets" in tensors:
        tensors["held_out.units"] = torch.arange(len(tensors["held_out.targets"]))
