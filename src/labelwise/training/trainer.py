"""Lightning's Trainer, set up for one learner."""

import logging
import os
import warnings

import pytorch_lightning as pl
from pytorch_lightning.plugins.environments import LightningEnvironment, TorchElasticEnvironment  # type: ignore[attr-defined]
from pytorch_lightning.strategies import DDPStrategy
from torch import Tensor

from labelwise.runtime.devices import Runtime
from labelwise.training.data import Inputs, TrainingData
from labelwise.training.module import Learner


def run_steps(
    learner: Learner, inputs: Inputs, targets: Tensor, runtime: Runtime, callbacks: list[pl.Callback]
) -> None:
    """Take the steps of the learner's plan that are left, on as many ranks as the plan has."""
    if learner.steps_done >= learner.plan.total_steps:
        return
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    shared = learner.plan.ranks > 1
    local_ranks = int(os.environ["LOCAL_WORLD_SIZE"]) if shared else 1
    with warnings.catch_warnings():
        # Lightning's advice on workers, devices and validation is about choices made here on purpose.
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
        trainer = pl.Trainer(
            accelerator=runtime.device.type,
            devices=[runtime.device.index] if runtime.is_cuda and not shared else local_ranks,
            num_nodes=learner.plan.ranks // local_ranks,
            strategy=DDPStrategy(gradient_as_bucket_view=True) if shared else "auto",
            # The ranks exist already. Left to guess, Lightning would start them again or ask Slurm.
            plugins=[TorchElasticEnvironment() if shared else LightningEnvironment()],
            precision=runtime.precision,  # type: ignore[arg-type]
            benchmark=runtime.is_cuda,
            max_epochs=1,  # The data is one stream of every step; `Epochs` marks where epochs end.
            callbacks=callbacks,
            use_distributed_sampler=False,
            logger=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
        )
        trainer.fit(learner, TrainingData(inputs, targets, learner.plan, learner.steps_done, runtime))
