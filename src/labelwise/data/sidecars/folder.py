"""Reading a folder in which each picture has its own labels, in a file beside it or inside it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from labelwise.data.exports.blanks import with_blanks_settled
from labelwise.data.exports.export import Annotation, Export, export_of
from labelwise.data.exports.image_folder import folder_subsets
from labelwise.data.exports.source import Source
from labelwise.data.images import UNREAD_FORMATS, image_names, is_hidden
from labelwise.data.keywords import LEVEL, labels_by_image, leaf, likeness
from labelwise.data.manifest import ASKED, BY_MODEL, PRESENT, Manifest
from labelwise.data.matrix import all_absent
from labelwise.data.sidecars.beside import Beside
from labelwise.data.sidecars.formats import FORMATS, Format, Said
from labelwise.data.sidecars.xmp import DamagedError, Keywords
from labelwise.data.table.matching import match_names
from labelwise.data.table.messages import Remarks, counted
from labelwise.data.table.options import Options
from labelwise.data.table.text import natural_order
from labelwise.errors import listed

# ruff: noqa: PTH118, PTH122 - pathlib takes seconds over a large folder

_TRIED = 200
_KEYWORDS = "xmp"
_KEYS = (*(each.key for each in FORMATS), _KEYWORDS)


@dataclass(eq=False)
class _Reading:
    """What one format says of the pictures, by their rows. A picture that it has nothing for is left out."""

    key: str
    name: str
    source: Source  # With remarks of its own, which count if this reading is chosen
    said: dict[int, dict[str, bool]] = field(default_factory=dict)
    unreadable: dict[int, str] = field(default_factory=dict)
    keywords: dict[int, Keywords] = field(default_factory=dict)


def read_sidecars(source: Source) -> Export | None:
    """None if no picture has a label. Of several formats, the one that speaks of most pictures is read."""
    beside = Beside()
    names = [name for name in image_names(source.root) if not _is_raw_twin(source, name, beside)]
    readings, unreadable = [], list[str]()
    for reading in _readings(source, names, beside):
        unreadable += reading.unreadable.values()
        readings += [reading] * any(reading.said.values())
        if readings and len(readings[-1].said) > len(names) / 2:
            break
    if not readings:
        source.remarks.warnings += [f"Cannot read {listed(dict.fromkeys(unreadable), 3)}."] * bool(unreadable)
        return None
    best = max(readings, key=lambda reading: len(reading.said))
    source.remarks.note(f"Read as {best.name}, for {len(best.said):,} of {counted(len(names), 'image')}.")
    source.remarks.warnings += best.source.remarks.warnings
    for other in (each for each in readings if each is not best):
        found = f"{counted(len(other.said), 'image')} with {other.name}"
        source.remarks.warn(f"Not read: {found}. To read those in its place, pass data.labels={other.key}.")
    if best.unreadable:
        found = listed(best.unreadable.values(), 3)
        source.remarks.warn(
            f"Labels are unknown for {counted(len(best.unreadable), 'image')}. Cannot read {found}."
        )
    return _export(source, names, best)


def holds_labels(folder: Path) -> bool:
    """Whether any of its first pictures has some."""
    source, names = Source(folder, Options()), list(islice(image_names(folder), _TRIED))
    return any(any(reading.said.values()) for reading in _readings(source, names, Beside()))


def _is_raw_twin(source: Source, name: str, beside: Beside) -> bool:
    """A camera's raw file, which is not read, beside the JPEG of the same shot."""
    is_raw = os.path.splitext(name)[1].lower() in UNREAD_FORMATS
    return is_raw and bool(beside.namesakes(os.path.join(source.root, name)))


def _readings(source: Source, names: list[str], beside: Beside) -> Iterator[_Reading]:
    """Files in another folder than their pictures are the last resort."""
    keys = set(_KEYS).intersection(source.options.labels) or _KEYS
    formats, is_found = [each for each in FORMATS if each.key in keys], False
    pictures = Manifest.of(source.root, names).paths()
    for form in formats:
        files = {row: own[0] for row, it in enumerate(pictures) if (own := beside.files(it, form.suffixes))}
        yield (reading := _parsed(source, form, files))
        is_found |= bool(reading.said)
    if _KEYWORDS in keys:
        yield (reading := _keywords(source, pictures, beside))
        is_found |= len(reading.said) > len(names) / 2
    for form in () if is_found else formats:
        yield _parsed(source, form, _apart(source, form, names))


