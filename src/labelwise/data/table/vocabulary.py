"""From the names in a file to its labels: merging spellings, and `data.labels` and `data.ignore`."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from labelwise.data.manifest import MAX_LABELS
from labelwise.data.table.messages import Remarks
from labelwise.data.table.names_file import read_names
from labelwise.data.table.options import Options
from labelwise.data.table.text import folded, label_name, natural_order
from labelwise.errors import LabelwiseError, did_you_mean, listed

MAX_TARGETS = 2_000_000_000


class TooManyLabelsError(LabelwiseError):
    """A file is past the limit on labels, whatever the rest of it holds."""


def require_size(path: Path, labels: int, images: int = 1) -> None:
    if labels > MAX_LABELS or labels * images > MAX_TARGETS:
        raise TooManyLabelsError(
            f"{path} has {labels:,} labels or more. The limits are {MAX_LABELS:,} labels, and "
            f"{MAX_TARGETS:,} for labels × images. If the wrong column was read, pass data.labels=NAME."
        )


def vocabulary(
    mentions: Counter[str], remarks: Remarks, declared: Sequence[str] = ()
) -> tuple[tuple[str, ...], dict[str, int]]:
    """The labels, those that the file declares first, and each name's place among them.

    Of the other names, the commonest spelling stands for those that are nearly the same.
    """
    label_of = {name: label_name(name) for name in declared}
    if twice := [name for name, count in Counter(map(label_name, declared)).items() if count > 1]:
        remarks.warn(f"Several classes are named {listed(twice)}. Each name is read as one label.")
    first = dict.fromkeys(label_of.values())
    usual = {folded(label): label for label in first}
    for name, _ in mentions.most_common():
        if name not in label_of:
            label_of[name] = usual.setdefault(folded(label := label_name(name.replace("\0", ""))), label)
    if merged := [f"{name} as {label}" for name, label in label_of.items() if label != label_name(name)]:
        remarks.warn(f"Nearly identical names are read as one label: {listed(merged)}.")
    labels = (*first, *sorted(set(label_of.values()).difference(first), key=natural_order))
    place = {label: column for column, label in enumerate(labels)}
    return labels, {name: place[label] for name, label in label_of.items()}


def choose_labels(
    path: Path,
    codes: Sequence[str],
    options: Options,
    remarks: Remarks,
    keys: Collection[str],
    strict: bool,
    is_vector: bool = False,
) -> tuple[dict[int, str], dict[str, str]]:
    """The name of each wanted label by its place among the `codes`, and the names that a file gives codes.

    The options may also name columns or `keys`. With `strict`, they must name what is there.
    """
    file = options.names_file
    names = read_names(file, codes, options.encoding, remarks) if file and codes else {}
    labels = [names.get(code, code) for code in codes]
    place = {spell(name): k for spell in (folded, str) for k, name in (*enumerate(codes), *enumerate(labels))}
    asked = [name for name in options.labels if Path(name).expanduser() != file]
    found = {name: place.get(name, place.get(folded(name))) for name in (*asked, *options.ignore)}
    for name in found:
        if strict and found[name] is None and name not in keys:
            raise LabelwiseError(
                f"data.{'labels' if name in asked else 'ignore'} names {name}, and {path} has no such "
                f"column or label.{did_you_mean(name, [*labels, *keys])}"
            )
    wanted = [k for name in asked if (k := found[name]) is not None] if set(asked) - set(keys) else []
    dropped = {found[name] for name in options.ignore}
    kept = {k: labels[k] for k in wanted or range(len(labels)) if k not in dropped}

    unnamed = [codes[k] for k in kept if codes[k] not in names]
    if file and (unnamed or (is_vector and any(map(str.isdecimal, names.keys() - codes)))):
        raise LabelwiseError(
            f"The {len(names):,} names in {file} do not fit the {len(codes):,} labels of {path} "
            f"({listed(unnamed or codes)}). It needs a code and a name in each row, or one name a line: "
            "for each place in a vector, each column with no heading, or each label number from 0."
        )
    if is_vector and not file:
        remarks.warn("The vectors' labels are numbered from 0. To name them, pass data.labels=FILE.")
    return kept, names
