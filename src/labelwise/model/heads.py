"""The head that the settings name, and its outputs for features that it is handed."""

from collections.abc import Callable
from inspect import isclass

import torch
from torch import Tensor

from labelwise import plugins
from labelwise.config import HeadSettings
from labelwise.errors import LabelwiseError
from labelwise.model.features import Features, FeatureTable, spilling_tensor
from labelwise.uncertainty.heads import Head, find_link
from labelwise.uncertainty.outputs import Outputs, join_batches
from labelwise.uncertainty.spatial import SpatialHead


def head_class(settings: HeadSettings) -> type[Head]:
    found = plugins.locate("head._target_", settings.target)
    if not (isclass(found) and issubclass(found, Head)):
        raise LabelwiseError(f"head._target_={settings.target} must name a subclass of labelwise.Head.")
    return found


def takes_patches(settings: HeadSettings) -> bool:
    return issubclass(head_class(settings), SpatialHead)


def new_head(settings: HeadSettings, features: int, labels: int, link: str, channels: int) -> Head:
    """Not through `instantiate`: a saved model's arguments are values, and never something to call."""
    of_patches = {"channels": channels} if takes_patches(settings) else {}
    try:
        return head_class(settings)(features, labels, link, **of_patches, **settings.arguments)
    except TypeError as error:
        raise LabelwiseError(f"head={settings.name} cannot be built: {error}.") from error


def read_raw(raw: Tensor, head: Head, features: Tensor, hidden: Tensor | None = None) -> Outputs:
    logits, beta = find_link(head.link)(raw)
    a, b = (None, None) if beta is None else (beta.a, beta.b)
    return Outputs(logits, features, a, b, hidden, raw=raw if isinstance(head, SpatialHead) else None)


@torch.no_grad()
def table_outputs(read: Callable[[Features], Outputs], table: FeatureTable) -> Outputs:
    """`read` over a whole table, whose pooled features are shared and not copied."""
    batches = (read(features).tensors() for features in table.batches())
    of_head = ({name: value for name, value in batch.items() if name != "features"} for batch in batches)
    return Outputs(features=table.pooled, **join_batches(of_head, len(table), spilling_tensor))
