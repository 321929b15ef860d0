"""Callbacks as a user writes them. Tests reach them with --config-dir."""

import json
import signal
import time
from pathlib import Path

import pytorch_lightning as pl
import torch


class Hold(pl.Callback):
    """Waits at a step until the test lets it go on, so that no signal has to race the training."""

    def __init__(self, step, folder):
        self.step, self.folder = step, Path(folder)

    def on_train_batch_start(self, trainer, module, *_):
        if module.steps_done == self.step:
            (self.folder / "held").touch()
            while not (self.folder / "go").exists():
                time.sleep(0.01)


class StopAtEveryStep(pl.Callback):
    def on_train_batch_start(self, *_):
        signal.raise_signal(signal.SIGTERM)


class Record(pl.Callback):
    """Writes what a callback can see, for each epoch."""

    def __init__(self, path):
        self.path, self.epochs, self.norms = Path(path), [], []

    def on_train_batch_end(self, trainer, module, *_):
        gradients = [each.grad for each in module.parameters() if each.grad is not None]
        self.norms.append(float(torch.nn.utils.get_total_norm(gradients)))

    def on_train_epoch_end(self, trainer, module):
        self.epochs.append({name: float(value) for name, value in trainer.callback_metrics.items()})
        if trainer.is_global_zero:
            self.path.write_text(json.dumps({"epochs": self.epochs, "norms": self.norms}))
