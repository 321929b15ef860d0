"""Training one classifier, from the run's checkpoint if it has one."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from pytorch_lightning.callbacks import ModelCheckpoint, ProgressBar, RichProgressBar
from pytorch_lightning.loggers import Logger
from torch import Tensor

from labelwise import console, plugins
from labelwise.config import BackboneSettings, HeadSettings, Recipe, Settings
from labelwise.data.copies import group_numbers
from labelwise.data.images import Decoding
from labelwise.data.manifest import Manifest
from labelwise.data.sources import Sources
from labelwise.errors import LabelwiseError, require_choice
from labelwise.features.formats import number_format, on_device
from labelwise.features.outputs import head_pass, predict_splits
from labelwise.features.store import FeatureStore
from labelwise.heads.cross_fitted import with_cross_fit
from labelwise.heads.fitting import fit_head
from labelwise.heads.plan import Plan
from labelwise.heads.posthoc import name_untaught
from labelwise.heads.spec import HeadSpec
from labelwise.heads.tuning import tuned
from labelwise.model import backbones
from labelwise.model.assessment import Assessment
from labelwise.model.classifier import Classifier
from labelwise.model.features import FeatureTable
from labelwise.model.heads import new_head
from labelwise.model.named_head import NamedHead, NamePrior
from labelwise.model.preprocessing import Preprocessing
from labelwise.model.probe import Probe
from labelwise.model.words import Words
from labelwise.runs.folder import History, RunFolder
from labelwise.runs.names import StoredNames
from labelwise.runs.naming import training_settings
from labelwise.runtime import ranks
from labelwise.runtime.devices import Runtime
from labelwise.training.data import TrainingData
from labelwise.training.examples import Examples
from labelwise.training.history import EpochHistory
from labelwise.training.images import AugmentedImages, CentreCrops
from labelwise.training.input_size import with_size_for
from labelwise.training.module import LOGGED, Learner, Network
from labelwise.training.resuming import CheckpointFiles, Resumable
from labelwise.training.trainer import lightning_messages, new_callbacks, new_trainer
from labelwise.uncertainty.heads import Head
from labelwise.uncertainty.losses import Loss
from labelwise.uncertainty.spatial import SpatialHead
from labelwise.uncertainty.untaught import Untaught

_KNOWN_TO_FIT_HEAD = ("trainer.max_epochs", "trainer.precision")


def check_training(settings: Settings) -> None:
    """Build what the settings name, so that a mistake is refused before a folder is touched."""
    if settings.recipe.tuning and not settings.recipe.frozen:
        raise LabelwiseError("recipe.tuning needs recipe.frozen=true. To tune fine-tuning, sweep it.")
    _check_names(settings)
    new_head(settings.head, 1, 1, plugins.build("loss", settings.loss, Loss).link, 1)
    if (callbacks := new_callbacks(settings.callbacks)) or settings.trainer.arguments:
        with lightning_messages(settings.trainer, settings.callbacks):
            runtime = Runtime.of(settings.trainer)
            new_trainer(settings.trainer, runtime, callbacks=callbacks, enable_progress_bar=True)
    # A callback of the user's may log figures of its own.
    if all(type(each).__module__.startswith("pytorch_lightning.") for each in callbacks):
        for monitor in filter(None, (getattr(each, "monitor", None) for each in callbacks)):
            require_choice("monitor", monitor, LOGGED)


def _check_names(settings: Settings) -> None:
    recipe = settings.recipe
    if not settings.learns_from_names and (settings.data.describe or recipe.names):
        raise LabelwiseError(
            f"{'data.describe' if settings.data.describe else 'recipe.names=true'} would have no effect, "
            "since this job does not use the labels' names. That takes backbone=siglip2 with its published "
            "weights, frozen, head=spatial and a loss on the logit, as in experiment=tagger."
        )
    if settings.learns_from_names and 0 in (recipe.ridge, *(recipe.tuning or {}).get("ridge", ())):
        raise LabelwiseError(
            "A ridge of 0 is no prior at all, and the names are one. Give recipe.ridge=auto, or "
            "recipe.names=false."
        )


class Training:
    """Whatever can be refused is refused on construction. `fit` then trains `classifier` in place."""

    def __init__(self, settings: Settings, sources: Sources, runtime: Runtime) -> None:
        splits, decoding = sources.splits, sources.decoding
        self.settings, self.splits, self.runtime = settings, splits, runtime
        recipe = with_size_for(settings.recipe, settings.backbone, splits.train, decoding)
        images, arguments = len(splits.train), settings.trainer.arguments
        self.plan = Plan(recipe, images, settings.seed, ranks.count(), settings.data.fraction)
        if min(images, recipe.batch_size) < (least := ranks.count() * (2 if recipe.hidden else 1)):
            raise LabelwiseError(
                f"A batch needs at least {least} images here, but recipe.batch_size={recipe.batch_size} "
                f"and there are {images} training images. The batch is shared between the devices."
            )
        interval, steps = arguments.get("val_check_interval"), self.plan.steps_per_epoch
        if isinstance(interval, int) and interval > steps and arguments.get("check_val_every_n_epoch", 1):
            raise LabelwiseError(f"trainer.val_check_interval={interval} exceeds an epoch's {steps} steps.")
        self.spec = HeadSpec.of(settings.changed(recipe=recipe))  # Of the head alone
        if settings.learns_from_names:
            self.spec = self.spec.with_names(NamePrior(Words.of(settings.backbone).directions(sources.words)))
        self.loss = self.spec.loss
        _tell_of_loss(settings)
        torch.manual_seed(settings.seed)
        self.classifier = new_classifier(
            settings.backbone, settings.head, recipe, splits.train.labels, self.loss.link, decoding
        )
        if not recipe.frozen:
            self.runtime = runtime.fine_tuning(self.classifier.backbone)
        self._tables: dict[str, FeatureTable] = {}  # A frozen backbone's, once they are read

    @property
    def precision(self) -> str:
        """The backbone's number format while the run trains."""
        if not self.settings.recipe.frozen:
            return self.runtime.precision
        _, bits, name = number_format(self.classifier.source, self.runtime)
        return f"{name}, {bits}-bit patches" if self.classifier.patch_shape else name

    def fit(self, run: RunFolder, logger: Logger) -> History:
        recipe, classifier, splits = self.plan.recipe, self.classifier, self.splits
        targets, val_targets = (torch.from_numpy(split.targets) for split in (splits.train, splits.val))
        name_untaught(classifier.labels, Untaught.among(targets, has_names=bool(self.spec.names)))
        if recipe.frozen:
            self._tables = tables = FeatureStore.tables(classifier, splits.named(), self.runtime)
            self._choose_recipe(tables["train"], targets, run)
            probe = self.spec.probe(classifier.head, tables["train"])
            train = Examples.of_features(tables["train"], targets)
            val = Examples.of_features(tables["val"], val_targets)
            data = TrainingData(self.plan, replace(self.runtime, precision="32-true"), train, val)
            history = self._fit(probe, data, run, logger)
            classifier.adopt(probe)
            if isinstance(probe.head, NamedHead) and ranks.rank() == 0:
                StoredNames(probe.head.prior, probe.head.trust.detach().cpu()).write(run)
            return history
        # An untrained backbone's features hardly vary, so a probe of them would have enormous weights.
        from_probe = recipe.head_start == "probe" and self.settings.backbone.weights != "random"
        if from_probe and not run.checkpoint_path.exists():
            table = FeatureStore(classifier, splits.train, self.runtime).filled()
            classifier.adopt(fit_head(self.spec, table, targets, self.plan.seed))
        augmented = AugmentedImages(splits.train, recipe, self.plan.seed, classifier.preprocessing.decoding)
        train = Examples(augmented, targets)
        val = Examples(CentreCrops(splits.val, classifier.preprocessing), val_targets)
        data = TrainingData(self.plan, self.runtime, train, val)
        return self._fit(on_device(classifier, self.runtime.device), data, run, logger)

    def predictions(self, ood: dict[str, Manifest]) -> dict[str, Assessment]:
        """For each split and then for these further images, after `fit`."""
        classifier, images, tables = self.classifier, self.splits.named() | ood, self._tables
        self._tables = {}  # Evaluation frees the training features when it is done with them.
        rest = {split: each for split, each in images.items() if split not in tables}
        at_hand = {split: head_pass(classifier, images[split], table) for split, table in tables.items()}
        # The ranks share this pass, so it comes before the work that only the first one does.
        at_hand |= predict_splits(classifier, rest, self.runtime, frozen=self.settings.recipe.frozen)
        if tables and len(self.splits.val) and ranks.rank() == 0:
            at_hand["train"] = self._cross_fitted(at_hand["train"], tables["train"])
        return at_hand

    def _cross_fitted(self, train: Assessment, table: FeatureTable) -> Assessment:
        if not (folds := self.settings.promise_folds):
            return train
        # Lightning may then make another head than `fit_head` does, as by stopping early.
        keys = (key for key in training_settings(self.settings.plain()) if key not in _KNOWN_TO_FIT_HEAD)
        if others := [key for key in keys if key.startswith(("trainer.", "callbacks."))]:
            console.note(
                f"With {others[0].removesuffix('._target_')}, promises rest on the validation images alone."
            )
            return train
        train = train.with_columns(group_numbers=group_numbers(self.splits.train))
        return with_cross_fit(train, table, self.spec, self.settings.familiarity_basis, folds, self.plan.seed)

    def _choose_recipe(self, table: FeatureTable, targets: Tensor, run: RunFolder) -> None:
        """Settle what `recipe.tuning` and `recipe.ridge=auto` leave open, and tell all that was chosen."""
        given = self.settings.recipe
        units = torch.from_numpy(group_numbers(self.splits.train))
        self.spec = tuned(self.spec, table, targets, units, self.plan.seed).with_prior_for(table, targets)
        self.plan = replace(self.plan, recipe=self.spec.recipe)
        keys = [*(given.tuning or ()), *(key for key in ("ridge", "size") if getattr(given, key) == "auto")]
        if (chosen := {key: getattr(self.plan.recipe, key) for key in keys}) and ranks.rank() == 0:
            typed = " ".join(f"recipe.{key}={value:g}" for key, value in chosen.items())
            console.note(f"Chose {typed}, on the training images alone.")
            run.update_record(chosen=chosen)
        if names := self.spec.names:
            console.note(
                f"Beginning from the labels' names, with a trust of {names.trust.mean:.2f} out of 1."
            )

    def _fit(self, network: Network, data: TrainingData, run: RunFolder, logger: Logger) -> History:
        if self.plan.recipe.head_start == "prior":
            network.head.start_at_prior(data.train.targets)
        settings, learner = self.settings.trainer, Learner(network, self.loss, self.plan)
        history, callbacks = EpochHistory(run), new_callbacks(self.settings.callbacks)
        keepers = [callback for callback in callbacks if isinstance(callback, ModelCheckpoint)]
        for keeper in keepers:
            keeper.dirpath = keeper.dirpath or str(run.checkpoints_folder)
        files = CheckpointFiles(self.plan, settings.max_epochs, keepers)
        has_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
        if not has_bar and (has_bar := settings.arguments.get("enable_progress_bar", sys.stderr.isatty())):
            callbacks.append(RichProgressBar(console_kwargs={"stderr": True}))
        with lightning_messages(settings, self.settings.callbacks):
            trainer = new_trainer(
                settings,
                data.runtime,
                self.plan.ranks,
                own_plugins=[files],
                has_unused_parameters=self.plan.ranks > 1 and _has_unused_parameters(network),
                callbacks=[history, *callbacks, Resumable(run.checkpoint_path, settings.checkpoint_seconds)],
                logger=logger,
                default_root_dir=run.path,
                enable_progress_bar=has_bar,
                log_every_n_steps=min(50, self.plan.steps_per_epoch),
            )
            resumed = run.checkpoint_path if run.checkpoint_path.exists() else None
            trainer.fit(learner.train(), data, ckpt_path=resumed)
        if trainer.should_stop:
            console.note(f"Stopped early, after epoch {len(history.rows)} of {settings.max_epochs}.")
        if best := next((each for each in keepers if each.monitor and each.best_model_path), None):
            state = files.read(Path(best.best_model_path))
            learner.load_state_dict(state["state_dict"])
            console.note(f"Keeping epoch {state['epoch'] + 1}, which had the best {best.monitor}.")
        learner.cpu().eval()
        return history.rows


