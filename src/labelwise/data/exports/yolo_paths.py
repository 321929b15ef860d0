"""Where the paths in a YOLO `data.yaml` and in its list files lead.

As in Ultralytics (`check_det_dataset` and `BaseDataset.get_img_files`): a split starts from `path`, or else
from the file's own folder; a line that begins with `./` starts from its list's folder; and a relative
`path` or any other line starts from the working folder. Beyond that, a data set may have been moved.
"""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from labelwise.data.exports.source import Source
from labelwise.data.exports.subsets import split_named
from labelwise.data.exports.yolo_config import Config
from labelwise.data.table.locate import locate
from labelwise.data.table.namesakes import is_absolute
from labelwise.errors import LabelwiseError

# ruff: noqa: PTH110, PTH112 - pathlib takes seconds over a large list, and raises on long names

NOTHING = ("", "null", "~")

_TRIED_LINES = 200


def mirrored(folder: Path, old: str, new: str) -> Path:
    """`labels/val` for `images/val`, and `val/labels` for `val/images`. Any other folder stays as it is."""
    if folder.name == old:
        return folder.with_name(new)
    is_split = folder.parent.name == old and split_named(folder.name)
    return folder.parent.with_name(new) / folder.name if is_split else folder


@dataclass(frozen=True)
class DataSetRoot:
    """The folder that the splits start from. Training's images settle it, so that all are of one data set."""

    source: Source
    home: Path  # The folder of `data.yaml`
    folder: Path
    moved_from: PurePosixPath  # The start of the splits' paths that `folder` stands for

    @classmethod
    def of(cls, source: Source, config: Config, train: str) -> "DataSetRoot | None":
        home, given, path = config.path.parent, _given_root(source), config.keys.get("path")
        stated = _posix(path if isinstance(path, str) and path not in NOTHING else "")
        # `datasets` is where Ultralytics keeps them unless it is told otherwise.
        starts = (home, Path.cwd(), Path.cwd() / "datasets") if path not in (None, *NOTHING) else (home,)
        folders = [_normal(start / stated) for start in starts]
        if given:
            folders = [given] if given in folders else folders[:1]

        def at(folder: Path, moved_from: str | PurePosixPath = "") -> DataSetRoot:
            return cls(source, home, _normal(folder), PurePosixPath(moved_from))

        def train_in(folder: Path) -> Path | None:
            return at(folder)._literal(_posix(train))

        if folder := _one_of(source, folders, train_in, f"{config.path}: its path"):
            return at(folder)
        moved = (
            at(root.joinpath(*stated.parts[skipped:]), start)
            for root in filter(None, (home, given))
            for start in _starts(_posix(train))
            for skipped in range(stated.is_absolute(), len(stated.parts) + 1)
        )
        return next((root for root in moved if root._moved(_posix(train))), None)

    def place(self, entry: str) -> Path | None:
        """The folder or the list that a split names."""
        path = _posix(entry)
        found = self._literal(path) or self._moved(path)
        if found or not is_absolute(str(path)):
            return found
        # Another machine's path is known by the name of its split.
        ends = (path.relative_to(start) for start in _starts(path)[1:])
        return next(
            filter(None, (_if_there(self.folder / end) for end in ends if split_named(str(end)))), None
        )

    def listed_in(self, file: Path) -> list[tuple[Path, str]]:
        """The images of a list file, each as a folder and a name from there."""
        source = self.source
        lines = [line.strip().replace("\\", "/") for line in source.text(file).splitlines()]
        lines = [line for line in lines if line and not line.startswith("#")]
        found: dict[str, tuple[Path, str]] = {}
        for is_beside in (True, False):
            if alike := [line for line in lines if line.startswith("./") == is_beside]:
                names = [line.removeprefix("./") for line in alike]
                folder = self._start_of(file, names, is_beside)
                # Darknet and CVAT call the set's own folder `data`.
                is_darknet = all(name.startswith("data/") for name in names)
                options = replace(source.options, root=folder) if is_darknet else source.options
                names = locate(names, folder, lambda _: str(file), source.remarks, options)
                found |= {line: (folder, name) for line, name in zip(alike, names, strict=True)}
        return [found[line] for line in lines]

    def _start_of(self, file: Path, names: list[str], is_beside: bool) -> Path:
        root = _given_root(self.source)
        if self.source.options.yolo_lists_from_root:
            return root or self.home
        if is_beside and root and not file.is_relative_to(root):  # The images lie apart from their lists
            inner = root / os.path.relpath(file.parent, self.folder)
            return inner if inner.is_dir() and file.is_relative_to(self.folder) else root
        if is_beside:
            return file.parent
        tried = [name for name in names[:: 1 + len(names) // _TRIED_LINES] if not is_absolute(name)]

        def image_in(folder: Path) -> Path | None:
            return next(filter(os.path.isfile, (folder / name for name in tried)), None)

        starts = (root,) if root else (self.folder, self.home, file.parent, Path.cwd())
        widest = self.home if self.folder.is_relative_to(self.home) else self.folder
        return _one_of(self.source, starts, image_in, f"{file}: its lines") or root or widest

    def _literal(self, path: PurePosixPath) -> Path | None:
        """Roboflow writes `../train` for the `train` beside its `data.yaml`."""
        inside = PurePosixPath(str(path).removeprefix("../"))
        return _if_there(self.folder / path) or _if_there(self.folder / inside)

    def _moved(self, path: PurePosixPath) -> Path | None:
        is_moved = path.is_relative_to(self.moved_from)
        return _if_there(self.folder / path.relative_to(self.moved_from)) if is_moved else None


def _one_of(
    source: Source, folders: Iterable[Path], find: Callable[[Path], Path | None], what: str
) -> Path | None:
    """The folder from which something is found. The working folder wins if it is also the data set's."""
    normal = list(map(_normal, folders))
    by_place: dict[Path, Path] = {}
    for folder in normal:
        if place := find(folder):
            by_place.setdefault(place.resolve(), folder)
    found = list(by_place.values())
    if Path.cwd() in found and normal.count(Path.cwd()) > 1:
        return Path.cwd()
    if len(found) > 1 and not source.options.any_namesake:
        raise LabelwiseError(
            f"{what} could start from {found[0]} or from {found[1]}. Name the one with data.root=FOLDER."
        )
    return next(iter(found), None)


def _starts(path: PurePosixPath) -> list[PurePosixPath]:
    """What a move may have taken from a path, the least first. `images` alone is not `valid/images`."""
    last = max(
        (index for index, part in enumerate(path.parts) if split_named(part)), default=len(path.parts) - 1
    )
    return [PurePosixPath(*path.parts[:size]) for size in range(last + 1)]


def _if_there(place: Path) -> Path | None:
    """Label files may have come without their images."""
    place = _normal(place)
    return place if os.path.exists(place) or os.path.isdir(mirrored(place, "images", "labels")) else None


def _given_root(source: Source) -> Path | None:
    return source.options.root and _normal(source.options.root.absolute())


def _posix(path: str) -> PurePosixPath:
    return PurePosixPath(path.replace("\\", "/"))


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))
