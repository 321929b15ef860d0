"""The keywords in XMP, which photo managers keep in three lists: https://exiftool.org/TagNames/XMP.html."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lxml import etree

from labelwise.data.keywords import LEVEL, likeness

MAX_BYTES = 64 * 1024**2

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "labelwise": "urn:labelwise:xmp:1/",  # Another meaning of its properties would get another number.
}
SUBJECT, HIERARCHY, TAGS_LIST = "dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList"
BY_MODEL, UNDECIDED, ASSISTED = "labelwise:ByModel", "labelwise:Undecided", "labelwise:ModelAssisted"

_BOOKKEEPING = ("darktable|", "_Digikam_Internal_Tags_|")


class DamagedError(ValueError):
    """Why a file's keywords cannot be read."""


@dataclass(frozen=True)
class Keywords:
    names: tuple[str, ...] = ()  # As in `dc:subject`, where many programs list every level of a path
    paths: tuple[str, ...] = ()
    by_model: tuple[str, ...] = ()  # Those that a model decided
    undecided: tuple[str, ...] = ()  # Labels that are missing, and not known to be absent
    is_assisted: bool = False  # Whether a model decided, or chose to ask, any label of the picture

    def __or__(self, other: "Keywords") -> "Keywords":
        lists = ("names", "paths", "by_model", "undecided")
        both = {name: tuple(dict.fromkeys(getattr(self, name) + getattr(other, name))) for name in lists}
        return Keywords(**both, is_assisted=self.is_assisted or other.is_assisted)

    @property
    def assigned(self) -> list[str]:
        """Each keyword once, with its path if it has one."""
        paths = [*self.paths, *(name for name in self.names if LEVEL in name)]
        levels = {level for path in paths for level in likeness(path).split(LEVEL)}
        found = dict.fromkeys([*paths, *(name for name in self.names if likeness(name) not in levels)])
        return [
            each for each in found if all(likeness(each).split(LEVEL)) and not each.startswith(_BOOKKEEPING)
        ]


@dataclass(frozen=True)
class Packet:
    rdf: etree._Element

    @classmethod
    def at(cls, file: Path) -> Self:
        try:
            if not file.is_file() or file.stat().st_size > MAX_BYTES:
                raise DamagedError(f"it is not a file of at most {MAX_BYTES // 1024**2} MiB")
            return cls.of(file.read_bytes())
        except OSError as error:
            raise DamagedError(error.strerror) from error

    @classmethod
    def of(cls, content: bytes) -> Self:
        if (rdf := next(xml_root(content).iter(qualified("rdf:RDF")), None)) is None:
            raise DamagedError("it is XML, but not XMP")
        return cls(rdf)

    def values(self, name: str) -> list[str]:
        """A property is a list, though some programs write a lone value as text or as an attribute."""
        tag, texts = qualified(name), []
        for description in self.rdf.iterchildren("*"):
            texts.append(description.get(tag, ""))
            for element in description.iterchildren(tag):
                texts += map(_text, list(element.iter(qualified("rdf:li"))) or [element])
        return list(filter(None, map(str.strip, texts)))

    def keywords(self) -> Keywords:
        names, paths = self.values(SUBJECT), self.values(HIERARCHY)
        listed = {as_tag(path) for path in paths}
        paths += [_as_path(tag, names) for tag in self.values(TAGS_LIST) if tag not in listed]
        by_model, undecided = tuple(self.values(BY_MODEL)), tuple(self.values(UNDECIDED))
        return Keywords(tuple(names), tuple(paths), by_model, undecided, bool(self.values(ASSISTED)))


def xml_root(content: bytes, encoding: str | None = None) -> etree._Element:
    """No entity or external reference is followed."""
    parser = etree.XMLParser(encoding=encoding, resolve_entities=False, load_dtd=False, no_network=True)
    try:
        root = etree.fromstring(content.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise DamagedError(f"damaged XML: {error.msg}") from error
    if root.getroottree().docinfo.internalDTD is not None:
        raise DamagedError("it has a DOCTYPE, which a sidecar never has")
    return root


def qualified(name: str) -> str:
    prefix, _, local = name.partition(":")
    return f"{{{NAMESPACES[prefix]}}}{local}"


def as_tag(path: str) -> str:
    """As digiKam writes a path."""
    return path.replace(LEVEL, "/")


def _as_path(tag: str, names: list[str]) -> str:
    """Only `dc:subject` tells that the slash in `Music/AC/DC` belongs to a name."""
    name = max((name for name in names if f"/{tag}".endswith(f"/{name}")), key=len, default="")
    return tag.removesuffix(name).replace("/", LEVEL) + name


def _text(item: etree._Element) -> str:
    """A value with qualifiers lies in `rdf:value`."""
    return str(item.findtext(f".//{qualified('rdf:value')}") or item.text or "")
