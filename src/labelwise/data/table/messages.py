"""What a reader tells the user, so that nothing is guessed in silence."""

import re
import shlex
from dataclasses import dataclass, field

SAVE_AS = "Save it as CSV, TSV, xlsx or Parquet."


@dataclass
class Remarks:
    notes: list[str] = field(default_factory=list)  # How the table was read
    warnings: list[str] = field(default_factory=list)  # What the user should look at

    def note(self, text: str) -> None:
        self.notes.append(text)

    def warn(self, text: str) -> None:
        self.warnings.append(text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def override(option: str, *values: str) -> str:
    """`data.OPTION=VALUE`, or a list of several, quoted to pass through a shell and then Hydra as it is."""
    first, *others = (
        value if re.fullmatch(r"[\w./ -]+", value, re.ASCII) else '"' + value.replace('"', '\\"') + '"'
        for value in values
    )
    if others:
        return shlex.quote(f"data.{option}=[{','.join([first, *others])}]")
    return f"data.{option}={shlex.quote(first)}"
