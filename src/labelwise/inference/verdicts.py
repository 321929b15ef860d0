"""What a person should do with each label, under a promise for each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from labelwise.errors import listed
from labelwise.uncertainty.label_walks import LabelWalks, Lack

ACCEPT, CHECK, TOO_FEW, WITHDRAWN = "accept", "check by hand", "too few examples", "withdrawn"

MOST_NAMED = 300


@dataclass(frozen=True)
class Verdict:
    """It goes by the precision, or by the recall where only that was asked for."""

    word: str
    lack: Lack | None = None  # With too few examples

    @classmethod
    def of(cls, column: int, walks: LabelWalks) -> Self:
        if column in walks.own:
            return cls(ACCEPT)
        return cls(TOO_FEW, walks.lacks[column]) if column in walks.lacks else cls(CHECK)

    @property
    def more(self) -> str:
        """As in "about 12 more"; empty unless there are too few examples."""
        if not self.lack:
            return ""
        return f"{'at least' if self.lack.is_least else 'about'} {rounded_up(self.lack.examples):,} more"

    def plain(self) -> dict[str, Any]:
        return {"verdict": self.word, "more_examples": self.lack and rounded_up(self.lack.examples)}

    def __str__(self) -> str:
        return f"{self.word}: {self.more}" if self.lack else self.word


def verdict_lines(verdicts: Mapping[str, Verdict]) -> Iterator[str]:
    for word in (ACCEPT, WITHDRAWN, CHECK, TOO_FEW):
        own = {label: verdict for label, verdict in verdicts.items() if verdict.word == word}
        if names := [
            f"{label} ({verdict.more})" if verdict.lack else label for label, verdict in own.items()
        ]:
            yield f"  {word.capitalize()} ({len(names):,}): {listed(names, MOST_NAMED)}."


def rounded_up(count: int) -> int:
    """To two figures."""
    unit: int = 10 ** max(len(str(count)) - 2, 0)
    return -(-count // unit) * unit
