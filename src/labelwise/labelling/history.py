"""The journal's steps, and which of them stand after all the undoing and redoing."""

from collections.abc import Iterable

from labelwise.labelling.journal import Entry


class History:
    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.steps: list[Entry] = []
        self.undone: set[int] = set()
        self.disputed: list[int] = []  # The user has yet to say whether these stand.
        self._to_redo: list[int] = []
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> bool:
        """Whether it is a new step that stands."""
        if entry.written:
            return False
        undone = self.to_undo if entry.undo else entry.undone
        if (number := entry.redone if undone is None else undone) is not None:
            self._turn(number, stands=undone is None)
            return False
        if entry.disputed:
            self.undone.add(len(self.steps))
            self.disputed.append(len(self.steps))
        if not entry.outside:
            self._to_redo.clear()
        self.steps.append(entry)
        return not entry.disputed

    @property
    def standing(self) -> list[Entry]:
        return [step for number, step in enumerate(self.steps) if number not in self.undone]

    @property
    def to_undo(self) -> int | None:
        """The user's last step that stands."""
        numbers = reversed(range(len(self.steps)))
        return next((n for n in numbers if n not in self.undone and not self.steps[n].outside), None)

    @property
    def to_redo(self) -> int | None:
        return self._to_redo[-1] if self._to_redo else None

    def can_turn(self, number: int) -> bool:
        """Answers can be undone or redone at any time. Later steps rest on a change of the labels."""
        last = self.to_undo
        return (
            not self.steps[number].changes_labels or last is None or number >= last or number in self.disputed
        )

    def _turn(self, number: int, stands: bool) -> None:
        self.disputed = [each for each in self.disputed if each != number]
        self._to_redo = [each for each in self._to_redo if each != number]
        if stands:
            self.undone.discard(number)
            return
        self.undone.add(number)
        if not self.steps[number].outside:
            self._to_redo.append(number)
