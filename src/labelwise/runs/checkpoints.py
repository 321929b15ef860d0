"""Lightning's checkpoints, of tensors and plain values: written whole, and read without running anything."""

import io
import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from labelwise import atomic
from labelwise.errors import LabelwiseError, require_format

FORMAT_VERSION = 2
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


def from_version_1(old: State, steps_per_epoch: int, rate_factor: Callable[[int], float]) -> State:
    """Version 1 counted steps alone. Lightning's counters, and the schedule's state, follow from them."""
    steps, groups = old["steps_done"], old["optimizer"]["param_groups"]
    epochs, batches = divmod(steps, steps_per_epoch)
    for group in groups:
        group.update(initial_lr=group["peak_lr"], lr=group["peak_lr"] * rate_factor(steps))

    def progress(begun: int, done: int, current: int | None = None) -> State:
        total = {"ready": begun, "started": begun, "processed": done, "completed": done}
        return {"total": total, "current": total if current is None else dict.fromkeys(total, current)}

    stepped = {part: {"ready": steps, "completed": steps} for part in ("total", "current")}
    optimizer = {"step": stepped, "zero_grad": stepped}
    loop = {
        "epoch_progress": progress(epochs + bool(batches), epochs),
        "epoch_loop.batch_progress": progress(steps, steps, batches) | {"is_last_batch": False},
        "epoch_loop.state_dict": {"_batches_that_stepped": steps},
        "epoch_loop.automatic_optimization.optim_progress": {"optimizer": optimizer},
    }
    moved = {f"network.{name}": f"network.scaling.{name}" for name in ("centre", "scale")}  # A probe's
    return {
        "pytorch-lightning_version": "2.6.0",
        "state_dict": {moved.get(name, name): value for name, value in old["weights"].items()},
        "loops": {"fit_loop": loop},
        "optimizer_states": [old["optimizer"]],
        "lr_schedulers": [{"last_epoch": steps, "_step_count": steps + 1, "lr_lambdas": []}],
        "callbacks": {"EpochHistory": {"rows": old["history"]}},
        "learner": {"steps_done": steps, "epoch_loss": old["epoch_loss"], "should_stop": False},
    }
