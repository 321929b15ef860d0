"""The decoding in `run.json` and `model.json`. The first release stored none."""

from typing import Any

from labelwise.data.images.decoding import FIRST_DECODING, VERSION, Decoding
from labelwise.errors import require_format


def decoding_in(holder: dict[str, Any], source: object) -> Decoding:
    if (stored := holder.get("decoding")) is None:
        return FIRST_DECODING
    require_format(f"The decoding in {source}", stored["version"], VERSION)
    return Decoding(tuple(stored["bands"]) if stored["bands"] else None, stored["bits"], stored["version"])
