"""Camtrap DP, whose tables of media and observations belong together: https://camtrap-dp.tdwg.org."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from labelwise.data.exports.documents import Fields, Record, csv_records, head_of
from labelwise.data.exports.export import Annotation, Export, export_of
from labelwise.data.exports.source import Source
from labelwise.data.table.text import is_blank, is_picture
from labelwise.errors import LabelwiseError

PACKAGE = "datapackage.json"
_LINKS = ("mediaID", "eventID", "sequenceID")  # The last is the event before version 1.0
_PEOPLE = ("human", "Homo sapiens")

_Event = tuple[float, float, list[Fields]]  # Its start, its end and its observations


def package_of(path: Path) -> Path:
    """The package that a folder, or one of its tables, stands for. Anything else stands for itself."""
    is_part = path.name in ("observations.csv", "media.csv")
    package = path / PACKAGE if path.is_dir() else path.with_name(PACKAGE) if is_part else path
    return package if package != path and "camtrap" in head_of(package).lower() else path


def is_package(fields: Fields) -> bool:
    return isinstance(fields.get("resources"), list) and "file_name" not in fields


def read_camtrap(source: Source, package: Fields) -> Export:
    source.remarks.note("Read as a Camtrap DP package, less any video and sound.")
    linked: dict[tuple[str, str], list[Fields]] = defaultdict(list)
    timed: dict[tuple[str, float, float], list[Fields]] = defaultdict(list)
    observations = _records(source, package, "observations", "observationType")
    _name_people_alike([seen for _, seen in observations], source.known or ())
    for place, seen in observations:
        if key := next(filter(seen.get, _LINKS), None):
            linked[key, seen[key]].append(seen)
        if key != "mediaID" and "eventStart" in seen:
            start, end = (_time(source, place, seen, key) for key in ("eventStart", "eventEnd"))
            timed[seen.get("deploymentID", ""), start, end].append(seen)
    events: dict[str, list[_Event]] = defaultdict(list)
    for deployment, start, end in sorted(timed):
        events[deployment].append((start, end, timed[deployment, start, end]))

    annotations = []
    for place, medium in _records(source, package, "media", "filePath"):
        own, *of_event = (linked.get((key, medium.get(key, "")), []) for key in _LINKS)
        around = of_event[0] or of_event[1]
        if not around and (nearby := events.get(medium.get("deploymentID", ""))):
            time = _time(source, place, medium, "timestamp")
            start, end, found = nearby[bisect_right(nearby, time, key=lambda event: event[0]) - 1]
            around = found if start <= time <= end else []
        if medium.get("fileMediatype", "image").startswith("image"):
            annotations.append(_annotation(place, medium, own, around))
    return export_of(source, annotations)


def _annotation(place: str, medium: Fields, own: list[Fields], around: list[Fields]) -> Annotation:
    """A person outranks a model, and what was seen in this picture outranks what was seen in its event."""
    people = [[it for it in each if it.get("classificationMethod") != "machine"] for each in (own, around)]
    known = [[it for it in each if _name(it) is not None] for each in (*people, own, around)]
    said = next(filter(None, known), [])
    event = next((it[key] for it in (medium, *own, *around) for key in _LINKS[1:] if key in it), "")
    path: str = medium.get("filePath", "")
    return Annotation(
        place,
        path if is_picture(path) else str(medium.get("fileName", path)),
        list(filter(None, map(_name, said))) if said else None,
        facts={**medium, "eventID": event},
        is_models=bool(said) and not any(known[:2]),
    )


def _name_people_alike(observations: list[Fields], known: Collection[str]) -> None:
    """A package may give their species only here and there. The `known` labels of training come first."""
    names = [*known, *(seen.get("scientificName") for seen in observations)]
    name = next((each for each in names if each in _PEOPLE), _PEOPLE[0])
    for seen in observations:
        if _name(seen) in _PEOPLE:
            seen["scientificName"] = name


def _name(seen: Fields) -> str | None:
    """Empty for a blank picture, and None for one that nobody has identified."""
    kind = seen.get("observationType", "")
    return seen.get("scientificName") or {"blank": "", "human": kind, "vehicle": kind}.get(kind)


def _records(source: Source, package: Fields, name: str, needed: str) -> list[Record]:
    resources = (each for each in package["resources"] if isinstance(each, dict))
    path = next((each.get("path") for each in resources if each.get("name") == name), None)
    if not isinstance(path, str):
        raise LabelwiseError(
            f"{source.path} names no file of {name}, as Camtrap DP does. Name a table in it."
        )
    # Nothing is downloaded: a table that has an address is looked for beside the package.
    file = source.path.parent / (Path(path).name if "://" in path else path)
    records = csv_records(replace(source, path=file), "mediaID" if name == "media" else "observationID")
    if not any(needed in row for _, row in records):
        raise LabelwiseError(f"{file} has no {needed}, spelt as in Camtrap DP. Export it again.")
    rows = ({key: str(cell) for key, cell in row.items() if not is_blank(str(cell))} for _, row in records)
    return [(f"{file.name}, {place}", row) for (place, _), row in zip(records, rows, strict=True)]


def _time(source: Source, place: str, fields: Fields, key: str) -> float:
    try:
        return datetime.fromisoformat(fields.get(key, "")).timestamp()
    except ValueError:
        raise source.refusal(place, f"{key} is no time such as 2024-03-01T05:10:00Z. Correct it.") from None
