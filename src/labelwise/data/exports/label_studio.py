"""Label Studio's JSON, JSON-MIN, CSV and TSV: https://labelstud.io/guide/export.

The full JSON has tasks with annotations. The others have one flat record an annotation, in which the
task's data and the results of each control lie side by side.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from labelwise.data.exports.documents import Fields, Record
from labelwise.data.exports.export import Annotation, Export, export_of
from labelwise.data.exports.keys import (
    Names,
    code_in,
    flag_answers,
    free_keys,
    image_in,
    image_key,
    keys_of,
    subset_in,
)
from labelwise.data.exports.source import Source
from labelwise.data.table import headings
from labelwise.data.table.messages import override
from labelwise.data.table.text import Code, code_of
from labelwise.errors import listed

Choice = tuple[str, ...]  # A name, after those above it if it is in a taxonomy

_BOOKKEEPING = frozenset(
    {
        "id",
        "annotation_id",
        "annotator",
        "created_at",
        "updated_at",
        "lead_time",
        "agreement",
        "was_cancelled",
    }
)
_MARKS = [re.compile(rf"\b{key}\b", re.I) for key in ("annotation.id", "annotator", "lead.time")]


class _Rating(NamedTuple):
    place: str
    data: Fields
    results: Fields | None  # By control. None for a task that nobody has annotated


def is_flat_header(head: str) -> bool:
    return any(all(mark.search(line) for mark in _MARKS) for line in head.splitlines()[:20])


def is_task(fields: Fields) -> bool:
    return isinstance(fields.get("data"), dict)


def is_flat(fields: Fields) -> bool:
    return "annotation_id" in fields or {"annotator", "id"} <= fields.keys()


def read_tasks(source: Source, tasks: Sequence[Record]) -> Export:
    source.remarks.note("Read as Label Studio's JSON.")
    ratings: list[_Rating] = []
    for place, task in tasks:
        try:
            done = [_results(each) for each in task.get("annotations") or task.get("completions") or ()]
            answers: list[Fields | None] = [results for results in done if results is not None]
            ratings += [_Rating(place, dict(task["data"]), results) for results in answers or [None]]
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise source.refusal(place, "this is not a Label Studio task. Export it again.") from error
    image = image_key(source, [each.data for each in ratings], "image")
    answered = [each.results for each in ratings if each.results]
    controls = free_keys(source, keys_of(answered), image)
    return _export(
        source, ratings, image, [key for key in controls if key in source.options.labels] or controls
    )


def read_flat(source: Source, records: Sequence[Record]) -> Export:
    source.remarks.note("Read as Label Studio's flat export, with one row an annotation.")
    ratings = [_Rating(place, fields, fields if _is_annotated(fields) else None) for place, fields in records]
    image = image_key(source, [fields for _, fields in records], "image")
    keys = free_keys(source, keys_of(each.results for each in ratings if each.results), image)
    keys = [key for key in keys if key not in _BOOKKEEPING]
    controls = [key for key in keys if key in source.options.labels] or _likely_controls(
        source, ratings, keys
    )
    return _export(source, ratings, image, controls, [key for key in keys if key not in controls])


def _results(annotation: Fields) -> Fields | None:
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        return None
    results = defaultdict(list)
    for result in annotation["result"] or ():
        if any(map(_holds_names, value := result.get("value") or {})):  # Relations and comments have none
            results[str(result.get("from_name") or "label")].append(value)
    return results


def _is_annotated(fields: Fields) -> bool:
    has_rater = any(code_in(fields.get(key)) is not Code.BLANK for key in ("annotation_id", "annotator"))
    return has_rater and code_in(fields.get("was_cancelled")) is not Code.YES


def _holds_names(key: str) -> bool:
    """`labels`, `rectanglelabels`, `brushlabels` and so on."""
    return key in ("choices", "taxonomy") or key.endswith("labels")


def _choices(value: Any) -> Iterator[Choice]:
    """The names in a control's results. A flat export writes a lone choice as it is."""
    if isinstance(value, dict):
        for names in (value[key] for key in value if _holds_names(key)):
            for name in names if isinstance(names, list) else [names]:
                if name not in (None, "", []):
                    yield tuple(map(str, name)) if isinstance(name, list) else (str(name),)
    elif isinstance(value, list):
        for each in value:
            yield from _choices(each)
    elif value not in (None, ""):
        yield (str(value),)


