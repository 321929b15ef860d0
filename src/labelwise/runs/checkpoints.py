"""Lightning's checkpoints, of tensors and plain values: written whole, and read without running anything."""

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from labelwise import atomic
from labelwise.errors import LabelwiseError, require_format

FORMAT_VERSION = 3
_NOT_DATA = "it holds more than tensors and plain values"

State = dict[str, Any]


def write_checkpoint(path: Path, state: State) -> None:
    buffer = io.BytesIO()  # Through memory, since torch reports a full disk as "unexpected pos"
    torch.save(state | {"format_version": FORMAT_VERSION}, buffer)
    atomic.write_bytes(path, buffer.getbuffer())


def read_checkpoint(path: Path) -> State:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:  # torch.load skips the checksums
                raise zipfile.BadZipFile("a checksum does not match")
        state: State = torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, zipfile.BadZipFile, pickle.UnpicklingError) as error:
        cause = _NOT_DATA if isinstance(error, pickle.UnpicklingError) else error
        raise LabelwiseError(f"{path} is damaged ({cause}). Delete it to train from the start.") from error
    require_format(path, state.get("format_version"), FORMAT_VERSION)
    return state
