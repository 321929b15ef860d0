"""`labelwise tag` and `labelwise.from_names`: tags from the labels' names alone."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from labelwise.bands import chosen_bands
from labelwise.data.images import Decoding
from labelwise.data.names import between_commas, checked_names, typed_names
from labelwise.data.table.text import label_name
from labelwise.errors import LabelwiseError
from labelwise.inference.image_files import ImageFiles
from labelwise.inference.model import NO_PROMISE
from labelwise.inference.tagger import Tagger
from labelwise.runtime.devices import Runtime
from labelwise.workflows import Outcome
from labelwise.workflows.inputs import Inputs
from labelwise.workflows.predict import write_results


def from_names(
    names: Iterable[str] | Mapping[str, str],
    device: str | torch.device = "auto",
    *,
    float32: bool = False,
    weights: str | PathLike[str] = "pretrained",
    bands: Sequence[int | str] | None = None,
) -> Tagger:
    """A model for these labels, with no training. The first call downloads SigLIP 2, which is 1.5 GB.

    Args:
        names: The labels, as words or phrases. A mapping gives each label the words that stand for it.
        device: As for `load`.
        float32: As for `load`.
        weights: A folder with a copy of the published model, in place of the download.
        bands: One band or three of each image, counted from 1, as for `data.bands`.

    Examples:
        >>> import labelwise, torch
        >>> model = labelwise.from_names(["dog", "red kite"], weights="siglip2")
        >>> model.predict(torch.rand(3, 3, 48, 48)).probability.shape
        (3, 2)
    """
    given = between_commas(names) if isinstance(names, str) else list(names)
    words = {name: names[name] if isinstance(names, Mapping) else name for name in given}
    if wrong := [
        each for pair in words.items() for each in pair if not (isinstance(each, str) and label_name(each))
    ]:
        raise LabelwiseError(f"A name is a word or a phrase; got {wrong[0]!r}.")
    if len(checked_names(given)) < len(given):
        raise LabelwiseError("A name is given twice. Each is a column of the results, so give it once.")
    runtime = Runtime.choose(str(device), "32-true" if float32 else "auto")
    return Tagger.of(words, str(Path(weights).expanduser()), Decoding.of(chosen_bands(bands)), runtime)


def tag(
    images: Sequence[Path],
    labels: str,
    *,
    precision: float | None = None,
    recall: float | None = None,
    device: str = "auto",
    float32: bool = False,
    weights: str = "pretrained",
    bands: str | None = None,
    **writing: Any,
) -> Outcome:
    """`writing` is as for `write_results`."""
    if precision is not None or recall is not None:
        raise LabelwiseError(NO_PROMISE)
    words, files = typed_names(labels), ImageFiles(images)

    def opened() -> tuple[Tagger, str]:
        tagger = from_names(
            words,
            device,
            float32=float32,
            weights=weights,
            bands=bands.strip("[]").split(",") if bands else None,
        )
        return tagger, tagger.digest

    for_app = [str(images[0]) if len(images) == 1 and images[0].is_dir() else "IMAGES", "--labels", labels]
    for_app += [f"backbone.weights={weights}"] * (weights != "pretrained")
    for_app += [f"data.bands=[{bands.strip('[]')}]"] if bands else []
    return write_results(opened, files, Inputs([], [*images, Path(labels)]), for_app=for_app, **writing)
