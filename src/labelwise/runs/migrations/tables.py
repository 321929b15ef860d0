"""How label files were read before split version 3 and journal version 2, as fields of `Options`."""

from typing import Any

EARLIER_PATHS: dict[str, Any] = {"any_namesake": True, "yolo_lists_from_root": True}
EARLIER_READING: dict[str, Any] = EARLIER_PATHS | {"blank_images": "absent", "earlier_rules": True}


def current_header(stored: dict[str, Any]) -> dict[str, Any]:
    """A journal's first line."""
    if stored["format"] >= 2:
        return stored
    return stored | {"fallback": EARLIER_PATHS | {"earlier_rules": True}, "wrote_blanks_as_absent": True}
