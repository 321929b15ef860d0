"""One file a verb."""

from typing import NamedTuple


class Outcome(NamedTuple):
    """What a verb leaves for the command line to show."""

    text: str
    read: int = 0  # Images
    given: int = 0  # Those, and the broken ones
