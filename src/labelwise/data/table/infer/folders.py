"""Columns that hold the folders of an image's path, as in `Station1\\Visit1,IMG_0001.jpg`."""

from collections import Counter
from pathlib import Path

from labelwise.data.images import image_names
from labelwise.data.table import headings
from labelwise.data.table.matching import Parts, path_parts
from labelwise.data.table.sheet import SAMPLE_ROWS, Column
from labelwise.data.table.text import is_picture


def find_folders(image: Column, others: list[Column], root: Path | None) -> tuple[str, ...]:
    """Those that it takes to tell namesakes apart, among the files beneath `root` or among the rows."""
    named = [each for each in others if headings.names_folder(each.heading) and not each.share(is_picture)]
    rows = range(0, len(image.cells), max(1, len(image.cells) // SAMPLE_ROWS))
    paths = [path_parts(image.paths[row]) for row in rows]
    files: set[Parts] = set()
    may_be_namesakes = named or len(image.distinct) < len(image.cells)
    if may_be_namesakes and root and root.is_dir():
        names = {path[0] for path in paths}
        files = {file for file in map(path_parts, image_names(root)) if file[0] in names}
    ending_in = Counter(file[:depth] for file in files for depth in range(1, len(file) + 1))
    if all(path in files and ending_in[path] == 1 for path in paths):
        return ()

    def fit(longer: list[Parts]) -> int:
        """How many paths now say more of a file. One from another machine says all of it, and more."""
        grown = [(new, len(old)) for new, old in zip(longer, paths, strict=True) if new != old]
        tails = ((new, (new[:depth] for depth in range(old + 1, len(new)))) for new, old in grown)
        return sum(new in ending_in or not files.isdisjoint(ends) for new, ends in tails)

    chosen: list[Column] = []
    while unclear := sum(ending_in[path] > 1 for path in paths):
        longer = {each: [path_parts(_path(row, each, *chosen, image)) for row in rows] for each in others}
        best = max(longer, key=lambda each: (fit(longer[each]), sum(map(len, longer[each]))), default=None)
        if not best or fit(longer[best]) <= unclear / (4 if best in named else 1.1):
            break
        chosen, paths, others = [best, *chosen], longer[best], [each for each in others if each is not best]
    for column in sorted(named, key=lambda each: -len(each.distinct)):
        if _distinct(column, *chosen, image) > _distinct(*chosen, image):
            chosen.insert(0, column)
    return tuple(map(str, chosen))


def _path(row: int, *columns: Column) -> str:
    return "/".join(column.paths[row] for column in columns)


def _distinct(*columns: Column) -> int:
    return len(set(zip(*(column.paths for column in columns), strict=True)))