def _tell_of_loss(settings: Settings) -> None:
    """A sweep over losses would otherwise seem to compare what it does not."""
    loss = settings.loss
    if settings.learns_from_names and loss.arguments.get("link") not in ("softplus", "logit"):
        console.note(
            f"The names' head has one logit a label, so loss={loss.name} is plain cross-entropy here."
        )
    elif not loss.needs_only_a_logit and settings.changed(loss=loss.changed(link="logit")).learns_from_names:
        console.note(f"loss={loss.name} needs more than a logit, so the labels' names are not used.")


def new_classifier(
    backbone: BackboneSettings,
    head: HeadSettings,
    recipe: Recipe,
    labels: Sequence[str],
    link: str,
    decoding: Decoding,
) -> Classifier:
    size = int(recipe.size)
    source = (backbones.create_frozen if recipe.frozen else backbones.create)(backbone, size)
    mean, std = recipe.mean or source.mean, recipe.std or source.std
    preprocessing = Preprocessing(size, recipe.resize or size, recipe.five_crop, mean, std, decoding)
    return Classifier(source, labels, link, preprocessing, recipe.hidden, head)


def _has_unused_parameters(network: Network) -> bool:
    """Such as DINOv2's mask token. Unless it is told, DDP waits for their gradients for ever."""
    if isinstance(network, Probe):
        return type(network.head) not in (Head, SpatialHead, NamedHead)  # A user's head may have some
    size = network.preprocessing.size
    parameters = [each for each in network.parameters() if each.requires_grad]
    raw = network.eval().raw(torch.zeros(1, 3, size, size))
    return any(gradient is None for gradient in torch.autograd.grad(raw.sum(), parameters, allow_unused=True))
