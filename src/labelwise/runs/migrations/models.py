"""Models. Version 2 added the decoding, the head, a user's estimator and a fitted model's scaling.

Version 3 holds the untaught labels and the held-out images, and names every scaler alike.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from labelwise.config import HeadSettings
from labelwise.errors import LabelwiseError
from labelwise.heads.held_out import HeldOut
from labelwise.runs.folder import RunFolder
from labelwise.runs.migrations.weights import with_scalers
from labelwise.uncertainty.untaught import Untaught

Tensors = dict[str, Tensor]


def network_of(description: dict[str, Any], tensors: Tensors) -> Tensors:
    """The network's or the fitted model's own tensors. `description` is brought up to date too."""
    if description["format_version"] >= 3:
        return tensors
    if description["kind"] == "images":
        description.setdefault("head", HeadSettings.pooled().plain())
        return with_scalers(tensors)
    zeros = torch.zeros(description["features"], dtype=torch.float64)
    return tensors | {
        "offset": tensors.get("units.offset", zeros),
        "scaler.centre": tensors.get("units.origin", zeros),
        "scaler.scale": 1 / tensors.get("units.factor", zeros + 1),
    }


def posthoc_of(
    folder: Path, version: int, settings: dict[str, Any], own: Tensors, posthoc: Tensors
) -> Tensors:
    if version >= 3:
        return posthoc
    labels = len(posthoc["calibration.slope"])
    untaught = Untaught(torch.zeros(labels, dtype=torch.bool), torch.zeros(labels))
    held_out = HeldOut.none(untaught.mask)
    with suppress(LabelwiseError):  # The model's two files may have come alone.
        train = RunFolder(folder).predictions("train", features=False)
        untaught = Untaught.among(torch.from_numpy(train.targets))
        held_out = HeldOut.of(RunFolder(folder).predictions("val", features=False), train)
    # With the caller's own logits, it was not recorded whether their model had seen these rows.
    if "held_out.targets" in own and "head.weight" in own:
        cells, targets, familiarity = (
            own[f"held_out.{it}"] for it in ("calibrated", "targets", "familiarity")
        )
        held_out = HeldOut(cells, targets, familiarity, torch.arange(len(targets)), untaught.mask)
    added = untaught.state_dict(prefix="untaught.")
    added |= {f"held_out.{name}": value for name, value in held_out.tensors().items()}
    if settings["estimator"] == "ensemble":
        added["estimator.link"] = torch.tensor(list(b"logit"), dtype=torch.uint8)
    return posthoc | added
