"""Changing lists in an XMP packet, and nothing else in it."""

from collections.abc import Iterable
from typing import Self

from lxml import etree

from labelwise.data.keywords import likeness
from labelwise.data.sidecars.xmp import NAMESPACES, TAGS_LIST, Packet, qualified

_EMPTY = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="labelwise">
 <rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}">
 </rdf:RDF>
</x:xmpmeta>"""
_LISTS = tuple(map(qualified, ("rdf:Bag", "rdf:Seq", "rdf:Alt")))


class EditedPacket(Packet):
    @classmethod
    def empty(cls) -> Self:
        return cls.of(_EMPTY.encode())

    def lacking(self, name: str, values: Iterable[str]) -> list[str]:
        """Those that the list does not have in any spelling, each once."""
        held, new = set(map(likeness, self.values(name))), dict[str, str]()
        for value in values:
            if likeness(value) not in held:
                new.setdefault(likeness(value), value)
        return list(new.values())

    def add(self, name: str, values: Iterable[str]) -> None:
        if new := self.lacking(name, values):
            items = self._list(name)
            for value in new:
                _appended(items, "rdf:li").text = value

    def put(self, name: str, values: Iterable[str]) -> None:
        """For our own lists, in place of what they held."""
        self.remove(name)
        self.add(name, values)

    def put_flag(self, name: str, is_set: bool) -> None:
        self.remove(name)
        if is_set:
            _appended(self._description(), name).text = "True"

    def remove(self, name: str) -> None:
        for description in self.rdf.iterchildren("*"):
            description.attrib.pop(qualified(name), "")
            for element in description.findall(qualified(name)):
                description.remove(element)

    def content(self) -> bytes:
        return etree.tostring(self.rdf.getroottree(), encoding="utf-8", xml_declaration=False) + b"\n"

    def _list(self, name: str) -> etree._Element:
        """A lone value that stood in the list's place becomes its first item."""
        for element in self.rdf.iterfind(f"*/{qualified(name)}/*"):
            if element.tag in _LISTS:
                return element
        lone = self.values(name)
        self.remove(name)
        items = _appended(_appended(self._description(), name), "rdf:Seq" if name == TAGS_LIST else "rdf:Bag")
        for value in lone:
            _appended(items, "rdf:li").text = value
        return items

    def _description(self) -> etree._Element:
        if (description := self.rdf.find(qualified("rdf:Description"))) is None:
            description = _appended(self.rdf, "rdf:Description")
            description.set(qualified("rdf:about"), "")
        return description


def _appended(parent: etree._Element, name: str) -> etree._Element:
    """A new last child, on a line of its own."""
    prefix, indent = name.partition(":")[0], "\n" + " " * sum(1 for _ in parent.iterancestors())
    if len(parent):
        parent[-1].tail = f"{indent} "
    else:
        parent.text = f"{indent} "
    child = etree.SubElement(parent, qualified(name), nsmap={prefix: NAMESPACES[prefix]})
    child.tail = indent
    return child
