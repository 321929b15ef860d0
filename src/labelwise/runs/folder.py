"""The files of one run. The folder can be moved, and nothing in it but the checkpoint needs torch."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import quote, unquote

import yaml

from labelwise import atomic
from labelwise.errors import LabelwiseError, require_format
from labelwise.runs.predictions import Predictions

FORMAT_VERSION = 1

Config = dict[str, Any]
Status = Literal["running", "finished", "diverged"]


def flat(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted keys."""
    result: dict[str, Any] = {}
    for key, value in settings.items():
        result |= flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return result


def read_json(path: Path, newest_format: int) -> dict[str, Any]:
    """A stored JSON object, refused by name if it is damaged or of a newer format."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise LabelwiseError(f"{path} is missing or damaged ({error}).") from error
    require_format(path, value.get("format_version") if isinstance(value, dict) else None, newest_format)
    return dict(value)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def finished(cls, path: Path | str) -> Self:
        """The run at `path`, refused unless it has a model and results."""
        run = cls(Path(path))
        if not run.exists:
            raise LabelwiseError(f"{path} is not a run folder: it holds no run.json.")
        if run.status == "diverged":
            raise LabelwiseError(f"The run in {path} diverged, so it has no model.")
        if run.status != "finished":
            raise LabelwiseError(f"The run in {path} has not finished. Repeat its command to resume it.")
        return run

    @classmethod
    def below(cls, path: Path) -> list[Self]:
        """The run at `path`, or every run under it."""
        if cls(path).exists:
            return [cls(path)]
        runs, seen = [], set()
        for folder, subfolders, names in os.walk(path, followlinks=True):
            place = Path(folder).resolve()
            if "run.json" in names or place in seen:  # Links may lead in a circle.
                subfolders.clear()
            if "run.json" in names and place not in seen:
                runs.append(cls(Path(folder)))
            seen.add(place)
        return sorted(runs, key=lambda run: run.path)

    @property
    def exists(self) -> bool:
        return (self.path / "run.json").is_file()

    @property
    def checkpoint_path(self) -> Path:
        return self.path / "checkpoint.pt"

    @property
    def history_path(self) -> Path:
        return self.path / "history.csv"

    @property
    def status(self) -> Status:
        status: Status = self.record().get("status", "running")
        return status

    def record(self) -> dict[str, Any]:
        """`run.json`: status, seed, versions, and the data's sizes, notes and skipped images."""
        return read_json(self.path / "run.json", FORMAT_VERSION)

    def update_record(self, **entries: Any) -> None:
        record = self.record() if self.exists else {"format_version": FORMAT_VERSION}
        atomic.write_json(self.path / "run.json", record | entries)

    def config(self) -> Config:
        path = self.path / "config.yaml"
        try:
            return dict(yaml.safe_load(path.read_bytes()))
        except (OSError, yaml.YAMLError, TypeError, ValueError) as error:
            raise LabelwiseError(f"{path} is missing or damaged ({error}).") from error

    def write_config(self, config: Config) -> None:
        atomic.write_text(
            self.path / "config.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        )

    def metrics(self) -> dict[str, Any]:
        return read_json(self.path / "metrics.json", FORMAT_VERSION)

    def write_metrics(self, metrics: dict[str, Any]) -> None:
        atomic.write_json(self.path / "metrics.json", {"format_version": FORMAT_VERSION} | metrics)

    def split_path(self, split: str) -> Path:
        return self.path / "predictions" / f"{split}.npz"

    def ood_path(self, name: str) -> Path:
        return self.path / "predictions" / "ood" / f"{quote(name, safe=' ')}.npz"

    def ood_sets(self) -> list[str]:
        files = sorted((self.path / "predictions" / "ood").glob("*.npz"))
        return [unquote(file.stem) for file in files if not file.name.startswith(atomic.PARTIAL_PREFIX)]

    def predictions(self, split: str, *, features: bool = True) -> Predictions:
        return Predictions.load(self.split_path(split), features=features)

    def ood_predictions(self, name: str, *, features: bool = True) -> Predictions:
        return Predictions.load(self.ood_path(name), features=features)

    @property
    def in_distribution_split(self) -> str:
        """The split that OOD sets are measured against."""
        return "test" if self.split_path("test").is_file() else "val"
