"""The images that `IMAGES...` names on a command line: files, folders, tables and exports."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from labelwise.data.images import list_images
from labelwise.data.label_files.reading import is_export, read_label_file
from labelwise.data.manifest import Manifest
from labelwise.data.table.label_table import read_image_list
from labelwise.data.table.unpacking import unpacked
from labelwise.errors import LabelwiseError, listed
from labelwise.runs.folder import RunFolder

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".lst", ".xlsx", ".xlsm", ".xls", ".parquet", ".pq")


@dataclass(frozen=True)
class ImageFile:
    name: str  # As results show it: the path as typed, or a table's own name for the image
    path: Path

    @classmethod
    def at(cls, path: Path) -> "ImageFile":
        # A name that is not valid UTF-8 still opens, but no table could hold it unescaped.
        return cls(os.fsencode(path).decode(errors="backslashreplace"), path)

    @classmethod
    def of(cls, manifest: Manifest, row: int) -> "ImageFile":
        return cls(str(manifest.images[row]), manifest.path(row))


def is_table(path: Path) -> bool:
    """Whether a file lists images. A folder stands for all the images in it, though it be an export."""
    return not path.is_dir() and (unpacked(path).suffix.lower() in TABLE_SUFFIXES or is_export(path))


class ImageFiles:
    """Iterable any number of times. Folders are walked afresh each time, so memory stays flat."""

    def __init__(self, sources: Iterable[Path | str | Manifest], run: RunFolder | None = None) -> None:
        self._sources = [_opened(source, run) for source in sources]
        counts = [sum(1 for _ in _files_of(source)) for source in self._sources]
        empty = [source for source, count in zip(self._sources, counts, strict=True) if not count]
        if empty:
            places = (source.root if isinstance(source, Manifest) else source for source in empty)
            raise LabelwiseError(f"There are no images in {listed(places)}.")
        self._count = sum(counts)

    def __iter__(self) -> Iterator[ImageFile]:
        for source in self._sources:
            yield from _files_of(source)

    def __len__(self) -> int:
        return self._count

    def common_folder(self) -> Path | None:
        """The nearest that holds every folder that was named and every other image. None across drives."""
        folders: set[Path] = set()
        for source in self._sources:
            if isinstance(source, Path) and source.is_dir():
                folders.add(source)
            else:
                folders.update(file.path.parent for file in _files_of(source))
        with suppress(ValueError):
            return Path(os.path.commonpath([os.path.abspath(each) for each in folders]))  # noqa: PTH100
        return None


def read_listed_images(table: Path, run: RunFolder | None) -> Manifest:
    """A table's images, beside it or in the run's `data.root`, from the run's `data.image` if it has that."""
    data = run.settings().data.arguments if run and run.exists else {}
    roots, columns = dict.fromkeys((None, data.get("root"))), [*filter(None, [data.get("image")]), None]
    for root, column in product(roots, columns):
        with suppress(LabelwiseError):
            manifest = _listed_in(table, root, column, data.get("encoding"))
            if any(os.path.lexists(manifest.path(row)) for row in range(len(manifest))):
                return manifest
    # No reading leads to a file. The plainest says best what is wrong.
    return _listed_in(table)


def _listed_in(
    file: Path, root: str | None = None, image: str | None = None, encoding: str | None = None
) -> Manifest:
    if not is_export(file) or unpacked(file).name in ("metadata.csv", "metadata.parquet"):
        return read_image_list(file, root, image, encoding)
    manifest = read_label_file(file, root=root, image=image, encoding=encoding, blank="unknown").manifest
    return Manifest.of(manifest.root, list(dict.fromkeys(manifest.images.tolist())))


def _opened(source: Path | str | Manifest, run: RunFolder | None) -> Path | Manifest:
    if isinstance(source, Manifest):
        return source
    path = Path(source).expanduser()
    if not os.path.lexists(path):
        raise LabelwiseError(f"{path} does not exist. Name image files, folders of images or a table.")
    return read_listed_images(path, run) if is_table(path) else path


def _files_of(source: Path | Manifest) -> Iterator[ImageFile]:
    if isinstance(source, Manifest):
        return (ImageFile.of(source, row) for row in range(len(source)))
    return map(ImageFile.at, list_images(source) if source.is_dir() else [source])
