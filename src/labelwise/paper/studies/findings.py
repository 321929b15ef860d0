"""A study's findings for each model, over its seeds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, Self

from labelwise.report.runs import Group
from labelwise.report.section import Number, Row, Table
from labelwise.report.settings import named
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

    def under(self, *keys: str) -> dict[str, Self]:
        """The findings under those keys, by their own names."""
        names = dict.fromkeys(name for entry in self.each(*keys) for name in entry)
        return {name: replace(self, seeds=self.each(*keys, name)) for name in names}

    def mean(self, *keys: str, digits: int = 2, scale: float = 1) -> Number:
        return Number.over_seeds(self.each(*keys), digits, scale)

    def caption(self, subject: str) -> str:
        seeds = len(self.seeds)
        spread = f"Mean ± standard deviation over {seeds} seeds." if seeds > 1 else "One seed."
        return f"{subject}: {self.title}. {spread}"

    def table(self, suffix: str, subject: str, rows: Iterable[Row], *notes: str) -> Table:
        return Table(self.stem + suffix, self.caption(subject), list(rows), notes)


def shown(name: str) -> str:
    return CONTROL if name == "control" else name


def _merged(earlier: Any, later: Any) -> Any:
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return earlier | {key: _merged(earlier.get(key), value) for key, value in later.items()}


def find_studied(groups: Sequence[Group], study: str) -> list[Studied]:
    found = []
    for group in groups:
        # Two experiments may train the same model, and then the study can be in either copy.
        # Each copy adds its own estimator to the built-in ones.
        runs = [run for run in (*group.copies, *group.runs) if run.finished]
        by_seed: dict[int, Findings] = {}
        for run in runs:
            if findings := run.folder.findings(study):
                by_seed[run.seed] = _merged(by_seed.get(run.seed), findings)
        if by_seed:
            found.append((group.settings, [by_seed[seed] for seed in sorted(by_seed)]))
    names = named(found, itemgetter(0))
    return [Studied(title, study + suffix, seeds) for (_, seeds), title, suffix in names]
