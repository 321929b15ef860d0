"""A split's assessment, stored as an `.npz` that NumPy opens alone."""

from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch

from labelwise import atomic
from labelwise.data import spill
from labelwise.data.manifest import Manifest
from labelwise.errors import require_format
from labelwise.model.assessment import Assessment
from labelwise.uncertainty.outputs import Outputs

FORMAT_VERSION = 4
OOD = "ood/"  # An OOD set is the split of this name and its own

_SCORE = "score_"
_OF_NETWORK = ("logits", "features", "a", "b", "hidden", "raw")
_RENAMED = {"a": "estimated_a", "b": "estimated_b"}  # The file's `a` and `b` are the network's own.


def write_predictions(path: Path, assessment: Assessment) -> None:
    arrays: dict[str, Any] = vars(assessment.manifest) | {"root": str(assessment.manifest.root)}
    arrays["keyword_paths"] = assessment.manifest.keyword_paths or None
    arrays |= {name: value.numpy() for name, value in assessment.network.tensors().items()}
    arrays |= {_RENAMED.get(name, name): value for name, value in assessment.columns.items()}
    arrays |= {_SCORE + name: score for name, score in assessment.scores.items()}
    with atomic.replacing(path) as partial:
        given = {name: value for name, value in arrays.items() if value is not None}
        np.savez(partial, format_version=FORMAT_VERSION, **given)


def keyword_paths_in(path: Path) -> tuple[str, ...]:
    """Without the other arrays. A model predicts without this file too."""
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(path) as stored:
        return tuple(stored["keyword_paths"].tolist())
    return ()


def read_predictions(path: Path, *, features: bool = True) -> Assessment:
    """With `features=False` the largest arrays stay on disk, and have no columns."""
    skipped = ("format_version", *(() if features else ("features", "hidden", "raw")))
    with (
        atomic.named_damage(path, ValueError, KeyError, TypeError, EOFError, BadZipFile),
        np.load(path) as stored,
    ):
        version = stored["format_version"].item()
        arrays: dict[str, Any] = {name: spill.read(stored, name) for name in stored if name not in skipped}
    require_format(path, version, FORMAT_VERSION)
    with atomic.named_damage(path, ValueError, KeyError, TypeError):
        arrays |= {"root": Path(arrays["root"].item()), "labels": tuple(arrays["labels"].tolist())}
        arrays["keyword_paths"] = tuple(map(str, arrays.get("keyword_paths", ())))
        arrays.setdefault("features", np.empty((len(arrays["images"]), 0), np.float32))
        manifest = Manifest(**{it.name: arrays.pop(it.name) for it in fields(Manifest) if it.name in arrays})
        network = Outputs(
            **{name: torch.from_numpy(arrays.pop(name)) for name in _OF_NETWORK if name in arrays}
        )
    scores = {name.removeprefix(_SCORE): arrays.pop(name) for name in [*arrays] if name.startswith(_SCORE)}
    arrays |= {name: arrays.pop(stored_as) for name, stored_as in _RENAMED.items() if stored_as in arrays}
    return Assessment(manifest, network, arrays, scores)
