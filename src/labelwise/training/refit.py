"""A probe's head trained on its own: to start fine-tuning from, or to see what other data would give."""

import torch
from hydra.utils import instantiate
from torch import Tensor

from labelwise.errors import LabelwiseError
from labelwise.model.probe import Probe
from labelwise.runs.folder import Config
from labelwise.runtime.devices import Runtime
from labelwise.training.module import Learner
from labelwise.training.plan import Plan
from labelwise.training.recipe import packaged_config, recipe_of
from labelwise.training.trainer import run_steps
from labelwise.uncertainty.heads import Head
from labelwise.uncertainty.losses import Loss


def loss_of(config: Config) -> Loss:
    settings = {key: value for key, value in config["loss"].items() if key != "name"}
    loss = instantiate(settings)
    if not isinstance(loss, Loss):
        raise LabelwiseError(
            f"loss._target_={settings.get('_target_')} must be a subclass of labelwise.Loss."
        )
    return loss


def refit_head(config: Config, inputs: Tensor, targets: Tensor, seed: int) -> Head:
    """Train with the run's loss, and with its recipe if that is a probe's, or else with `recipe=probe`."""
    recipe = recipe_of(config if config["recipe"]["frozen"] else packaged_config("probe") or {})
    loss = loss_of(config)
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        probe = Probe(inputs, targets.shape[1], loss.link)
        if recipe.head_start != "random":
            probe.head.start_at_prior(targets)
        learner = Learner(probe, loss, Plan(recipe, len(inputs), len(inputs), seed))
        run_steps(learner, lambda _, rows: inputs[rows], targets, Runtime.choose("cpu"), [])
    return probe.folded().requires_grad_(False)
