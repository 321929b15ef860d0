"""An export's images with no annotation, where the format does not say whether anyone has looked at them."""

from collections.abc import Sequence

import numpy as np

from labelwise.data.exports.export import Annotation
from labelwise.data.exports.source import Source
from labelwise.data.exports.subsets import split_named
from labelwise.data.table.blanks import BlankImages


def with_blanks_settled(
    source: Source,
    annotations: Sequence[Annotation],
    blank: Sequence[bool],
    lack: str,
    is_in_order_of_work: bool = True,
) -> list[Annotation]:
    """The annotations, less those of the `blank` images that are not labelled yet. See `BlankImages`."""
    splits = [split_named(each.subset) or "train" for each in annotations]

    def at(row: int) -> str:
        return f"{source.path}, {annotations[row].place}"

    images = BlankImages(np.array(blank, bool), splits, at, lack, is_in_order_of_work=is_in_order_of_work)
    unknown = images.unlabelled(source.options, source.remarks)
    return [
        each._replace(present=None) if is_unknown else each
        for each, is_unknown in zip(annotations, unknown, strict=True)
    ]
