"""A file or folder that is being read, with the options that apply to it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from labelwise.data.layout import read_bytes
from labelwise.data.table.encoding import decode
from labelwise.data.table.messages import Remarks
from labelwise.data.table.options import Options
from labelwise.data.table.text import label_name
from labelwise.errors import LabelwiseError

MAX_BYTES = 2 * 1024**3


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    options: Options
    find_images: bool = True
    known: tuple[str, ...] | None = None  # The training file's labels, if this one is read like it
    remarks: Remarks = field(default_factory=Remarks)

    @property
    def root(self) -> Path:
        """Where the images are looked for. A folder called `annotations` has them beside it."""
        folder = self.path.absolute() if self.path.is_dir() else self.path.absolute().parent
        own = folder.parent if folder.name.lower() == "annotations" else folder
        return (self.options.root or own).absolute()

    @cached_property
    def class_names(self) -> dict[str, str]:
        """Each class number's name, if `data.labels` is a file of names."""
        files = [Path(name).expanduser() for name in self.options.labels]
        return self.names_in(files[0]) if len(files) == 1 and files[0].suffix and files[0].is_file() else {}

    @property
    def wanted(self) -> tuple[str, ...]:
        """The keys or labels that `data.labels` names."""
        return () if self.class_names else self.options.labels

    def names_in(self, file: Path) -> dict[str, str]:
        """Names one a line, by their number from 0."""
        names = filter(None, map(label_name, self.text(file).splitlines()))
        return {str(number): name for number, name in enumerate(names)}

    def text(self, file: Path) -> str:
        return self.decoded(file, limited_bytes(file))

    def decoded(self, file: Path, content: bytes) -> str:
        return decode(file, content, self.options.encoding, self.remarks)

    def refusal(self, place: str, problem: str) -> LabelwiseError:
        return LabelwiseError(f"{self.path}, {place}: {problem}")


def limited_bytes(file: Path) -> bytes:
    if file.is_file() and (size := file.stat().st_size) > MAX_BYTES:
        raise LabelwiseError(
            f"{file} holds {size / 1024**3:.1f} GiB, and the limit is {MAX_BYTES // 1024**3} GiB. "
            "Export it without outlines and masks, or in parts."
        )
    return read_bytes(file)