def _apart(source: Source, form: Format, pictures: list[str]) -> dict[int, str]:
    files = []
    for parent, inner, found in os.walk(source.path.absolute()):
        inner[:] = sorted(name for name in inner if not is_hidden(name))
        files += [f"{parent}/{name}" for name in sorted(found) if name.lower().endswith(form.suffixes)]
    ending = f"in {source.root}. Set data.root to the folder of the images that these files describe."
    stems = [os.path.splitext(file)[0] for file in files]
    return {row: files[file] for file, row in match_names(stems, pictures, files.__getitem__, ending).items()}


def _parsed(source: Source, form: Format, files: dict[int, str]) -> _Reading:
    reading = _Reading(form.key, form.name, replace(source, remarks=Remarks()))
    texts = (reading.source.text(Path(file)) for file in files.values())
    parsed: list[Said] = list(form.parse(reading.source, texts))
    for (row, file), said in zip(files.items(), parsed, strict=True):
        if said is None:
            reading.unreadable[row] = f"{file} as {form.name}"
        else:
            reading.said[row] = said
    return reading if 2 * len(reading.said) >= len(files) else replace(reading, said={})


def _keywords(source: Source, pictures: list[str], beside: Beside) -> _Reading:
    reading = _Reading(_KEYWORDS, "keywords in XMP and IPTC", replace(source, remarks=Remarks()))
    assigned = {}
    for row, picture in enumerate(pictures):
        try:
            if keywords := (found := beside.keywords(picture)).assigned:
                reading.keywords[row], assigned[row] = found, keywords
        except DamagedError as error:
            reading.unreadable[row] = str(error)
    labels, _ = labels_by_image(assigned.values())
    reading.said = {row: dict.fromkeys(names, True) for row, names in zip(assigned, labels, strict=True)}
    return reading


def _export(source: Source, names: list[str], reading: _Reading) -> Export:
    used = {likeness(name): name for said in reading.said.values() for name in said}
    annotations = []
    for row, (name, subset) in enumerate(zip(names, folder_subsets(names), strict=True)):
        present = [label for label, is_present in reading.said.get(row, {}).items() if is_present]
        undecided = reading.keywords[row].undecided if row in reading.keywords else ()
        unknown = [used[each] for each in map(likeness, undecided) if each in used]
        annotations.append(
            Annotation(name, name, None if row in reading.unreadable else present, unknown, subset)
        )
    assisted = {row: found for row, found in reading.keywords.items() if found.is_assisted}
    options = source.options
    if assisted and not options.blank_images:  # A model that found nothing left no mark of that.
        options = replace(options, blank_images="unknown")
    blank = [row not in reading.said and row not in reading.unreadable for row in range(len(names))]
    lack = "no keyword" if reading.keywords else "no file of labels"
    annotations = with_blanks_settled(replace(source, options=options), annotations, blank, lack, False)
    ticked = {likeness(name) for each in annotations for name in each.present or ()}
    never = sorted((name for key, name in used.items() if key not in ticked), key=natural_order)
    export = export_of(replace(source, find_images=False), annotations, never, keys=_KEYS)
    paths = dict.fromkeys(
        path for found in reading.keywords.values() for path in found.assigned if LEVEL in path
    )
    return replace(
        export, manifest=_with_origins(replace(export.manifest, keyword_paths=tuple(paths)), assisted)
    )


def _with_origins(manifest: Manifest, assisted: dict[int, Keywords]) -> Manifest:
    """Where a model had a hand, only the keywords that it did not add are a person's word."""
    if not assisted:
        return manifest
    origins = all_absent(*manifest.targets.shape)
    for row, found in assisted.items():
        origins[row], models = BY_MODEL, {likeness(leaf(path)) for path in found.by_model}
        own = {likeness(leaf(path)) for path in found.assigned} - models
        for column in (manifest.targets[row] == PRESENT).nonzero()[0]:
            origins[row, column] = ASKED if likeness(leaf(manifest.labels[column])) in own else BY_MODEL
    return replace(manifest, origins=origins)
