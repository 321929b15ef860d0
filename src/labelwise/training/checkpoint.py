"""The checkpoint to resume from: tensors and plain values, written whole or not at all."""

import io
import pickle
import time
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, cast

import pytorch_lightning as pl
import torch

from labelwise import atomic, console
from labelwise.errors import LabelwiseError, require_format
from labelwise.runtime import ranks
from labelwise.training import signals
from labelwise.training.module import Learner

FORMAT_VERSION = 1

# An epoch's end is saved only if that keeps saving under this share of the time.
_SAVING_SHARE = 0.02


def restore(learner: Learner, path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:  # torch.load skips the checksums
                raise zipfile.BadZipFile("a checksum does not match")
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, zipfile.BadZipFile, pickle.UnpicklingError) as error:
        raise LabelwiseError(f"{path} is damaged ({error}). Delete it to train from the start.") from error
    require_format(path, state.get("format_version"), FORMAT_VERSION)
    learner.load_state_dict(state["weights"])
    learner.steps_done, learner.history = state["steps_done"], state["history"]
    learner.optimizer_state, learner.epoch_loss = state["optimizer"], state["epoch_loss"]


class Checkpoints(pl.Callback):
    """Saves now and then, at the end, and before it lets a signal stop the run."""

    def __init__(self, path: Path, every_seconds: float) -> None:
        self.path, self.every_seconds = path, every_seconds
        self.saved_at, self.saving_took = time.monotonic(), 0.02
        self.received = 0
        self.signals = signals.stop_signals()  # Asked now, before Lightning adds a handler of its own
        self.handlers = ExitStack()

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.handlers.enter_context(signals.handling(self.signals, self._receive))

    def _receive(self, number: int) -> None:
        self.received = number

    def on_train_batch_end(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, *_: Any, **__: Any
    ) -> None:
        learner = cast(Learner, pl_module)
        stop = max(ranks.gather(self.received))
        if trainer.is_global_zero and (stop or self._is_due(learner)):
            self._save(learner, trainer)
        if stop:
            console.note(f"Stopped and saved at step {learner.steps_done}. The same command resumes.")
            ranks.wait_for_all()
            raise signals.Stopped(stop)

    def _is_due(self, learner: Learner) -> bool:
        waited = time.monotonic() - self.saved_at
        ends_epoch = learner.steps_done % learner.plan.steps_per_epoch == 0
        return (
            learner.steps_done == learner.plan.total_steps
            or waited >= self.every_seconds
            or (ends_epoch and waited * _SAVING_SHARE >= self.saving_took)
        )

    def _save(self, learner: Learner, trainer: pl.Trainer) -> None:
        started = time.monotonic()
        state = {
            "format_version": FORMAT_VERSION,
            "steps_done": learner.steps_done,
            "history": learner.history,
            "epoch_loss": learner.epoch_loss,
            "weights": learner.state_dict(),
            "optimizer": trainer.optimizers[0].state_dict(),
        }
        # Through memory, since torch reports a full disk as "unexpected pos".
        buffer = io.BytesIO()
        torch.save(state, buffer)
        atomic.write_bytes(self.path, buffer.getbuffer())
        self.saved_at = time.monotonic()
        self.saving_took = self.saved_at - started

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.handlers.close()
        if stop := max(ranks.gather(self.received)):  # It came during the last save.
            raise signals.Stopped(stop)

    def on_exception(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, exception: BaseException
    ) -> None:
        self.handlers.close()
