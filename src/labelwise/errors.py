"""The errors that reach the user as one message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class LabelwiseError(ValueError):
    """Something the user can put right. The message names the cause and the cure.

    Examples:
        >>> import labelwise
        >>> labelwise.Beta(1, 1).interval(90)
        Traceback (most recent call last):
        labelwise.errors.LabelwiseError: An interval's mass lies between 0 and 1; got 90.
    """


class DivergedError(LabelwiseError):
    """The loss or the model's outputs stopped being finite."""


def listed(items: Iterable[object], limit: int = 5, between: str = ", ") -> str:
    """The first few items and a count of the rest, for a message."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return between.join(names[:limit]) + rest


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, with its leading space; empty if none is near."""
    nearest = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def require_choice(option: str, value: object, choices: Iterable[str]) -> None:
    choices = list(choices)
    if value not in choices:
        raise LabelwiseError(f"{option}={value} is not known. Choose one of {', '.join(choices)}.")


def require_format(source: object, version: object, newest: int) -> None:
    """Refuse a stored file whose format this release does not know."""
    if not isinstance(version, int):
        raise LabelwiseError(f"{source} is damaged: it has no format version.")
    if version > newest:
        raise LabelwiseError(
            f"{source} has format version {version}, and this labelwise reads up to {newest}. "
            "Upgrade labelwise to open it."
        )
