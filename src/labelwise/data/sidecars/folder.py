"""Reading a folder in which each picture has its own labels, in a file beside it or inside it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from labelwise.data.exports.blanks import with_blanks_settled
from labelwise.data.exports.export import Annotation, Export, export_of, with_models_blanks
from labelwise.data.exports.image_folder import folder_subsets
from labelwise.data.exports.source import Source
from labelwise.data.images import image_names, is_hidden
from labelwise.data.keywords import LEVEL, labels_by_image, leaf, likeness
from labelwise.data.manifest import ASKED, BY_MODEL, PRESENT, Manifest
from labelwise.data.matrix import all_absent
from labelwise.data.sidecars.beside import Beside, is_raw
from labelwise.data.sidecars.formats import FORMATS, Format, Said
from labelwise.data.sidecars.xmp import DamagedError, Keywords
from labelwise.data.table.matching import match_names
from labelwise.data.table.messages import Remarks, counted
from labelwise.data.table.options import Options
from labelwise.data.table.text import natural_order
from labelwise.errors import LabelwiseError, listed

# ruff: noqa: PTH118, PTH122 - pathlib takes seconds over a large folder

_TRIED, _SAMPLED = 200, 50
_KEYWORDS = "xmp"
_KEYS = (*(each.key for each in FORMATS), _KEYWORDS)


@dataclass(eq=False)
class _Reading:
    """What one format says of the pictures, by their rows. A picture that it has nothing for is left out."""

    key: str
    name: str
    source: Source  # With remarks of its own, which count if this reading is chosen
    tried: int  # Pictures
    said: dict[int, Said] = field(default_factory=dict)
    unreadable: dict[int, str] = field(default_factory=dict)
    keywords: dict[int, Keywords] = field(default_factory=dict)

    @property
    def share(self) -> float:
        return len(self.said) / max(self.tried, 1)

    @property
    def names(self) -> dict[str, str]:
        """By their likeness."""
        return {likeness(name): name for said in self.said.values() for name in said.labels}

    def rivals(self, best: "_Reading") -> bool:
        """Whether it has other labels for more pictures, or ones that tell nearly as many apart."""
        is_other = 2 * len(self.names.keys() & best.names) < len(self.names)
        varies = len({frozenset(said.labels.items()) for said in self.said.values()}) > 1
        return is_other and self.share > best.share / (2 if varies else 1)


def read_sidecars(source: Source) -> Export | None:
    """None if no picture has a label. Of several formats, the first that speaks of most pictures is read."""
    beside = Beside(source.options.encoding)
    names = [name for name in image_names(source.root) if not _is_raw_twin(source, name, beside)]
    tried = list(_readings(source, names, beside))
    if not (readings := [reading for reading in tried if reading.names]):
        unreadable = dict.fromkeys(cause for reading in tried for cause in reading.unreadable.values())
        source.remarks.warnings += [f"Cannot read {listed(unreadable, 3)}."] * bool(unreadable)
        return None
    best = max(readings, key=lambda reading: 1 if reading.share > 0.5 else reading.share)
    source.remarks.note(f"Read as {best.name}, for {len(best.said):,} of {counted(len(names), 'image')}.")
    source.remarks.warnings += best.source.remarks.warnings
    for other in (each for each in readings if each is not best):
        ours, theirs = (f"{each.name} ({listed(each.names.values(), 3)})" for each in (best, other))
        if other.rivals(best):
            raise LabelwiseError(
                f"{source.path}: the labels could be {ours}, or {theirs}. "
                f"Pass data.labels={best.key} or data.labels={other.key}."
            )
        source.remarks.warn(f"Not read: {theirs}. To read those in its place, pass data.labels={other.key}.")
    if best.unreadable:
        found = listed(best.unreadable.values(), 3)
        source.remarks.warn(
            f"Labels are unknown for {counted(len(best.unreadable), 'image')}. Cannot read {found}."
        )
    return _export(source, names, best)


def holds_labels(folder: Path) -> bool:
    """Whether any of its first pictures has some."""
    source, names = Source(folder, Options()), list(islice(image_names(folder), _TRIED))
    return any(reading.names for reading in _readings(source, names, Beside()))


def _is_raw_twin(source: Source, name: str, beside: Beside) -> bool:
    """A camera's raw file, which is not read, beside the JPEG of the same shot."""
    return is_raw(name) and bool(beside.namesakes(os.path.join(source.root, name)))


