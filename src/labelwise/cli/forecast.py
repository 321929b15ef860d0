"""What a sweep has before it: its jobs, its disk and its time."""

import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from labelwise import console
from labelwise.data.cache import cache_root
from labelwise.errors import LabelwiseError
from labelwise.runs.folder import RunFolder
from labelwise.workflows.sweep import Cost


def status_of(folder: Path) -> str:
    """`new`, `resumed`, `finished` or `diverged`. Any damage is for the job itself to name."""
    run = RunFolder(folder)
    with suppress(LabelwiseError):
        if run.exists and run.status != "running":
            return run.status
    return "resumed" if run.checkpoint_path.exists() else "new"


def announce(jobs: int, costs: Collection[Cost], folder: Path) -> None:
    """`costs` are those of the jobs that are still to run."""
    runs, cached = sum(cost.run_bytes for cost in costs), dict[str, int]()
    for key, size in (entry for cost in costs for entry in cost.cached_bytes.items()):
        cached[key] = max(size, cached.get(key, 0))
    message = f"This sweep has {jobs:,} job{'s' * (jobs != 1)}"
    if len(costs) < jobs:
        message += f", of which {len(costs):,} still to run"
    if not costs:
        console.note(f"{message}.")
        return
    free = shutil.disk_usage(next(filter(Path.exists, [folder, *folder.parents]))).free
    message += (
        f". It needs about {console.size(runs)} of disk in {folder}, which has {console.size(free)} free"
    )
    if cached:
        message += f", and up to {console.size(sum(cached.values()))} of features in {cache_root()}"
    console.note(f"{message}.")
    if runs > free:
        console.warn("That will not fit. Make room, or choose another disk with hydra.sweep.dir=.")


@dataclass
class TimeLeft:
    """Each waiting job is taken to go at the pace of the latest of its kind, or else of the latest of all."""

    waiting: dict[int, Cost]  # By the job's number
    _paces: dict[str, float] = field(default_factory=dict)  # Seconds an image
    _latest: float | None = None

    def after(self, job: int, seconds: float | None) -> timedelta | None:
        """`seconds` is None for a job that did not train from start to end, and so tells nothing."""
        if (cost := self.waiting.pop(job, None)) and seconds is not None:
            self._latest = self._paces[cost.kind] = seconds / cost.images_seen
        if not (cost and self.waiting) or self._latest is None:
            return None
        left = (self._paces.get(each.kind, self._latest) * each.images_seen for each in self.waiting.values())
        return timedelta(seconds=round(sum(left)))
