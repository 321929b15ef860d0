"""What a reader tells the user, so that nothing is guessed in silence."""

from dataclasses import dataclass, field


@dataclass
class Remarks:
    notes: list[str] = field(default_factory=list)  # How the table was read
    warnings: list[str] = field(default_factory=list)  # What the user should look at


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
