"""`labelwise compare`: does run B beat run A, on the images that neither trained on?"""

from pathlib import Path
from typing import Any

from labelwise.errors import LabelwiseError
from labelwise.evaluation.comparison import comparison
from labelwise.evaluation.shared_images import Unseen, shared
from labelwise.runs.folder import RunFolder


def compare(a: Path, b: Path, split: str | None = None) -> dict[str, Any]:
    """Each path is a run, or a folder that `evaluate` wrote in one. By default all labelled splits count."""
    return comparison(shared(_unseen(a, split), _unseen(b, split)))


def _unseen(path: Path, only: str | None) -> Unseen:
    run, results = RunFolder.with_results(path)
    if not (
        splits := [name for name in ("val", "test") if name in results.metrics() and only in (None, name)]
    ):
        raise LabelwiseError(f"{path} has no labelled {only or 'val'} split. Leave out --split.")
    return Unseen.of(run, results, splits)
