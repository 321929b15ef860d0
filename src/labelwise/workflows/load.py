"""`labelwise.load`."""

from os import PathLike
from pathlib import Path
from typing import Any

from labelwise.inference.predictor import Predictor
from labelwise.runs.models import load_model, read_description


def load(run: str | PathLike[str]) -> Any:
    """The model in a run folder, or one that `labelwise.fit` made and saved. Call its `predict`.

    A folder with just `model.json` and `model.safetensors` is enough.
    """
    folder = Path(run).expanduser()
    if read_description(folder).get("kind") == "features":
        from labelwise.workflows.fit import load_fitted

        return load_fitted(folder)
    return Predictor(*load_model(folder))
