"""The file that `data.labels` may give: a name for each of a table's codes, numbers or places."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from labelwise.data.layout import read_bytes
from labelwise.data.table.encoding import decode
from labelwise.data.table.files import WHITESPACE, read_delimited
from labelwise.data.table.messages import Remarks
from labelwise.data.table.text import label_name
from labelwise.errors import LabelwiseError


def read_names(path: Path, codes: Sequence[str], encoding: str | None, remarks: Remarks) -> dict[str, str]:
    """Code → name, from the column with the `codes` and its neighbour, or else from one name a line."""
    text = decode(path, read_bytes(path), encoding, remarks)
    is_json = path.suffix.lower() == ".json"
    written = _json_rows(path, text) if is_json else _text_rows(path, text)
    rows = [list(map(label_name, row)) for row in written if len(row) > 1]
    columns = list(zip(*rows, strict=False))
    hits = [len(set(codes).intersection(column)) for column in columns]
    if 2 * max(hits, default=0) >= len(codes):
        place = hits.index(max(hits))
        beside = place + 1 if place + 1 < len(columns) else place - 1
        names = {row[place]: row[beside] for row in rows if row[beside]}
    else:
        lines = list(filter(None, map(label_name, [] if is_json else text.splitlines())))
        by_place = len(lines) == len(codes) and all(code.startswith("column_") for code in codes)
        names = dict(zip(codes if by_place else map(str, range(len(lines))), lines, strict=True))
    uses = Counter(name.casefold() for name in names.values())
    return {code: name if uses[name.casefold()] == 1 else f"{name} ({code})" for code, name in names.items()}


def _text_rows(path: Path, text: str) -> Sequence[Sequence[str]]:
    grid = read_delimited(path, text)
    return [(*row[:1], " ".join(row[1:])) for row in grid.rows] if grid.delimiter == WHITESPACE else grid.rows


def _json_rows(path: Path, text: str) -> Sequence[Sequence[str]]:
    try:
        content = json.loads(text)
        pairs = content.get("id2label", content).items() if isinstance(content, dict) else enumerate(content)
        return [
            [*map(str, name.values() if isinstance(name, dict) else (code, name))] for code, name in pairs
        ]
    except (ValueError, TypeError) as error:
        raise LabelwiseError(
            f"{path} is not a JSON list of names, or object of codes and names: {error}"
        ) from None
