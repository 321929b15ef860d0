"""`labelwise.load`."""

from os import PathLike
from pathlib import Path
from typing import Any

import torch

from labelwise.inference.fitted import FittedModel
from labelwise.inference.tagger import load_predictor
from labelwise.runs.models import FEATURES, read_description
from labelwise.runtime.devices import Runtime


def load(run: str | PathLike[str], device: str | torch.device = "auto", *, float32: bool = False) -> Any:
    """Open a model. Its `predict` gives an `Assessment` of N images by K labels.

    Args:
        run: A run folder, any folder with its `model.json` and `model.safetensors`, or the folder
            that a model of `labelwise.fit` or `labelwise.from_names` was saved in.
        device: Where the network runs: auto, cpu, mps, cuda or cuda:N.
        float32: Predict in full precision, and not in CUDA's float16 or a CPU's eight bits.

    Returns:
        A `Predictor`, which takes images, or the `FittedModel`, which takes features.

    Examples:
        >>> import labelwise, torch
        >>> model = labelwise.load("my-run", device="cpu")
        >>> model.predict(torch.rand(2, 3, 48, 48)).epistemic.shape
        (2, 8)
    """
    folder, runtime = Path(run).expanduser(), Runtime.choose(str(device), "32-true" if float32 else "auto")
    if read_description(folder).get("kind") == FEATURES:
        return FittedModel.load(folder)
    return load_predictor(folder, runtime)
