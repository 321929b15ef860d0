"""Reading any mixture of runs and sweeps, and gathering the runs that differ by their seed alone."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from labelwise.config import flat
from labelwise.errors import LabelwiseError, listed
from labelwise.metrics.ranking import Array, row_average_precision
from labelwise.model.assessment import Assessment
from labelwise.report import titles
from labelwise.report.section import Cell, Number
from labelwise.report.settings import DATA_PATHS, FINGERPRINT, NAMES, Settings, model_settings, partition
from labelwise.runs.folder import RunFolder
from labelwise.runs.naming import PATH_KEYS
from labelwise.runs.updates import WEIGHTS

DIVERGED = "diverged"
IMAGE_IDS, UNITS = "image ids", "units"
UNCERTAINTIES = ("total", "epistemic", "epistemic_share")


@dataclass(frozen=True, eq=False)
class Run:
    folder: RunFolder
    config: Settings  # Flat, and whole
    settings: Settings  # What decides the model, but for the seed
    record: dict[str, Any]
    metrics: dict[str, Any]  # Empty unless the run finished

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        stored, record = folder.settings(), folder.record()
        metrics = folder.metrics() if record.get("status") == "finished" else {}
        # Where the seed draws the held-out labels, the data differ by the seed alone.
        fingerprint = None if isinstance(stored.data.near_ood, float) else record.get("data_fingerprint")
        settings = model_settings(stored) | {FINGERPRINT: fingerprint}
        config = flat(stored.plain()) | {"estimator": str(stored.estimator)}
        return cls(folder, config, settings, record, metrics)

    @property
    def seed(self) -> int:
        return int(self.config.get("seed", 0))

    @property
    def finished(self) -> bool:
        return bool(self.metrics)

    @property
    def diverged(self) -> bool:
        return self.record.get("status") == DIVERGED

    def metric(self, *keys: str) -> Any:
        """The entry of metrics.json under those keys, or None."""
        entry: Any = self.metrics
        for key in keys:
            entry = entry.get(key) if isinstance(entry, dict) else None
        return entry

    @property
    def paths(self) -> list[str]:
        """Those that its settings and notes may name. A note on a table begins with where that lay then."""
        noted = [note.removeprefix("warning: ").partition(": ")[0] for note in self.record.get("notes") or ()]
        return noted + [str(self.config[key]) for key in PATH_KEYS if self.config.get(key)]

    def val(self) -> Assessment:
        return self.folder.predictions("val", features=False)

    @cached_property
    def evaluations(self) -> list[Self]:
        """What `labelwise evaluate` measured on other data, each as a run with that data's settings."""
        folders = [
            RunFolder(path.parent) for path in sorted(self.folder.path.glob("evaluations/*/metrics.json"))
        ]
        return [
            replace(self, folder=folder, config=flat(folder.config()), metrics=folder.metrics())
            for folder in folders
        ]

    @cached_property
    def per_image(self) -> dict[str, Array]:
        """Each validation image's AP and, from the trained a and b, its mean uncertainties."""
        val = self.val()
        figures = {"image_ap": row_average_precision(val.logits, val.targets)}
        if beta := val.network.trained_beta:
            figures |= {name: getattr(beta, name).mean(1).numpy() for name in UNCERTAINTIES}
        return figures | _identities(val)

    def ood_scores(self, ood_set: str | None) -> dict[str, Array]:
        """The scores on an OOD set, or with None on the split that the sets are measured against."""
        if ood_set is None:
            predictions = self.folder.predictions(self.folder.in_distribution_split, features=False)
        else:
            predictions = self.folder.predictions(f"ood/{ood_set}", features=False)
        return predictions.scores | _identities(predictions)


def _identities(predictions: Assessment) -> dict[str, Array]:
    """Their groups, and enough to tell whether two runs saw the same images, in less memory than names."""
    ids = np.array([hash(name) for name in predictions.images.tolist()])
    return {IMAGE_IDS: ids, UNITS: predictions.units}


