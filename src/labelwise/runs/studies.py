"""What an experiment's study leaves in a run folder: one JSON file, named after the study."""

from typing import Any

from labelwise import atomic
from labelwise.runs.folder import RunFolder, read_json

FORMAT_VERSION = 1

Findings = dict[str, Any]


def write_study(run: RunFolder, name: str, findings: Findings) -> None:
    atomic.write_json(run.path / f"{name}.json", {"format_version": FORMAT_VERSION} | findings)


def read_study(run: RunFolder, name: str) -> Findings | None:
    """The findings, or None for a run that had no such study."""
    path = run.path / f"{name}.json"
    return read_json(path, FORMAT_VERSION) if path.is_file() else None
