"""CVAT for images 1.1: https://docs.cvat.ai/docs/manual/advanced/xml_format."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from xml.etree import ElementTree

from labelwise.data.exports.blanks import with_blanks_settled
from labelwise.data.exports.export import Annotation, Export, export_of, with_models_blanks
from labelwise.data.exports.source import Source
from labelwise.data.images import image_names
from labelwise.data.table.text import Code, code_of
from labelwise.data.table.vocabulary import require_size
from labelwise.errors import LabelwiseError, listed

_DECLARED_ENCODING = re.compile(r"""<\?xml[^>]*encoding=["'](?!utf)([\w-]+)""", re.I)
_ABOUT_A_SHAPE = re.compile(r"(is.?)?(occluded|truncated|difficult|crowd|group.?of|ignored?|keyframe)", re.I)
_EXPORT_AGAIN = "Export it as CVAT for images 1.1."


def is_cvat(head: str) -> bool:
    return head.startswith("<") and re.search(r"<(\w+:)?annotations[\s>]", head) is not None


def read_cvat(source: Source, head: str) -> Export:
    source.remarks.note("Read as CVAT for images.")
    declared: dict[str, None] = {}
    annotations: list[Annotation] = []
    attributes = _Attributes()
    used: set[str] = set()
    for tag, element in _sections(source, head):
        if tag == "track":
            raise LabelwiseError(f"{source.path} has tracks, as CVAT for video does. {_EXPORT_AGAIN}")
        if tag == "meta":
            # The points of a skeleton are listed as labels that have a parent.
            labels = [each for each in element.findall(".//{*}label") if not each.findtext("{*}parent")]
            declared |= dict.fromkeys(filter(None, (label.findtext("{*}name") for label in labels)))
            attributes.declare(labels)
        else:
            annotations.append(_annotation(element, len(annotations), attributes))
            used.update(annotations[-1].present or ())
        require_size(source.path, max(len(declared), len(used)), len(annotations))
    if declared and (others := sorted(used.difference(declared, attributes.labels))):
        source.remarks.warn(f"Some labels are used and not listed in its meta: {listed(others)}.")
    if attributes.labels:
        source.remarks.note(f"Labels from checkboxes and choices: {listed(attributes.labels)}.")
    if attributes.unread:
        source.remarks.note(f"Attributes that are not labels: {listed(sorted(attributes.unread))}.")
    blank = [not each.present for each in annotations]
    annotations = with_blanks_settled(source, with_models_blanks(annotations), blank, "no tag or shape")
    if _has_subset_folders(source, annotations):
        annotations = [each._replace(image=_beneath(each.subset, each.image)) for each in annotations]
    # A tag that every annotated image has is only there to carry its attributes.
    forms = attributes.carriers.difference(source.options.labels)
    forms = forms.intersection(*(each.present for each in annotations if each.present))
    annotations = [each._replace(present=each.present and set(each.present) - forms) for each in annotations]
    return export_of(
        source, annotations, [name for name in declared | attributes.labels if name not in forms]
    )


@dataclass
class _Attributes:
    """A checkbox is a label under its own name, and so is each choice of a tag's list, as `weather: fog`."""

    kinds: dict[tuple[str, str], str] = field(default_factory=dict)  # By label and attribute
    labels: dict[str, None] = field(default_factory=dict)
    carriers: set[str] = field(default_factory=set)
    unread: set[str] = field(default_factory=set)

    def declare(self, labels: list[ElementTree.Element]) -> None:
        for label in labels:
            for each in label.iterfind(".//{*}attribute"):
                key = label.findtext("{*}name", ""), each.findtext("{*}name", "")
                self.kinds[key] = each.findtext("{*}input_type", "")

    def present_in(self, shape: ElementTree.Element) -> Iterator[str]:
        label, is_tag = shape.get("label", ""), shape.tag.rpartition("}")[2] == "tag"
        for attribute in shape.iterfind("{*}attribute"):
            name, value = attribute.get("name", "").strip(), (attribute.text or "").strip()
            kind, code = self.kinds.get((label, name)), code_of(value)
            is_choice = is_tag and kind in ("select", "radio")
            if (
                kind == "checkbox"
                or (not kind and value.lower() in ("true", "false"))
                or (is_choice and value.lower() in ("yes", "no", "true", "false"))
            ):
                found, is_present = (
                    "" if _ABOUT_A_SHAPE.fullmatch(name) and not is_tag else name,
                    code is Code.YES,
                )
            else:  # A grade says nothing without its attribute's name.
                found, is_present = (
                    f"{name}: {value}" if is_choice and code is None and value != "__undefined__" else "",
                    True,
                )
            if found:
                self.labels[found] = None
                self.carriers.update([label] * is_tag)
                yield from [found] * is_present
            elif not is_choice:
                self.unread.add(name)


def _annotation(image: ElementTree.Element, position: int, attributes: _Attributes) -> Annotation:
    shown = [shape for shape in image if shape.get("outside") != "1" and shape.get("label")]
    present = {name for shape in shown for name in (shape.attrib["label"], *attributes.present_in(shape))}
    place, name = f"image {image.get('id', position)}", image.get("name", "").strip()
    # A shape that a person has edited becomes `semi-auto`.
    is_models = any(shape.get("source") == "auto" for shape in shown)
    subset, facts = image.get("subset", ""), dict(image.attrib)
    return Annotation(place, name, present, subset=subset, facts=facts, is_models=is_models)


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
