"""What happens between steps: progress, the check for divergence, and validation after each epoch."""

import math
from collections.abc import Callable, Generator
from typing import Any, cast

import pytorch_lightning as pl
import torch

from labelwise import console
from labelwise.errors import DivergedError
from labelwise.runtime import ranks
from labelwise.training.module import Learner

History = list[dict[str, float]]

# Reading the loss makes a GPU wait, so it is not read at every step.
_STEPS_BETWEEN_CHECKS = 50


class Epochs(pl.Callback):
    def __init__(self, validate: Callable[[], dict[str, float]], report: Callable[[History], None]) -> None:
        self.validate, self.report = validate, report

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        learner = cast(Learner, pl_module)
        steps = range(learner.steps_done, learner.plan.total_steps)
        self.bar = cast(Generator[int, None, None], console.progress(steps, "Training", len(steps)))
        next(self.bar)

    def on_train_batch_end(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, *_: Any, **__: Any
    ) -> None:
        learner = cast(Learner, pl_module)
        next(self.bar, None)
        epoch, step = divmod(learner.steps_done, learner.plan.steps_per_epoch)
        if step % _STEPS_BETWEEN_CHECKS:
            return
        losses = (
            ranks.gather(float(learner.epoch_loss)) if trainer.world_size > 1 else [float(learner.epoch_loss)]
        )
        if not math.isfinite(sum(losses)):
            raise DivergedError(
                f"The loss stopped being finite in epoch {epoch + bool(step)}, so the run diverged. "
                "Lower recipe.head_lr and recipe.backbone_lr, or use recipe.optimizer=adamw."
            )
        if step == 0:
            mean_loss = sum(losses) / len(losses) / learner.plan.steps_per_epoch
            learner.epoch_loss = torch.zeros(())
            learner.history.append(
                {"epoch": epoch, "train_loss": mean_loss, **self._validate(trainer, learner)}
            )
            self.report(learner.history)

    def _validate(self, trainer: pl.Trainer, learner: Learner) -> dict[str, float]:
        if trainer.world_size > 1:
            # Each rank's batch norm has seen other images; the first rank's is the one that is saved.
            for buffer in learner.buffers():
                torch.distributed.broadcast(buffer, 0)
        learner.eval()
        with torch.no_grad():
            return self.validate()

    def on_exception(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, exception: BaseException
    ) -> None:
        if hasattr(self, "bar"):
            self.bar.close()
