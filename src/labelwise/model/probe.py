"""A head that trains on fixed features, and then goes into a classifier."""

import torch
from torch import Tensor, nn

from labelwise.config import HeadSettings
from labelwise.model.features import Features, FeatureTable
from labelwise.model.heads import new_head, read_raw
from labelwise.model.scaling import Scaling, WhitenedLinear
from labelwise.uncertainty.folds import some_rows
from labelwise.uncertainty.heads import Head
from labelwise.uncertainty.outputs import Outputs

_SAMPLED_IMAGES = 96  # Thousands of patches


class Probe(nn.Module):
    def __init__(self, table: FeatureTable, labels: int, link: str, head: HeadSettings | None = None) -> None:
        super().__init__()
        sample = table[some_rows(len(table), _SAMPLED_IMAGES, 0).numpy()].patches
        self.scaling, settings = Scaling.fit(table.pooled, sample), head or HeadSettings.pooled()
        self.head = new_head(settings, table.pooled.shape[1], labels, link, self.scaling.channels)
        if sample is not None:
            self.head.places = WhitenedLinear(self.scaling.scaled_patches(sample).flatten(0, 2), labels)

    def raw(self, features: Features) -> Tensor:
        raw: Tensor = self.head(*self.scaling(features).given())
        return raw

    def read(self, features: Features) -> Outputs:
        return read_raw(self.raw(features), self.head, features.pooled)

    @torch.no_grad()
    def head_state(self) -> dict[str, Tensor]:
        """The weights of the same function in a new head. A plain head's take in the scaling too."""
        state = dict(self.head.state_dict())
        if type(self.head) is Head:
            weight = state["linear.weight"] / self.scaling.scale
            return {
                "linear.weight": weight,
                "linear.bias": state["linear.bias"] - weight @ self.scaling.centre,
            }
        if isinstance(places := getattr(self.head, "places", None), WhitenedLinear):
            state["places.weight"] = places.plain_weight()
            del state["places.whitening"]
        return state
