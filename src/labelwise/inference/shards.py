"""`predict --shard-size`: a folder of results that several processes fill, and a later start goes on with.

A shard holds a fixed stretch of the images and arrives by one rename, so no image is ever there twice.
"""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from filelock import FileLock

from labelwise import atomic
from labelwise.data.cache import file_identities, key_of
from labelwise.errors import LabelwiseError, listed
from labelwise.inference.image_files import ImageFile
from labelwise.runs.folder import read_json

FORMAT_VERSION = 1

# The rank and the number of processes, from torchrun and from srun. A batch script alone has no step.
_LAUNCHERS = (("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"))
# pandas, Arrow and Spark read the folder as one table, and pass over names that begin with _ or a dot.
_JOB, _LOCK, _STEM = "_job.json", ".lock", "part-"


@dataclass(frozen=True)
class Shard:
    path: Path
    files: list[ImageFile]
    stamp: str  # Changes when one of the files does

    @property
    def _receipt(self) -> Path:
        return self.path.with_name(f"_{self.path.stem}.json")

    def counts(self) -> Counter[str] | None:
        """What `finish` was given, or None if the shard is still to do."""
        receipt = read_json(self._receipt, FORMAT_VERSION) if self._receipt.exists() else {}
        if receipt.get("stamp") != self.stamp or (receipt["counts"] and not self.path.exists()):
            return None
        return Counter(receipt["counts"])

    def clear(self) -> None:
        unfinished = self.path.parent.glob(f"{atomic.PARTIAL_PREFIX}*{self.path.stem}.*")
        _remove([self._receipt, self.path, *unfinished])

    def finish(self, counts: Counter[str]) -> None:
        receipt = {"format_version": FORMAT_VERSION, "stamp": self.stamp, "counts": dict(counts)}
        atomic.write_json(self._receipt, receipt)


@dataclass(frozen=True)
class Shards:
    folder: Path
    files: Iterable[ImageFile]
    size: int

    def __post_init__(self) -> None:
        if self.size < 1:
            raise LabelwiseError(f"--shard-size is at least 1; got {self.size}.")
        if self.folder.is_file():
            raise LabelwiseError(f"{self.folder} is a file, and shards need a folder. Choose another name.")

    def claim(self, settings: dict[str, Any], overwrite: bool) -> None:
        """Make the folder this job's. The shards of the same job stay, so that every process may call it."""
        names = hashlib.sha256()
        for file in self.files:
            names.update(os.fsencode(file.name) + b"\0")
        job = {"format_version": FORMAT_VERSION, "image list": names.hexdigest(), "shard size": self.size}
        job |= settings
        with atomic.named_failure(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / _LOCK):
                if obstacle := self._obstacle(job):
                    if not overwrite:
                        cure = "Choose another name, or pass --overwrite to start again."
                        raise LabelwiseError(f"{self.folder} {obstacle}. {cure}")
                    _remove(self.folder.glob(f"_{_STEM}[0-9]*.json"))
                    _remove(self.folder.glob(f"{_STEM}[0-9]*{self.folder.suffix}"))
                atomic.write_json(self.folder / _JOB, job)

    def own(self) -> Iterator[Shard]:
        """This process's share of those that are still to do."""
        rank, processes = _place()
        shards = map(self._shard, islice(enumerate(self._stretches()), rank, None, processes))
        return (shard for shard in shards if shard.counts() is None)

    def counts(self) -> Counter[str] | None:
        """Over all the shards, or None while one is still to do."""
        total: Counter[str] = Counter()
        for shard in map(self._shard, enumerate(self._stretches())):
            if (counts := shard.counts()) is None:
                return None
            total.update(counts)
        return total

    def _stretches(self) -> Iterator[list[ImageFile]]:
        remaining = iter(self.files)
        while files := list(islice(remaining, self.size)):
            yield files

    def _shard(self, stretch: tuple[int, list[ImageFile]]) -> Shard:
        number, files = stretch
        stamp = key_of(file_identities(str(file.path) for file in files).tolist())
        return Shard(self.folder / f"{_STEM}{number:06}{self.folder.suffix}", files, stamp)

    def _obstacle(self, job: dict[str, Any]) -> str | None:
        if not (self.folder / _JOB).exists():
            return "holds other files" if any(self.folder.glob("[!.]*")) else None
        stored = read_json(self.folder / _JOB, FORMAT_VERSION)
        changed = [key for key in job if stored.get(key) != job[key]]
        return f"holds the results of a job that differs in its {listed(changed)}" if changed else None


def _place() -> tuple[int, int]:
    """This process's rank, and how many there are."""
    for rank, processes in _LAUNCHERS:
        if rank in os.environ and processes in os.environ:
            return int(os.environ[rank]), int(os.environ[processes])
    return 0, 1


def _remove(paths: Iterable[Path]) -> None:
    for path in list(paths):
        with atomic.named_failure(path):
            path.unlink(missing_ok=True)