@dataclass(frozen=True, eq=False)
class Group:
    """Runs that differ by their seed alone, one a seed."""

    settings: Settings
    runs: tuple[Run, ...]
    copies: tuple[Run, ...]  # Further runs of the same seeds, which count for nothing

    @property
    def loss(self) -> str:
        return str(self.settings.get("loss.name"))

    @property
    def finished(self) -> list[Run]:
        return [run for run in self.runs if run.finished]

    @property
    def seeds(self) -> Cell:
        diverged = len(self.runs) - len(self.finished)
        return f"{len(self.finished)} ({diverged} diverged)" if diverged else len(self.runs)

    def mean(self, *keys: str, digits: int = 3, scale: float = 1) -> Cell:
        """An entry of metrics.json over the seeds."""
        if not self.finished:
            return DIVERGED
        return Number.over_seeds((run.metric(*keys) for run in self.finished), digits, scale)

    def in_experiment(self, name: str) -> bool:
        names = (name, f"{name}_sample")
        return any(run.config.get("experiment_name") in names for run in (*self.runs, *self.copies))


def grouped(
    runs: Iterable[Run], settings: Callable[[Run], Settings] = lambda run: run.settings
) -> list[Group]:
    groups = []
    for part in partition(runs, settings):
        # Of two copies, the one with more to show stands.
        part.sort(key=lambda run: (run.seed, not run.finished, not run.metric("ood")))
        seeds = partition(part, lambda run: {"seed": run.seed})
        copies = tuple(copy for same in seeds for copy in same[1:])
        groups.append(Group(settings(part[0]), tuple(same[0] for same in seeds), copies))
    return sorted(groups, key=_reading_order)


def _reading_order(group: Group) -> tuple[Any, ...]:
    data, backbone, recipe, loss = (str(group.settings.get(key)) for key in NAMES)
    rank = list(titles.LOSSES).index(loss) if loss in titles.LOSSES else len(titles.LOSSES)
    return data, recipe, backbone, rank, loss, group.settings.get("data.fraction", 1)


def find_runs(paths: Sequence[Path]) -> tuple[list[Run], list[str]]:
    """The finished and the diverged runs at or under `paths`, and a note on each of the others."""
    folders: dict[Path, RunFolder] = {}
    for path in paths:
        if not path.is_dir():
            problem = "is a file" if path.exists() else "does not exist"
            raise LabelwiseError(f"{path} {problem}. Name the folder of a run or of a sweep.")
        found = RunFolder.below(path)
        if not found:
            raise LabelwiseError(f"{path} holds no run: there is no run.json in it or under it.")
        folders |= {folder.path.resolve(): folder for folder in found}

    runs, unfinished, notes = [], [], []
    for folder in folders.values():
        try:
            if folder.status in ("finished", DIVERGED):
                runs.append(Run.read(folder))
                if runs[-1].finished and not (folder / WEIGHTS).exists():
                    runs[-1].record["status"] = "damaged"
                    notes.append(
                        f"{folder} lacks {WEIGHTS}. Its stored figures are reported, but no model card."
                    )
            else:
                unfinished.append(folder.path)
        except LabelwiseError as error:
            notes.append(f"A run is left out: {error}")
    if unfinished:
        notes.append(
            f"Unfinished, and left out: {listed(unfinished, 10)}. Repeat a run's command to resume it."
        )
    if not runs:
        raise LabelwiseError(" ".join(["There is no finished run to report.", *notes]))
    return _with_shared_paths(runs), notes


def _with_shared_paths(runs: Sequence[Run]) -> list[Run]:
    """Copies of one data set, as on two machines, all go by the paths of the first."""
    first: dict[object, Settings] = {}
    shared = []
    for run in runs:
        paths = {key: run.settings[key] for key in DATA_PATHS if key in run.settings}
        if run.settings[FINGERPRINT]:
            paths = first.setdefault((run.settings.get("data.name"), run.settings[FINGERPRINT]), paths)
        shared.append(replace(run, settings=run.settings | paths))
    return shared
