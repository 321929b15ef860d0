"""A parser for each format of one file a picture. It gives each text's labels, or None for another thing."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from lxml import etree

from labelwise.data.exports.source import Source
from labelwise.data.table.infer.lists import settle_lists
from labelwise.data.table.lists import split_names
from labelwise.data.table.sheet import Column

_MOST_WORDS = 6  # In a tag. More make a sentence
_NOT_LABELS = ("__ignore__", "_background_")  # labelme's own

Said = dict[str, bool] | None  # Whether each label that a file names is present


class Format(NamedTuple):
    key: str  # For `data.labels`
    name: str
    suffixes: tuple[str, ...]
    parse: Callable[[Source, Iterable[str]], Iterable[Said]]


def _tags(source: Source, texts: Iterable[str]) -> Iterator[Said]:
    """Split as a table's lists are. kohya ends the tags that it keeps with `|||`, and escapes brackets."""
    cells = [re.sub(r"\\([()])", r"\1", "\n".join(text.splitlines()).replace("|||", ",")) for text in texts]
    # A tag such as `:|` or `;)` would pass for a separator.
    telling = tuple(re.sub("[|;]", "", cell) for cell in cells) if any(", " in cell for cell in cells) else ()
    column = Column(0, "the tags", telling or tuple(cells))
    layout = settle_lists([column], source.options, source.remarks, False, source.known or ())
    for cell in cells:
        names = split_names(cell, layout)
        is_prose = len(cell.split()) > _MOST_WORDS * len(names) or (
            layout.separator == " " and _is_prose(names)
        )
        yield None if is_prose and not source.options.separator else dict.fromkeys(names, True)


def _is_prose(words: list[str]) -> bool:
    return len(words) > 3 and not {"a", "an", "the", "of", "with"}.isdisjoint(map(str.lower, words))


def _labelme(_: Source, texts: Iterable[str]) -> Iterator[Said]:
    """The picture's flags and its shapes' labels: https://github.com/wkentaro/labelme."""
    for text in texts:
        try:
            file = json.loads(text)
            said = {name: value is True or value == 1 for name, value in (file.get("flags") or {}).items()}
            said |= {str(shape["label"] or ""): True for shape in file.get("shapes") or ()}
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
            yield None
        else:
            is_labelme = "shapes" in file or "flags" in file
            yield (
                {name: said[name] for name in said if name.strip() and name not in _NOT_LABELS}
                if is_labelme
                else None
            )


def _voc(_: Source, texts: Iterable[str]) -> Iterator[Said]:
    """The objects' names, as LabelImg and PASCAL VOC write them."""
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, load_dtd=False, no_network=True)
    for text in texts:
        try:
            root = None if "<!ENTITY" in text else etree.fromstring(text.lstrip().encode(), parser)
        except etree.XMLSyntaxError:
            root = None
        if root is None or root.tag != "annotation":
            yield None
        else:
            yield {name: True for each in root.iterfind("object/name") if (name := (each.text or "").strip())}


FORMATS = (
    Format("json", "labelme's JSON", (".json",), _labelme),
    Format("xml", "PASCAL VOC's XML", (".xml",), _voc),
    Format("txt", "tags in text files", (".txt", ".tags", ".caption"), _tags),
)