def _likely_controls(source: Source, ratings: list[_Rating], keys: Names) -> Names:
    """A flat export does not say which keys are results: a lone choice looks like any other text."""
    controls: Names = []
    doubted: Names = []
    numbers: Names = []
    for key in keys:
        values = [each.results[key] for each in ratings if each.results and key in each.results]
        regions = [part for value in values for part in (value if isinstance(value, list) else [value])]
        if regions := [region for region in regions if isinstance(region, dict)]:
            controls += [key] * any(_holds_names(name) for region in regions for name in region)
        elif headings.names_labels(key):
            controls.append(key)
        elif headings.is_fact(key) or headings.names_owner(key):
            continue
        elif None in map(code_in, values):
            doubted.append(key)
        else:  # A control answers in words; 1, 0, true and false are likelier the task's data
            is_data = all(str(value).lower() in ("0", "1", "true", "false") for value in values)
            (numbers if is_data else controls).append(key)
    if not controls and not doubted:
        return numbers
    if len(doubted) == 1 and not controls:
        controls, doubted = doubted, []
    if (doubted := doubted + numbers) and controls:
        source.remarks.warn(
            f"Labels are read from {listed(controls)}, not from {listed(doubted)}. If that holds choices "
            f"too, pass data.labels='[{','.join([*controls, doubted[0]])}]'."
        )
    return controls


def _export(
    source: Source, ratings: list[_Rating], image: str, controls: Names, unused: Sequence[str] = ()
) -> Export:
    chosen = {key: [list(_choices((each.results or {}).get(key))) for each in ratings] for key in controls}
    for key, lists in chosen.items():
        for rating, choices in zip(ratings, lists, strict=True):
            if any(choice[-1].startswith(('{"', '[{"')) for choice in choices):
                raise source.refusal(rating.place, f"{key} is cut short or garbled. Export it again.")
    # A control whose choices are Yes and No asks about one label, and is named after it.
    flags = {key: codes for key, lists in chosen.items() if (codes := _yes_or_no(key, lists))}
    lists_of = {key: lists for key, lists in chosen.items() if key not in flags}
    answers = flag_answers(source, flags) if flags else [([], [])] * len(ratings)
    names_of = _names(source, lists_of)
    annotations = []
    for row, (rating, (present, unknown)) in enumerate(zip(ratings, answers, strict=True)):
        names = [name for lists in lists_of.values() for choice in lists[row] for name in names_of[choice]]
        said = None if rating.results is None else present + names
        address, subset = image_in(rating.data, image), subset_in(rating.data)
        annotations.append(Annotation(rating.place, address, said, unknown, subset, rating.data))
    keys = keys_of(fields for each in ratings for fields in (each.data, each.results or {}))
    return export_of(source, annotations, flags, keys=keys, unused=unused, is_exhaustive=bool(lists_of))


def _yes_or_no(key: str, lists: list[list[Choice]]) -> list[Code] | None:
    codes = []
    for choices in lists:
        if len(choices) > 1 or (code := code_of(choices[0][-1] if choices else "")) is None:
            return None
        codes.append(code)
    return codes if {Code.YES, Code.NO} & set(codes) and not headings.names_labels(key) else None


def _names(source: Source, chosen: dict[str, list[list[Choice]]]) -> dict[Choice, Names]:
    """The labels that each choice makes present: itself, and those above it that are chosen somewhere."""
    used = {key: {choice for choices in lists for choice in choices} for key, lists in chosen.items()}
    controls = Counter(choice for choices in used.values() for choice in choices)
    if chosen:
        source.remarks.note(f"Labels from {listed(chosen)}.")
    if shared := sorted(choice[-1] for choice, count in controls.items() if count > 1):
        source.remarks.warn(
            f"Several controls offer {listed(shared)}, and each name is read as one label. "
            f"To read one control alone, pass {override('labels', next(iter(chosen)))} or the like."
        )
    leaves = Counter(choice[-1] for choice in controls)
    label = {choice: choice[-1] if leaves[choice[-1]] == 1 else "/".join(choice) for choice in controls}
    above = {choice: [choice[: depth + 1] for depth in range(len(choice))] for choice in label}
    return {choice: [label[each] for each in above[choice] if each in label] for choice in label}
