"""What a verb that reads images leaves for the command line to show."""

from typing import NamedTuple

from labelwise import console


class Outcome(NamedTuple):
    text: str
    read: int  # Images
    given: int  # Those, and the broken ones

    def show(self) -> int:
        """Print it, and return the exit status."""
        print(self.text)
        if skipped := self.given - self.read:
            console.warn(f"Skipped {skipped:,} of {self.given:,} images, named above.")
        return 1 if skipped else 0
