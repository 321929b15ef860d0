"""Files' names for a page that may be sent on: enough to tell them apart, and nothing of where they lie."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from pathlib import PurePath


def file_captions(names: Sequence[str]) -> list[str]:
    """Relative names as they are. Absolute ones lose the folders that they share, and any more they can.

    Examples:
        >>> file_captions(["/home/ann/cats/1.jpg", "/home/ann/dogs/1.jpg", "birds/1.jpg"])
        ['cats/1.jpg', 'dogs/1.jpg', 'birds/1.jpg']
    """
    tails = _tails({name for name in names if PurePath(name).anchor}, least=2)
    return [tails.get(name, name) for name in names]


def without_folders(paths: Iterable[os.PathLike[str] | str]) -> Callable[[str], str]:
    """A function that takes the folders above these paths out of any text.

    It must be told the paths, since a label such as /m/01g317 looks like one.

    Examples:
        >>> without_folders(["/home/ann/labels.csv"])("/home/ann/labels.csv lacks /home/ann/cats/1.jpg.")
        'labels.csv lacks cats/1.jpg.'
    """
    known = {os.path.normpath(path) for path in paths if PurePath(path).anchor and PurePath(path).name}
    if not known:
        return str
    above = {f"{folder}{os.sep}" for path in known for folder in PurePath(path).parents[:-1]}
    tails = _tails(known, least=1)
    longest_first = sorted({*above, *tails}, key=len, reverse=True)
    whole = (re.escape(each) + r"(?![\w-])" * (each in tails) for each in longest_first)
    pattern = re.compile(rf"(?<![\w./\\-])(?:{'|'.join(whole)})")
    return lambda text: pattern.sub(lambda found: tails.get(found[0], ""), text)


def _tails(paths: set[str], least: int) -> dict[str, str]:
    """The same number of last parts of each, as few as tell them apart, and none that all begin with."""
    parts = {path: PurePath(path).parts for path in paths}
    levels = zip(*(each[:-1] for each in parts.values()), strict=False)
    shared = len([*takewhile(lambda folders: len(set(folders)) == 1, levels)]) or 1
    own = {path: each[shared:] for path, each in parts.items()}
    count, distinct = least, len(set(own.values()))
    while len({each[-count:] for each in own.values()}) < distinct:
        count += 1
    return {path: "/".join(each[-count:]) for path, each in own.items()}
