"""CVAT for images 1.1: https://docs.cvat.ai/docs/manual/advanced/xml_format."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from xml.etree import ElementTree

from labelwise.data.exports.blanks import with_blanks_settled
from labelwise.data.exports.export import Annotation, Export, export_of, require_size
from labelwise.data.exports.source import Source
from labelwise.data.images import image_names
from labelwise.errors import LabelwiseError, listed

_DECLARED_ENCODING = re.compile(r"""<\?xml[^>]*encoding=["'](?!utf)([\w-]+)""", re.I)
_EXPORT_AGAIN = "Export it as CVAT for images 1.1."


def is_cvat(head: str) -> bool:
    return head.startswith("<") and re.search(r"<(\w+:)?annotations[\s>]", head) is not None


def read_cvat(source: Source, head: str) -> Export:
    source.remarks.note("Read as CVAT for images.")
    declared: dict[str, None] = {}
    annotations: list[Annotation] = []
    attributes: set[str] = set()
    used: set[str] = set()
    for tag, element in _sections(source, head):
        if tag == "track":
            raise LabelwiseError(f"{source.path} has tracks, as CVAT for video does. {_EXPORT_AGAIN}")
        if tag == "meta":
            # The points of a skeleton are listed as labels that have a parent.
            labels = [each for each in element.findall(".//{*}label") if not each.findtext("{*}parent")]
            declared |= dict.fromkeys(filter(None, (label.findtext("{*}name") for label in labels)))
        else:
            annotations.append(_annotation(element, len(annotations)))
            attributes.update(each.get("name", "") for each in element.iterfind("*/{*}attribute"))
            used.update(annotations[-1].present or ())
        require_size(source, max(len(declared), len(used)), len(annotations))
    if declared and (others := sorted(used.difference(declared))):
        source.remarks.warn(f"Some labels are used and not listed in its meta: {listed(others)}.")
    if attributes:
        source.remarks.note(f"Attributes are not labels: {listed(sorted(attributes))}.")
    blank = [not each.present for each in annotations]
    annotations = with_blanks_settled(source, annotations, blank, "no tag or shape")
    if _has_subset_folders(source, annotations):
        annotations = [each._replace(image=_beneath(each.subset, each.image)) for each in annotations]
    return export_of(source, annotations, declared)


def _annotation(image: ElementTree.Element, position: int) -> Annotation:
    shown = (shape for shape in image if shape.get("outside") != "1")
    present = {label for shape in shown if (label := shape.get("label"))}
    place, name = f"image {image.get('id', position)}", image.get("name", "").strip()
    return Annotation(place, name, present, subset=image.get("subset", ""), facts=dict(image.attrib))


def _has_subset_folders(source: Source, annotations: list[Annotation]) -> bool:
    """A project has a folder of images for each subset, unless its user keeps them all together."""
    if len(subsets := {each.subset.casefold() for each in annotations}) < 2:
        return False
    if len({each.image for each in annotations}) < len(annotations):
        return True
    if not (source.find_images and source.root.is_dir()):
        return True
    return any(subsets.intersection(file.casefold().split("/")) for file in image_names(source.root))


def _beneath(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder and name and f"/{folder}/" not in f"/{name}" else name


def _sections(source: Source, head: str) -> Iterator[tuple[str, ElementTree.Element]]:
    """`meta`, and each `image` or `track`. Each is dropped once it is read, so that memory stays low."""
    if not source.options.encoding and (declared := _DECLARED_ENCODING.match(head)):
        source = replace(source, options=replace(source.options, encoding=declared[1]))
    text = source.text(source.path).lstrip()
    if "<!ENTITY" in text:  # A few lines of them can expand to gigabytes, or name another file
        raise LabelwiseError(f"{source.path} defines XML entities, which CVAT never does. {_EXPORT_AGAIN}")
    try:
        for _, element in ElementTree.iterparse(io.StringIO(text)):
            if (tag := element.tag.rpartition("}")[2]) in ("meta", "image", "track"):
                yield tag, element
                element.clear()
    except ElementTree.ParseError as error:
        raise LabelwiseError(f"{source.path} is damaged XML ({error}). {_EXPORT_AGAIN}") from error
