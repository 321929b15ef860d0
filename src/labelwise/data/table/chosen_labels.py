"""What `data.labels` and `data.ignore` do to the labels that were read: name them, and leave some out."""

from collections.abc import Collection, Sequence
from pathlib import Path

from labelwise.data.table.messages import Remarks
from labelwise.data.table.names_file import read_names
from labelwise.data.table.options import Options
from labelwise.data.table.text import folded
from labelwise.errors import LabelwiseError, did_you_mean, listed


def choose_labels(
    path: Path,
    codes: Sequence[str],
    options: Options,
    remarks: Remarks,
    keys: Collection[str],
    strict: bool,
    is_vector: bool,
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
