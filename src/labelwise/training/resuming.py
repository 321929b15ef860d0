"""When Lightning's checkpoint is saved, so that a stopped run ends with the weights of an unstopped one.

`ModelCheckpoint` also saves where Lightning cannot resume exactly: before an epoch's validation, and amid
accumulated gradients. And Lightning itself stops inside a step on Ctrl-C, and does not know SIGUSR2.
"""

import math
import signal
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.plugins.io import TorchCheckpointIO

from labelwise import atomic, console
from labelwise.heads.plan import Plan, rate_factor
from labelwise.runs.checkpoints import State, read_checkpoint, write_checkpoint
from labelwise.runs.migrations import checkpoints as migration
from labelwise.runtime import ranks, signals

# An epoch's end is saved only if that keeps saving under this share of the time.
_SAVING_SHARE = 0.02


class CheckpointFiles(TorchCheckpointIO):
    def __init__(self, plan: Plan, epochs: int, keepers: list[pl.callbacks.ModelCheckpoint]) -> None:
        super().__init__()
        self.plan, self.steps, self.keepers = plan, epochs * plan.steps_per_epoch, keepers

    def save_checkpoint(self, checkpoint: State, path: Any, storage_options: Any = None) -> None:
        write_checkpoint(Path(path), checkpoint)

    def read(self, path: Path) -> State:
        state, per_epoch = read_checkpoint(path), self.plan.steps_per_epoch
        with atomic.named_damage(path, KeyError, TypeError):
            return migration.current(
                state, per_epoch, partial(rate_factor, self.plan.recipe, per_epoch, self.steps)
            )

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> State:
        state, per_epoch = self.read(Path(path)), self.plan.steps_per_epoch
        with atomic.named_damage(path, KeyError, TypeError):
            if state["learner"]["steps_done"] % per_epoch == 0:
                _complete_epoch(state["loops"]["fit_loop"])
            for keeper in self.keepers:
                _move_kept_files(state["callbacks"][keeper.state_key], Path(str(keeper.dirpath)))
        console.note(f"Resuming at step {state['learner']['steps_done']} of {self.steps}.")
        return state


def _complete_epoch(loop: State) -> None:
    """Under max_steps, Lightning would end a saved epoch a second time, and count it twice."""
    for counts in loop["epoch_progress"].values():
        counts["completed"] = counts["processed"]
    batches = loop["epoch_loop.batch_progress"]
    batches.update(current=dict.fromkeys(batches["current"], 0), is_last_batch=False)


def _move_kept_files(kept: State, folder: Path) -> None:
    """`ModelCheckpoint` forgets its best when the run has moved, and deletes whatever path it has stored."""

    def here(path: str) -> str:
        return path and str(folder / Path(path).name)

    for key in ("best_model_path", "kth_best_model_path", "last_model_path"):
        kept[key] = here(kept[key])
    kept["best_k_models"] = {here(path): score for path, score in kept["best_k_models"].items()}
    kept["dirpath"] = str(folder)


class Resumable(pl.callbacks.Checkpoint):
    """Saves now and then, at the end, and before it lets a signal stop the run."""

    def __init__(self, path: Path, every_seconds: float) -> None:
        self.path, self.every_seconds = path, every_seconds
        self.saved_at, self.saving_took, self.received = time.monotonic(), 0.02, 0
        # Asked now, before Lightning puts its own handler in place.
        self.handlers: dict[int, Any] = {signal.SIGTERM: signal.getsignal(signal.SIGTERM)}
        self.handlers |= dict.fromkeys(signals.stop_signals(), self._receive)
        self.installed = ExitStack()

    def _receive(self, number: int, frame: object) -> None:
        self.received = number

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.installed.enter_context(signals.handling(self.handlers))

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: Any, outputs: Any, batch: Any, index: int
    ) -> None:
        if not trainer.is_last_batch and (index + 1) % trainer.accumulate_grad_batches == 0:
            self._save_after(self.every_seconds, trainer)

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._save_after(min(self.every_seconds, self.saving_took / _SAVING_SHARE), trainer)

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._save_after(0, trainer)
        self._save_after(math.inf, trainer)  # A signal may have come during that save.
        self.installed.close()

    def on_exception(self, *_: Any, **__: Any) -> None:
        self.installed.close()

    def _save_after(self, seconds: float, trainer: pl.Trainer) -> None:
        started = time.monotonic()
        stop, is_due = max(ranks.gather((self.received, started - self.saved_at >= seconds)))
        if stop or is_due:
            trainer.save_checkpoint(self.path, weights_only=False)
            self.saved_at = time.monotonic()
            self.saving_took = self.saved_at - started
        if stop:
            step = trainer.lightning_module.steps_done
            console.note(f"Stopped and saved at step {step}. The same command resumes.")
            ranks.wait_for_all()
            raise signals.Stopped(stop)