def _readings(source: Source, names: list[str], beside: Beside) -> Iterator[_Reading]:
    """Once a format speaks of most pictures, the others are tried on a few. Files apart come last."""
    keys = set(_KEYS).intersection(source.options.labels) or _KEYS
    formats, is_found = [each for each in FORMATS if each.key in keys], False
    pictures = dict(enumerate(Manifest.of(source.root, names).paths()))
    for form in formats:
        files = {row: own[0] for row, it in pictures.items() if (own := beside.files(it, form.suffixes))}
        yield (reading := _parsed(source, form, files, len(pictures)))
        is_found |= bool(reading.said)
        if reading.share > 0.5 and reading.names:
            pictures = dict(islice(pictures.items(), 0, None, 1 + len(pictures) // _SAMPLED))
    if _KEYWORDS in keys:
        yield (reading := _keywords(source, pictures, beside))
        is_found |= reading.share > 0.5
    for form in () if is_found else formats:
        yield _parsed(source, form, _apart(source, form, names), len(names))


def _apart(source: Source, form: Format, pictures: list[str]) -> dict[int, str]:
    files = []
    for parent, inner, found in os.walk(source.path.absolute()):
        inner[:] = sorted(name for name in inner if not is_hidden(name))
        files += [f"{parent}/{name}" for name in sorted(found) if name.lower().endswith(form.suffixes)]
    ending = f"in {source.root}. Set data.root to the folder of the images that these files describe."
    stems = [os.path.splitext(file)[0] for file in files]
    return {row: files[file] for file, row in match_names(stems, pictures, files.__getitem__, ending).items()}


def _parsed(source: Source, form: Format, files: dict[int, str], tried: int) -> _Reading:
    reading = _Reading(form.key, form.name, replace(source, remarks=Remarks()), tried)
    texts = (reading.source.text(Path(file)) for file in files.values())
    for (row, file), said in zip(files.items(), form.parse(reading.source, texts), strict=True):
        if isinstance(said, str):
            reading.unreadable[row] = f"{file} ({said})"
        else:
            reading.said[row] = said
    return reading if 2 * len(reading.said) >= len(files) else replace(reading, said={})


def _keywords(source: Source, pictures: dict[int, str], beside: Beside) -> _Reading:
    reading = _Reading(
        _KEYWORDS, "keywords in XMP and IPTC", replace(source, remarks=Remarks()), len(pictures)
    )
    assigned = {}
    for row, picture in pictures.items():
        try:
            if (keywords := (found := beside.keywords(picture)).assigned) or found.undecided:
                reading.keywords[row], assigned[row] = found, keywords
        except DamagedError as error:
            reading.unreadable[row] = str(error)
    labels, _ = labels_by_image(assigned.values())
    reading.said = {
        row: Said(dict.fromkeys(names, True)) for row, names in zip(assigned, labels, strict=True)
    }
    return reading


def _export(source: Source, names: list[str], reading: _Reading) -> Export:
    used, annotations = reading.names, []
    for row, (name, subset) in enumerate(zip(names, folder_subsets(names), strict=True)):
        labels, is_models = reading.said.get(row, Said({}))
        present = None if row in reading.unreadable else [label for label in labels if labels[label]]
        undecided = reading.keywords[row].undecided if row in reading.keywords else ()
        unknown = [used[each] for each in map(likeness, undecided) if each in used]
        annotations.append(Annotation(name, name, present, unknown, subset, is_models=is_models))
    annotations = with_models_blanks(annotations)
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
