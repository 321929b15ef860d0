"""Each epoch's figures, whatever the logger, and across resumptions: `history.csv`."""

from typing import Any, cast

import pytorch_lightning as pl

from labelwise import console
from labelwise.runs.folder import History, RunFolder
from labelwise.training.module import Learner

_PRINTED = {"train_loss": "loss", "val_nll": "val NLL", "val_map": "val mAP"}


class EpochHistory(pl.Callback):
    def __init__(self, run: RunFolder) -> None:
        self.run = run
        self.rows: History = []

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        learner = cast(Learner, pl_module)
        row = {"epoch": trainer.current_epoch + 1, "train_loss": learner.mean_epoch_loss()}
        row |= {f"val_{name}": value for name, value in learner.validation.items()}
        self.rows.append(row)
        if trainer.is_global_zero and not learner.recipe.frozen:  # A probe's epochs pass in a blink.
            self.run.write_history(self.rows)
            figures = ", ".join(f"{name} {row[key]:.4f}" for key, name in _PRINTED.items() if key in row)
            console.note(f"Epoch {row['epoch']}/{trainer.max_epochs}: {figures}")

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows = state_dict["rows"]


def best_epoch(history: History) -> dict[str, float] | None:
    validated = [row for row in history if "val_map" in row]
    best = max(validated, key=lambda row: (row["val_image_ap"], row["val_map"]), default=None)
    return best and {key.removeprefix("val_"): value for key, value in best.items() if key != "train_loss"}
