"""A file or folder that is being read, with the options that apply to it."""

from dataclasses import dataclass, field
from pathlib import Path

from labelwise.data.layout import read_bytes
from labelwise.data.table.encoding import decode
from labelwise.data.table.messages import Remarks
from labelwise.data.table.options import Options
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
