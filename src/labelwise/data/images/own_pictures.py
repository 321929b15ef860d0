"""The heat maps and figures that labelwise wrote. They are no input, and the next ones replace them."""

import hashlib
import json
from pathlib import Path

from labelwise import atomic
from labelwise.data.cache import file_digest
from labelwise.errors import require_format

FORMAT_VERSION = 1

RECORD = ".labelwise-heatmaps.jsonl"
# Lists each file that a report wrote with its digests. A file that was edited since is the user's.
REPORT_RECORD = ".labelwise-report.json"


def own_pictures(folder: Path) -> set[str]:
    return recorded_maps(folder) | _recorded_figures(folder)


def _recorded_figures(folder: Path) -> set[str]:
    if folder.name != "figures" or not (record := folder.parent / REPORT_RECORD).is_file():
        return set()
    with atomic.named_damage(record, ValueError, KeyError, TypeError):
        digests = json.loads(record.read_bytes())["files"]
    named = (path for path in folder.iterdir() if f"figures/{path.name}" in digests)
    return {path.name for path in named if file_digest(path) in digests[f"figures/{path.name}"]}


def add_to_record(folder: Path, name: str, content: bytes, image: str, label: str) -> None:
    """Call it before the map is written, so that none is ever there without its line."""
    line = {"format_version": FORMAT_VERSION, "file": name, "image": image, "label": label}
    with atomic.named_failure(folder / RECORD), (folder / RECORD).open("a", encoding="utf-8") as file:
        file.write(json.dumps(line | {"sha256": hashlib.sha256(content).hexdigest()}) + "\n")


def recorded_maps(folder: Path) -> set[str]:
    """The names of those that are still as they were written. One that was changed since is the user's."""
    if not (folder / RECORD).is_file():
        return set()
    digests: dict[str, str] = {}
    with atomic.named_damage(folder / RECORD), (folder / RECORD).open("rb") as file:
        for text in file:
            try:
                line = json.loads(text)
                digests[line["file"]], version = line["sha256"], line["format_version"]
            except (ValueError, KeyError, TypeError):  # A kill may cut the last line short.
                continue
            require_format(folder / RECORD, version, FORMAT_VERSION)
    # Going by what is in the folder, a record can name nothing outside it.
    named = (path for path in folder.iterdir() if path.name in digests)
    return {path.name for path in named if file_digest(path) == digests[path.name]}
