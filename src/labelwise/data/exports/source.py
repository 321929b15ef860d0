"""A file or folder that is being read, with the options that apply to it."""

from dataclasses import dataclass, field
from pathlib import Path

from labelwise.data.table.encoding import decode
from labelwise.data.table.messages import Remarks
from labelwise.data.table.options import Options
from labelwise.data.table.unpacking import content_of
from labelwise.errors import LabelwiseError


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
        return self.decoded(file, content_of(file))

    def decoded(self, file: Path, content: bytes) -> str:
        return decode(file, content, self.options.encoding, self.remarks)

    def refusal(self, place: str, problem: str) -> LabelwiseError:
        return LabelwiseError(f"{self.path}, {place}: {problem}")
