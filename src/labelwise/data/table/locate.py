"""Finding the files that a table names."""

from collections.abc import Callable
from os.path import isdir, isfile, join
from pathlib import Path

from labelwise.data.images import IMAGE_SUFFIXES, OFTEN_CONVERTED, image_names
from labelwise.data.table.matching import match_names
from labelwise.data.table.messages import Remarks, counted
from labelwise.data.table.namesakes import folder_of, strangers
from labelwise.data.table.options import Options
from labelwise.data.table.text import is_picture, stem, suffix_of, without_suffix
from labelwise.errors import LabelwiseError

# ruff: noqa: PTH112, PTH113, PTH118 - pathlib takes seconds over a large table

_CONVERTED = (".png", ".jpg", ".jpeg", ".tif", ".tiff")


def locate(
    names: list[str],
    root: Path,
    where: Callable[[int], str],
    remarks: Remarks,
    options: Options,
    *,
    from_addresses: bool = False,
) -> list[str]:
    """Each name as a path from `root`. One that is not found stays as it is, to be reported as missing.

    The folders in names that were taken `from_addresses` are a server's, and say little of those here.
    """
    if not root.is_dir():
        raise LabelwiseError(f"data.root={root} is not a folder. Name the folder that holds the images.")
    folder = str(root)
    distinct = list(dict.fromkeys(names))
    here = {name for name in distinct if _is_here(join(folder, name))}
    if len(here) == len(distinct):
        return names

    # A table of DICOM or HEIC files often outlives their conversion, and the converted copy is read.
    files = list(image_names(root))
    converted = {stem(file) for file in files if not _is_often_converted(file)}
    scans = {stem(file): file for file in files if _is_often_converted(file) and file not in here}
    files = [
        file for file in files if file in here or not (_is_often_converted(file) and stem(file) in converted)
    ]
    # Names that were found take part too, so that a missing image cannot claim their files.
    listed_files = set(files)
    distinct = [name for name in distinct if name not in here or name in listed_files]
    asked = [
        without_suffix(name)
        if _is_often_converted(name) and stem(name) in converted and name not in here
        else name
        for name in distinct
    ]
    ending = f"in {root}. Set data.root to the folder of this table's images, or write more of each path."
    matches = match_names(asked, files, lambda position: where(names.index(distinct[position])), ending)
    pairs = ((distinct[position], files[match]) for position, match in matches.items())
    found = {name: file for name, file in pairs if name != file}
    others = {name: found.pop(name) for name in strangers(found, names, here, root, options.root is not None)}
    homeless = {name: file for name, file in others.items() if not isdir(join(folder, folder_of(name)))}
    if from_addresses or options.any_namesake:
        found |= homeless
    elif homeless:
        name, file = next(iter(homeless.items()))
        problem = (
            f"{root} has no folder {folder_of(name)}, and {file} may be another picture than {name}. "
            f"Set data.root to the folder that holds {folder_of(name)}. If it was renamed, give it its "
            "name back, or correct the paths."
        )
        if not (here or found):
            raise LabelwiseError(f"{where(names.index(name))}: {problem}")
        remarks.warn(problem)
    for name, file in found.items():
        # A picture in another folder than the scan may well be its mask.
        scan = scans.get(stem(file), file)
        if folder_of(scan) != folder_of(file) and not (folder_of(name) or options.any_namesake):
            problem = f"the image name is ambiguous. {name} could be {scan}, {file} {ending}"
            raise LabelwiseError(f"{where(names.index(name))}: {problem}")
    if found:
        name, file = next(iter(found.items()))
        remarks.note(
            f"Found {counted(len(found), 'image')} by name beneath {root}, such as {name} at {file}."
        )
    return [found.get(name, name) for name in names]


def _is_here(path: str) -> bool:
    """A scan gives way to a copy beside it. One in another folder may well be its mask."""
    if suffix_of(path).lower() in OFTEN_CONVERTED:
        return isfile(path) and not any(isfile(without_suffix(path) + suffix) for suffix in _CONVERTED)
    return not _is_often_converted(path) and isfile(path)


def _is_often_converted(name: str) -> bool:
    return is_picture(name) and suffix_of(name).lower() not in IMAGE_SUFFIXES - OFTEN_CONVERTED
