"""A parser for each format of one file a picture. It gives each text's labels, or why it cannot."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from labelwise.data.exports.export import is_scored
from labelwise.data.exports.source import Source
from labelwise.data.sidecars.xmp import DamagedError, xml_root
from labelwise.data.table.infer.lists import settle_lists
from labelwise.data.table.lists import split_names
from labelwise.data.table.sheet import Column
from labelwise.data.table.text import number

_MOST_WORDS = 6  # In a tag. More make a sentence
_NOT_LABELS = ("__ignore__", "_background_")  # labelme's own
_BREAK = re.compile(r"(?<=\w\w)\. *$|[\t，、；]", re.M)  # And a full stop that ends a list
_PHRASE = re.compile(r"(?i)(?=\S+ \S+ \S)(.* )?(an?|the|is|are) .*")
_SCORE = re.compile(r"(?<![\w./])[01]\.\d+(?![\w.])|\d%")
_FORCED = "; if they are tags, pass data.separator"


class Said(NamedTuple):
    labels: dict[str, bool]  # Whether each that a file names is present
    is_models: bool = False


class Format(NamedTuple):
    key: str  # For `data.labels`
    name: str
    suffixes: tuple[str, ...]
    parse: Callable[[Source, Iterable[str]], Iterable[Said | str]]


def _tags(source: Source, texts: Iterable[str]) -> Iterator[Said | str]:
    """Split as a table's lists are. kohya ends the tags that it keeps with `|||`, and escapes brackets."""
    cells = [re.sub(r"\\([()])", r"\1", "\n".join(text.splitlines()).replace("|||", ",")) for text in texts]
    boxed, cells = list(map(_has_box, cells)), [_BREAK.sub("\n", cell) for cell in cells]
    # A tag such as `:|` or `;)` would pass for a separator.
    telling = tuple(re.sub("[|;]", "", cell) for cell in cells) if any(", " in cell for cell in cells) else ()
    column = Column(0, "the tags", telling or tuple(cells))
    layout = settle_lists([column], source.options, source.remarks, False, source.known or ())
    lists = [split_names(cell, layout) for cell in cells]
    # One tag may be a title, but not one in most files.
    are_captions = 2 * sum(any(map(_PHRASE.match, names)) for names in lists) > sum(map(bool, lists))
    for cell, names, is_boxed in zip(cells, lists, boxed, strict=True):
        is_long = len(cell.split()) > _MOST_WORDS * len(names) or "。" in cell
        if source.options.separator or not names:
            yield Said(dict.fromkeys(names, True))
        elif is_boxed:
            yield f"it seems to list boxes{_FORCED}"
        elif 3 * len(_SCORE.findall(cell)) > len(names):
            yield f"it seems to have scores, and soft labels are not read{_FORCED}"
        elif are_captions or is_long or (layout.separator == " " and _is_prose(names)):
            yield f"it seems to be a caption{_FORCED}"
        else:
            yield Said(dict.fromkeys(names, True))


def _has_box(text: str) -> bool:
    lines = (line.replace(",", " ").split() for line in text.splitlines())
    return any(sum(number(each) is not None for each in line) > max(3, len(line) / 2) for line in lines)


def _is_prose(words: list[str]) -> bool:
    return len(words) > 3 and not {"a", "an", "the", "of", "with"}.isdisjoint(map(str.lower, words))


def _labelme(_: Source, texts: Iterable[str]) -> Iterator[Said | str]:
    """The picture's flags and its shapes' labels: https://github.com/wkentaro/labelme."""
    for text in texts:
        try:
            file = json.loads(text)
            shapes = file.get("shapes") or ()
            said = {name: value is True or value == 1 for name, value in (file.get("flags") or {}).items()}
            said |= {str(shape["label"] or ""): True for shape in shapes}
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
            file = {}
        if "shapes" in file or "flags" in file:
            labels = {name: said[name] for name in said if name.strip() and name not in _NOT_LABELS}
            yield Said(labels, any(is_scored(shape.get) for shape in shapes))
        else:
            yield "it is not as labelme writes it"


def _voc(_: Source, texts: Iterable[str]) -> Iterator[Said | str]:
    """The objects' names, as LabelImg and PASCAL VOC write them."""
    for text in texts:
        try:
            root = xml_root(text.encode(), "utf-8")
        except DamagedError as error:
            yield str(error)
            continue
        if root.tag != "annotation":
            yield "it is not as PASCAL VOC has it"
        else:
            objects = root.findall("object")
            labels = {name: True for each in objects if (name := each.findtext("name", "").strip())}
            yield Said(labels, any(is_scored(each.findtext) for each in objects))


FORMATS = (
    Format("json", "labelme's JSON", (".json",), _labelme),
    Format("xml", "PASCAL VOC's XML", (".xml",), _voc),
    Format("txt", "tags in text files", (".txt", ".tags", ".caption"), _tags),
)
