"""A study's findings for each model, over its seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from labelwise.report.runs import Group
from labelwise.report.section import Number
from labelwise.report.settings import file_names, titles
from labelwise.runs.folder import Findings

CONTROL = "p(1 − p)"


@dataclass(frozen=True)
class Studied:
    title: str
    stem: str  # For the names of its files
    seeds: Sequence[Findings]

    def each(self, *keys: str) -> list[Any]:
        """The entry under those keys, from every seed that has it."""
        entries: list[Any] = list(self.seeds)
        for key in keys:
            entries = [entry[key] for entry in entries if entry.get(key) is not None]
        return entries

    def names(self, *keys: str) -> list[str]:
        """The keys of the entry under those keys."""
        return list(dict.fromkeys(name for entry in self.each(*keys) for name in entry))

    def mean(self, *keys: str, digits: int = 2, scale: float = 1) -> Number:
        return Number.over_seeds(self.each(*keys), digits, scale)

    def caption(self, subject: str) -> str:
        seeds = len(self.seeds)
        spread = f"Mean ± standard deviation over {seeds} seeds." if seeds > 1 else "One seed."
        return f"{subject}: {self.title}. {spread}"


def shown(name: str) -> str:
    return CONTROL if name == "control" else name


def find_studied(groups: Sequence[Group], study: str) -> list[Studied]:
    found = []
    for group in groups:
        # Two experiments may train the same model, and then the study can be in either copy.
        runs = [run for run in (*group.copies, *group.runs) if run.finished]
        by_seed = {run.seed: findings for run in runs if (findings := run.folder.findings(study))}
        if by_seed:
            found.append((group.settings, [by_seed[seed] for seed in sorted(by_seed)]))
    settings = [each for each, _ in found]
    names = zip(titles(settings), file_names(study, settings), found, strict=True)
    return [Studied(title, stem, seeds) for title, stem, (_, seeds) in names]
