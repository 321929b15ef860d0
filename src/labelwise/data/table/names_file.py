"""The file that `data.labels` may give: a name for each of a table's codes, numbers or places."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from labelwise.data.table.encoding import decode
from labelwise.data.table.files import WHITESPACE, read_delimited
from labelwise.data.table.messages import Remarks
from labelwise.data.table.text import label_name
from labelwise.data.table.unpacking import content_of, unpacked
from labelwise.errors import LabelwiseError

_NUMBERED = re.compile(r"""(?m)^[ \t{]*(\d+)(?: ?[:=]|[.)] ) *['"]?(.+?)['"]?[,}]?\r?$""")  # `0: 'cat',`


def read_names(path: Path, codes: Sequence[str], encoding: str | None, remarks: Remarks) -> dict[str, str]:
    """Code → name, from the column with the `codes` and one beside it, or else from one name a line."""
    text, suffix = decode(path, content_of(path), encoding, remarks), unpacked(path).suffix.lower()
    lines = [] if suffix in (".json", ".yaml", ".yml", ".pbtxt", ".xml") else name_lines(text)
    written = _json_rows(path, text) if suffix == ".json" else _text_rows(path, text, len(lines))
    columns = list(zip(*(map(label_name, row) for row in written if len(row) > 1), strict=False))
    # The index that pandas writes has no heading, and gives way to a column of ids.
    hits = [(len(set(codes).intersection(column)), bool(column[0])) for column in columns]
    if hits and 2 * max(hits)[0] >= len(codes):
        place = hits.index(max(hits))
        others = columns[place + 1 :] + columns[:place][::-1]
        beside = max(others, key=lambda column: bool(re.fullmatch(r"(?i)(\w+ ?)?name", column[0])))
        names = {code: name for code, name in zip(columns[place], beside, strict=True) if name}
    elif set(codes) <= set(lines) and not all(map(str.isdecimal, codes)):
        names = {line: line for line in lines}
    else:
        by_place = len(lines) == len(codes) and all(code.startswith("column_") for code in codes)
        names = dict(zip(codes if by_place else map(str, range(len(lines))), lines, strict=True))
        if lines and not by_place and str(len(lines) - 1) not in codes:
            remarks.warn(
                f"In {path.name}, {lines[0]!r} names number 0. If not, write each name's number by it."
            )
    uses = Counter(name.casefold() for name in names.values())
    return {code: name if uses[name.casefold()] == 1 else f"{name} ({code})" for code, name in names.items()}


def name_lines(text: str) -> list[str]:
    return list(filter(None, map(label_name, text.splitlines())))


def _text_rows(path: Path, text: str, lines: int) -> Sequence[Sequence[str]]:
    if 2 * len(numbered := _NUMBERED.findall(text)) > lines:
        return numbered
    grid = read_delimited(path, text)
    return [(*row[:1], " ".join(row[1:])) for row in grid.rows] if grid.delimiter == WHITESPACE else grid.rows


def _json_rows(path: Path, text: str) -> Sequence[Sequence[str]]:
    try:
        content = json.loads(text)
        if isinstance(content, dict):
            content = content.get("id2label") or content.get("categories") or content
        if isinstance(content, list) and all(isinstance(entry, dict) for entry in content):
            return [list(content[0]), *([str(entry.get(key, "")) for key in content[0]] for entry in content)]
        pairs = content.items() if isinstance(content, dict) else enumerate(content)
        return [(str(code), str(name["name"] if isinstance(name, dict) else name)) for code, name in pairs]
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise LabelwiseError(f"{path} is not a JSON list of names, or of codes and names: {error}") from None
