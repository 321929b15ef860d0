"""The LightningModule: one step of one recipe, for a whole network or for a probe."""

from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from labelwise.model.classifier import Classifier
from labelwise.model.probe import Probe
from labelwise.training.data import Batch
from labelwise.training.plan import Plan, derived_seed
from labelwise.uncertainty.losses import Loss


class Learner(pl.LightningModule):
    epoch_loss: Tensor

    def __init__(self, network: Classifier | Probe, loss: Loss, plan: Plan) -> None:
        super().__init__()
        self.network, self.loss, self.plan, self.recipe = network, loss, plan, plan.recipe
        self.steps_done = 0
        self.history: list[dict[str, float]] = []
        self.optimizer_state: dict[str, Any] | None = None  # From a checkpoint
        # A plain attribute, since DDP would overwrite a buffer with the first rank's.
        self.epoch_loss = torch.zeros(())

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        step = self.steps_done
        if batch_idx == 0 or step % self.plan.steps_per_epoch == 0:
            self._enter_training_mode(epoch=step // self.plan.steps_per_epoch)
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = group["peak_lr"] * self.plan.rate_factor(step)
        torch.default_generator.manual_seed(derived_seed(self.plan.seed, step, self.global_rank, 1))

    def _enter_training_mode(self, epoch: int) -> None:
        self.train()
        frozen_after = self.recipe.freeze_batch_norm_after
        if frozen_after is not None and epoch >= frozen_after:
            for module in self.modules():
                if isinstance(module, _BatchNorm):
                    module.eval()

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        # DDP averages over the ranks, so this makes the global batch's sum, however it was shared out.
        total: Tensor = (
            self.loss(self.network.raw(batch.inputs), batch.targets, "sum") * self.trainer.world_size
        )
        terms = self.loss.terms(batch.global_targets).clamp(min=1)
        self.epoch_loss = self.epoch_loss + total.detach() / terms
        if self.recipe.ridge:
            share = len(batch.global_targets) / self.plan.images
            total = total + share * self.recipe.ridge / 2 * self.network.head.linear.weight.square().sum()
        self.steps_done += 1
        return total if self.recipe.reduction == "sum" else total / terms

    def configure_optimizers(self) -> torch.optim.Optimizer:
        recipe, groups = self.recipe, self._parameter_groups()
        fused = self.device.type != "mps"
        optimizer: torch.optim.Optimizer
        if recipe.optimizer == "sgd":
            optimizer = torch.optim.SGD(groups, momentum=recipe.momentum, fused=self.device.type == "cuda")
        else:
            optimizer = torch.optim.AdamW(groups, betas=(recipe.momentum, 0.999), fused=fused)
        if self.optimizer_state is not None:
            optimizer.load_state_dict(self.optimizer_state)
        return optimizer

    def _parameter_groups(self) -> list[dict[str, Any]]:
        recipe = self.recipe
        groups: dict[tuple[float, float], list[nn.Parameter]] = {}
        for name, parameter in self.named_parameters():
            rate = recipe.backbone_lr if name.startswith("network.backbone.") else recipe.head_lr
            if name == "network.head.linear.bias" and recipe.head_bias_lr is not None:
                rate = recipe.head_bias_lr
            groups.setdefault((rate, recipe.weight_decay if parameter.ndim > 1 else 0.0), []).append(
                parameter
            )
        return [
            {"params": parameters, "lr": rate, "peak_lr": rate, "weight_decay": decay}
            for (rate, decay), parameters in groups.items()
        ]
