"""`predict --shard-size`: a folder of results that several processes fill, and a later start goes on with.

A shard holds a fixed stretch of the images and arrives by one rename. A receipt beside it then says which
job made it from which files, so no image is there twice, and no result is another job's.
"""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from labelwise import atomic, claims
from labelwise.data.cache import file_identities, key_of
from labelwise.errors import LabelwiseError, listed
from labelwise.inference.image_files import ImageFile
from labelwise.runs.folder import read_json

FORMAT_VERSION = 1
NUMBER_FORMAT = "number format"  # One of the settings

# The rank and the number of processes, from torchrun and from srun. A batch script alone has no step.
_LAUNCHERS = (("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"))
# pandas, Arrow and Spark read the folder as one table, and pass over names that begin with _ or a dot.
_JOB, _LOCK = "_job.json", ".lock"


class Receipt(NamedTuple):
    counts: Counter[str]
    skipped: list[ImageFile]


@dataclass(frozen=True)
class Shard:
    path: Path
    files: list[ImageFile]
    stamp: str  # Changes with the job, and with any of the files

    @property
    def _receipt_path(self) -> Path:
        return self.path.with_name(f"_{self.path.stem}.json")

    def receipt(self) -> Receipt | None:
        """None if the shard is still to do."""
        stored = read_json(self._receipt_path, FORMAT_VERSION) if self._receipt_path.exists() else {}
        if stored.get("stamp") != self.stamp or (stored["counts"] and not self.path.exists()):
            return None
        skipped = set(stored["skipped"])
        return Receipt(Counter(stored["counts"]), [file for file in self.files if file.name in skipped])

    def clear(self) -> None:
        atomic.remove([self._receipt_path, self.path])

    def finish(self, receipt: Receipt) -> None:
        stored = {"counts": dict(receipt.counts), "skipped": [file.name for file in receipt.skipped]}
        atomic.write_json(
            self._receipt_path, {"format_version": FORMAT_VERSION, "stamp": self.stamp} | stored
        )


class Shards:
    """`settings` are the job as the user asked for it, under names that a message can use.

    `derived` is all else that shapes a result, such as thresholds. Shards that differ in it are done again.
    """

    def __init__(
        self,
        folder: Path,
        files: Iterable[ImageFile],
        size: int,
        settings: dict[str, Any],
        derived: list[Any],
    ) -> None:
        if size < 1:
            raise LabelwiseError(f"--shard-size is at least 1; got {size}.")
        self.folder, self._files, self._size, self._derived = folder, files, size, derived
        self._rank, self._processes = _place()
        self._digests = [digest for digest, _ in self._stretches()]
        self._job = {"format_version": FORMAT_VERSION, "image list": self._digests[-1], "shard size": size}
        self._job |= settings

    def claim(self, inputs: claims.Paths, overwrite: bool) -> None:
        """Make the folder this job's. The shards of the same job stay, so that every process may call it."""
        folder = self.folder
        if folder.is_file():
            raise LabelwiseError(f"{folder} is a file, and shards need a folder. Choose another name.")
        if any(folder.glob("[!.]*")) and not (folder / _JOB).exists():
            raise LabelwiseError(f"{folder} holds other files. Choose another name.")
        claims.refuse_inputs(folder.glob("*"), inputs)
        with atomic.named_failure(folder):
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / _LOCK):
                if (folder / _JOB).exists() and (differences := self._differences()):
                    if not overwrite:
                        hint = " If it was begun in float32, pass --float32 to go on."
                        raise LabelwiseError(
                            f"{folder} holds the results of a job that differs in its {listed(differences)}. "
                            "Choose another name, or pass --overwrite to start again."
                            + hint
                            * (differences == [NUMBER_FORMAT])
                        )
                    ours = re.compile(rf"_part-\d{{6,}}\.json|part-\d{{6,}}{re.escape(folder.suffix)}")
                    atomic.remove(path for path in folder.iterdir() if ours.fullmatch(path.name))
                atomic.write_json(folder / _JOB, self._job)

    def own(self) -> Iterator[Shard]:
        """This process's share."""
        for shard in self._shards(self._rank, self._processes):
            if self._differences():
                raise LabelwiseError(f"Another job has taken {self.folder} over.")
            yield shard

    def counts(self) -> Counter[str] | None:
        """Over all the shards, or None while other processes have some to do."""
        total: Counter[str] = Counter()
        for shard in self._shards():
            if receipt := shard.receipt():
                total.update(receipt.counts)
            elif self._processes > 1:
                return None
            else:
                raise LabelwiseError(f"{shard.path} or one of its images has changed. Repeat the command.")
        return total

    def _shards(self, first: int = 0, stride: int = 1) -> Iterator[Shard]:
        for number, (stretch, digest) in enumerate(zip_longest(self._stretches(), self._digests)):
            if stretch is None or stretch[0] != digest:
                raise LabelwiseError(
                    "Images were added or removed during the job. Name a table, or a folder that stays put."
                )
            if number % stride == first:
                identities = file_identities(str(file.path) for file in stretch[1]).tolist()
                stamp = key_of(self._job, identities, *self._derived)
                yield Shard(self.folder / f"part-{number:06}{self.folder.suffix}", stretch[1], stamp)

    def _stretches(self) -> Iterator[tuple[str, list[ImageFile]]]:
        """Each comes with a digest of all the names up to its end."""
        remaining, names = iter(self._files), hashlib.sha256()
        while files := list(islice(remaining, self._size)):
            names.update("".join(f"{file.name}\0" for file in files).encode())
            yield names.hexdigest(), files

    def _differences(self) -> list[str]:
        stored = read_json(self.folder / _JOB, FORMAT_VERSION)
        differences = [key for key, value in self._job.items() if stored.get(key) != value]
        # CPUs once predicted in bfloat16. Such a job keeps its shards, and goes on in eight bits.
        formats = stored.get(NUMBER_FORMAT), self._job.get(NUMBER_FORMAT)
        if differences == [NUMBER_FORMAT] and formats == ("torch.bfloat16", "torch.int8"):
            self._job[NUMBER_FORMAT] = stored[NUMBER_FORMAT]
            return []
        return differences


def _place() -> tuple[int, int]:
    """This process's rank, and how many there are."""
    for rank, processes in _LAUNCHERS:
        if rank in os.environ and processes in os.environ:
            return int(os.environ[rank]), int(os.environ[processes])
    return 0, 1
