"""What a file of labels says, be it a table or a tool's export."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labelwise.data.keywords import paths_by_label
from labelwise.data.manifest import UNKNOWN, Manifest
from labelwise.data.matrix import all_absent, copy_cells, unknown_by_image
from labelwise.data.table.matching import Matches, match_labels
from labelwise.data.table.messages import Remarks
from labelwise.data.table.options import Options
from labelwise.errors import LabelwiseError


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelFile:
    path: Path
    manifest: Manifest
    settled: Options  # The options, with the meaning of blanks and of -1 as this file settled them
    remarks: Remarks
    splits: NDArray[np.str_] | None = None  # For each image, train, val or test, if the file says so
    together: NDArray[np.intp] | None = None  # Images with one number show one subject, as two in a row do
    is_filed: bool = False  # Whether a label is changed by moving the image's file
    has_addresses: bool = False  # Whether the images' names were taken from a server's addresses
    facts: dict[str, list[str]] = field(default_factory=dict)  # Of an export: the keys that may name groups

    def at(self, image: int) -> str:
        """Where the file speaks of an image of the manifest."""
        return f"{self.path}, image {self.manifest.images[image]}"

    def values_of(self, key: str) -> list[str] | None:
        """Each image's value under a column or key, such as its patient. None if the file has no such key."""
        return self.facts.get(key)

    @property
    def lists_every_positive(self) -> bool:
        """Whether a label that the file never mentions is absent."""
        return True

    def matches(self, labels: tuple[str, ...]) -> Matches:
        """The file's label for each of these. Elsewhere a keyword may have a namesake, and go by its path."""
        paths, wanted = paths_by_label(self.manifest.labels, self.manifest.keyword_paths), set(labels)
        return match_labels(labels, [paths[k] if paths.get(k) in wanted else k for k in self.manifest.labels])

    def targets_for(self, labels: tuple[str, ...]) -> NDArray[np.int8]:
        """The targets for these labels, such as a model's, in their order."""
        own = self.manifest.targets
        targets, matches = all_absent(len(own), len(labels)), self.matches(labels)
        column_of = np.full(own.shape[1], -1)
        column_of[list(matches.values())] = list(matches)
        if not self.lists_every_positive:
            targets[:, np.setdiff1d(np.arange(len(labels)), column_of)] = UNKNOWN
        targets[unknown_by_image(own) == own.shape[1]] = UNKNOWN
        copy_cells(own, targets, column_of)
        return targets

    def in_labels(self, labels: tuple[str, ...]) -> Manifest:
        """The manifest with those targets."""
        return self.manifest.in_labels(labels, self.targets_for(labels), self.matches(labels))

    def require_labels(self) -> None:
        if not self.manifest.labels:
            raise LabelwiseError(f"{self.path} has no labels. Annotate some images, and export it again.")
