"""The steps that add, rename, merge, describe or remove labels, each checked before it is taken."""

from collections.abc import Mapping, Sequence

from labelwise.data.names import between_commas
from labelwise.data.table.matching import match_labels
from labelwise.data.table.text import folded, label_name
from labelwise.errors import LabelwiseError, listed
from labelwise.labelling.answers import Answers
from labelwise.labelling.journal import Entry

MOST_LABELS, LONGEST_LABEL = 1_000, 100


def adding(answers: Answers, names: Sequence[str], text: str = "") -> Entry:
    """`text` has more, between commas or on lines of their own. Quotes keep a comma in a name."""
    typed: dict[str, str] = {}
    for name in filter(None, map(label_name, between_commas(text))):
        typed.setdefault(folded(name), name)
    names = [*names, *typed.values()]
    if not names:
        raise LabelwiseError("No label is named. Give some, as in: dog, red kite")
    if len(answers.labels) + len(names) > MOST_LABELS:
        raise LabelwiseError(f"The limit is {MOST_LABELS:,} labels.")
    labels = list(answers.labels)
    for name in names:
        labels.append(_new_name(name, labels))
    return Entry(added=labels[len(answers.labels) :])


def beginning_with(answers: Answers, words: Mapping[str, str]) -> Entry:
    """For a command's labels. It may be repeated after some of them were renamed or removed in the app."""
    known = match_labels(list(words), [*answers.labels, *answers.former])
    new = [label for place, label in enumerate(words) if place not in known]
    added = adding(answers, new).added if new else []
    described = {name: words[label] for name, label in zip(added, new, strict=True) if words[label] != label}
    return Entry(added=added, words=described, outside=True)


def changing(answers: Answers, label: str, name: str | None, words: str | None) -> Entry:
    """A new name, new describing words, or both."""
    require_labels(answers, [label])
    others = [each for each in answers.labels if each != label]
    new = label if name is None else _new_name(name, others)
    return Entry(renamed={label: new} if new != label else {}, words={} if words is None else {new: words})


def merging(answers: Answers, label: str, into: str) -> Entry:
    require_labels(answers, [label, into])
    if label == into:
        raise LabelwiseError("A label is merged into another one.")
    return Entry(renamed={label: into})


def removing(answers: Answers, label: str) -> Entry:
    require_labels(answers, [label])
    return Entry(removed=[label])


def require_labels(answers: Answers, names: Sequence[str]) -> None:
    if unknown := set(names).difference(answers.labels):
        raise LabelwiseError(f"There is no label “{listed(sorted(unknown))}”.")


def _new_name(given: str, taken: Sequence[str]) -> str:
    name = label_name(given)
    if not (0 < len(name) <= LONGEST_LABEL) or any(ord(each) < 32 for each in name):
        raise LabelwiseError(f"A label's name has 1 to {LONGEST_LABEL} printable characters.")
    if match_labels([name], taken):
        raise LabelwiseError(f"“{name}” is a label already.")
    return name
