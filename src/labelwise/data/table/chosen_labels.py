"""What `data.labels` and `data.ignore` do to the labels that were read: name them, and leave some out."""

from dataclasses import replace
from pathlib import Path

from labelwise.data.table.cells import Labelled
from labelwise.data.table.layout import ColumnPerLabel, Vector
from labelwise.data.table.lists import odd_names
from labelwise.data.table.names_file import read_names
from labelwise.data.table.options import Options
from labelwise.data.table.sheet import Sheet
from labelwise.data.table.text import folded
from labelwise.errors import LabelwiseError, did_you_mean, listed


def choose_labels(
    read: Labelled, sheet: Sheet, options: Options, strict: bool
) -> tuple[Labelled, dict[str, str]]:
    """The labels that are wanted, and each name's code. With `strict`, an option must name what is there."""
    asked = [name for name in options.labels if not sheet.find(name)]
    file = next((path for name in asked if (path := Path(name).expanduser()).suffix and path.is_file()), None)
    codes, layout = read.labels, read.layout
    names = read_names(file, codes, options.encoding, sheet.remarks) if file and codes else {}
    labels = [names.get(code, code) for code in codes]
    place = {folded(name): index for spelt in (codes, labels) for index, name in enumerate(spelt)}
    asked = [name for name in asked if Path(name).expanduser() != file]
    ignored = [name for name in options.ignore if not sheet.find(name)]
    for option, given in (("data.labels", asked), ("data.ignore", ignored)):
        if strict and (absent := [name for name in given if folded(name) not in place]):
            raise LabelwiseError(
                f"{option} names {absent[0]}, and {sheet.path} has no such column or label."
                f"{did_you_mean(absent[0], [*labels, *map(str, sheet.columns)])}"
            )
    wanted = [place[name] for name in map(folded, asked) if name in place] or range(len(labels))
    dropped = {place.get(folded(name)) for name in ignored}
    kept = [index for index in dict.fromkeys(wanted) if index not in dropped]

    unnamed = [codes[index] for index in kept if codes[index] not in names]
    if file and (unnamed or (isinstance(layout, Vector) and any(map(str.isdecimal, names.keys() - codes)))):
        raise LabelwiseError(
            f"The {len(names):,} names in {file} do not fit the {len(codes):,} labels of {sheet.path} "
            f"({listed(unnamed or codes)}). It needs a code and a name in each row, or one name a line: "
            "for each place in a vector, each column with no heading, or each label number from 0."
        )
    if isinstance(layout, Vector) and not file:
        sheet.remarks.warn("The vectors' labels are numbered from 0. To name them, pass data.labels=FILE.")
    if isinstance(layout, ColumnPerLabel):
        columns, spellings = tuple(layout.columns[k] for k in kept), tuple(layout.spellings[k] for k in kept)
        layout = replace(layout, columns=columns, spellings=spellings)
    chosen = tuple(labels[index] for index in kept)
    sheet.remarks.warnings.extend(odd_names(chosen))
    targets = read.targets if kept == list(range(len(codes))) else read.targets[:, kept]
    return Labelled(chosen, targets, layout, read.settled), {name: code for code, name in names.items()}
