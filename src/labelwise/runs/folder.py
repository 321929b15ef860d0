"""The files of one run. The folder is data: it can be moved, and nothing in it is run."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import yaml

from labelwise import atomic
from labelwise.config import Component, Settings
from labelwise.data.images import Decoding
from labelwise.errors import LabelwiseError, require_format
from labelwise.model.assessment import Assessment
from labelwise.runs import updates
from labelwise.runs.migrations.decodings import decoding_in
from labelwise.runs.migrations.predictions import with_groups
from labelwise.runs.migrations.settings import current_config, with_current_target
from labelwise.runs.predictions import OOD, read_predictions, write_predictions

FORMAT_VERSION = 1

History = list[dict[str, float]]  # A row an epoch
Findings = dict[str, Any]  # What an experiment's study leaves in a run


def read_json(path: Path, newest_format: int) -> dict[str, Any]:
    """A stored JSON object, refused by name if it is damaged or of a newer format."""
    with atomic.named_damage(path, ValueError):
        value = json.loads(path.read_bytes())
    require_format(path, value.get("format_version") if isinstance(value, dict) else None, newest_format)
    return dict(value)


@dataclass(frozen=True)
class RunFolder:
    """It stands for its path, and `run / name` is one of its files."""

    path: Path

    @classmethod
    def finished(cls, path: Path | str) -> Self:
        """The run at `path`, refused unless its training has ended with a model."""
        run = cls(Path(path))
        if not run.exists:
            raise LabelwiseError(f"{path} is not a run folder: it holds no run.json.")
        if run.status == "diverged":
            raise LabelwiseError(f"The run in {path} diverged, so it has no model.")
        if run.status != "finished":
            raise LabelwiseError(f"The run in {path} has not finished. Repeat its command to resume it.")
        updates.settle_if_free(run.path)
        return run

    @classmethod
    def with_results(cls, path: Path) -> tuple[Self, Self]:
        """The finished run at `path` twice, or the run that `path` is an evaluation of and that folder."""
        results, above = cls(path), path.resolve().parent
        is_evaluation = above.name == "evaluations" and path.is_dir() and not results.exists
        return cls.finished(above.parent if is_evaluation else path), results

    @classmethod
    def below(cls, path: Path) -> list[Self]:
        """The run at `path`, or every run under it."""
        runs, seen = [], set()
        for folder, subfolders, names in os.walk(path, followlinks=True):
            place = Path(folder).resolve()
            if "run.json" in names or place in seen:  # Links may lead in a circle.
                subfolders.clear()
            if "run.json" in names and place not in seen:
                runs.append(cls(Path(folder)))
            seen.add(place)
        return sorted(runs, key=lambda run: run.path)

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__

    def __truediv__(self, name: str) -> Path:
        return updates.current(self.path, name)

    @contextmanager
    def updating(self) -> Iterator[Self]:
        """A stand-in to write results to. They replace this run's all at once, or not at all."""
        with updates.updating(self.path) as staged:
            yield type(self)(staged)

    @property
    def exists(self) -> bool:
        return (self / "run.json").is_file()

    @property
    def checkpoint_path(self) -> Path:
        return self / "checkpoint.pt"

    @property
    def history_path(self) -> Path:
        return self / "history.csv"

    @property
    def checkpoints_folder(self) -> Path:
        return self.path / "checkpoints"

    @property
    def logs_folder(self) -> Path:
        return self.path / "logs"

    @property
    def status(self) -> str:
        if (status := self.record().get("status")) not in ("running", "finished", "diverged"):
            raise LabelwiseError(f"{self / 'run.json'} is damaged: it has no status.")
        return str(status)

    def record(self) -> dict[str, Any]:
        """`run.json`: status, seed, versions, and the data's sizes, notes and skipped images."""
        return read_json(self / "run.json", FORMAT_VERSION)

    def decoding(self) -> Decoding:
        with atomic.named_damage(self / "run.json", KeyError, TypeError):
            return decoding_in(self.record(), self / "run.json")

    def update_record(self, **entries: Any) -> None:
        self.write_json("run", (self.record() if self.exists else {}) | entries)

    def settings(self) -> Settings:
        with atomic.named_damage(self / "config.yaml", yaml.YAMLError, ValueError):
            return Settings.parse(current_config(yaml.safe_load((self / "config.yaml").read_bytes()) or {}))

    def config(self) -> dict[str, Any]:
        """The settings as plain values."""
        return self.settings().plain()

    def write_settings(self, settings: Settings) -> None:
        text = yaml.safe_dump(settings.plain(), sort_keys=False, allow_unicode=True)
        atomic.write_text(self / "config.yaml", text)

    def metrics(self) -> dict[str, Any]:
        return read_json(self / "metrics.json", FORMAT_VERSION)

    def findings(self, study: str) -> Findings | None:
        path = self / f"{study}.json"
        return read_json(path, FORMAT_VERSION) if path.is_file() else None

    def has_studied(self, study: Component) -> bool:
        return bool(with_current_target(self.record().get("study")) == study.plain())

    def write_json(self, stem: str, content: dict[str, Any]) -> None:
        atomic.write_json(self / f"{stem}.json", {"format_version": FORMAT_VERSION} | content)

    def write_history(self, history: History) -> None:
        import pandas as pd

        atomic.write_text(self.history_path, pd.DataFrame(history).to_csv(index=False, lineterminator="\n"))

    def split_path(self, split: str) -> Path:
        """`split` is train, val, test or ood/NAME."""
        folder = OOD if split.startswith(OOD) else ""
        return self / f"predictions/{folder}{quote(split.removeprefix(OOD), safe=' ')}.npz"

    def splits(self) -> list[str]:
        """The splits that have predictions. Any other file beside those is the user's."""
        own = ["train", "val", "test"] if self.in_distribution_split == "test" else ["train", "val"]
        return own + [OOD + name for name in self.metrics().get("ood", ())]

    def predictions(self, split: str, *, features: bool = True) -> Assessment:
        stored = read_predictions(self.split_path(split), features=features)
        if "group_numbers" not in stored.columns and not split.startswith(OOD):
            return with_groups(stored, self.settings().data, self.record())
        return stored

    def write_predictions(self, split: str, predictions: Assessment) -> None:
        write_predictions(self.split_path(split), predictions)

    def write_results(self, splits: dict[str, Assessment], metrics: dict[str, Any]) -> None:
        for split, predictions in splits.items():
            self.write_predictions(split, predictions)
        self.write_json("metrics", metrics)

    def evaluation(self, name: str) -> Self:
        """The folder for results on other data."""
        return type(self)(self.path / "evaluations" / quote(name, safe=" "))

    @property
    def in_distribution_split(self) -> str:
        """The split that OOD sets are measured against."""
        return "test" if self.split_path("test").is_file() else "val"
