"""The option `data.bands`. It stands apart from the settings so that `check` need not import pydantic."""

from labelwise.errors import LabelwiseError


def chosen_bands(value: object) -> list[int] | None:
    """From one number or a list of them."""
    if value is None:
        return None
    words = [str(band) for band in (value if isinstance(value, list | tuple) else [value])]
    if len(words) not in (1, 3) or not all(word.isdecimal() and int(word) for word in words):
        raise LabelwiseError(
            f"data.bands=[{','.join(words)}] cannot be used. Name one band or three, counted from 1, "
            "as in data.bands=[4] or data.bands=[3,2,1]."
        )
    return [int(word) for word in words]
