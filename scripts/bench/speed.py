"""labelwise's side of each timing, and the rows that set it beside its baseline."""

import statistics
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import plain
import pytorch_lightning as pl
import torch
import yaml
from harness import Row, Setting, against, apart, command, medians, now, python, repeated_images, seconds
from photos import write_photos

from labelwise import BCELoss, TypeIILoss
from labelwise.config import BackboneSettings, OodSettings, TrainerSettings
from labelwise.data.manifest import Manifest
from labelwise.evaluation.ood_scores import score_splits
from labelwise.features.formats import for_inference, on_device
from labelwise.features.passes import forward_pass
from labelwise.heads.plan import Plan
from labelwise.heads.recipes import packaged_recipe
from labelwise.model import backbones
from labelwise.model.classifier import Classifier
from labelwise.model.preprocessing import Preprocessing
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_model
from labelwise.runtime.devices import Runtime
from labelwise.runtime.host import keep_freed_memory
from labelwise.training.data import TrainingData
from labelwise.training.examples import Examples
from labelwise.training.images import AugmentedImages
from labelwise.training.module import Learner
from labelwise.training.trainer import lightning_messages, new_trainer
from labelwise.workflows import train as _preloaded  # noqa: F401 - or the first probe would pay for the imports

_SCORES = yaml.safe_load((Path(__file__).parents[2] / "conf/ood/scores/all.yaml").read_text())
GRADIENT_FREE = OodSettings(name="any", _target_=None, gradients=False, scores=_SCORES)


def _classifier(setting: Setting, labels: tuple[str, ...], link: str) -> Classifier:
    backbone = backbones.create(BackboneSettings(model=setting.backbone, weights=setting.weights), plain.SIZE)
    steps = Preprocessing(plain.SIZE, plain.SIZE, False, backbone.mean, backbone.std)
    return on_device(Classifier(backbone, labels, link, steps), Runtime.choose().device)


class _Stopwatch(pl.Callback):
    def on_train_batch_end(self, trainer: pl.Trainer, learner: Any, *_: Any) -> None:
        if learner.steps_done == max(1, learner.plan.steps_per_epoch // 5):
            self.first_step, self.started = learner.steps_done, now()
        self.steps = learner.steps_done

    def on_train_end(self, *_: Any) -> None:
        self.steps_a_second = (self.steps - self.first_step) / (now() - self.started)


def _training_rate(setting: Setting, images: Manifest) -> float:
    keep_freed_memory()
    recipe, _ = packaged_recipe("paper")
    augment = recipe.augment.changed(crop_area=0.5, flip=0.5, rotation=0, brightness=0, greyscale=0)
    recipe = recipe.changed(size=plain.SIZE, batch_size=setting.batch_size, augment=augment)
    plan, stopwatch, runtime = Plan(recipe, len(images), seed=0), _Stopwatch(), Runtime.choose()
    learner = Learner(_classifier(setting, images.labels, "softplus"), TypeIILoss(), plan)
    runtime = runtime.fine_tuning(learner.backbone)
    examples = Examples(AugmentedImages(images, recipe, 0), torch.from_numpy(images.targets))
    data = TrainingData(plan, runtime, examples, examples)
    with lightning_messages(settings := TrainerSettings(max_epochs=1)):
        trainer = new_trainer(
            settings, runtime, callbacks=[stopwatch], enable_checkpointing=False, limit_val_batches=0
        )
        trainer.fit(learner.train(), data)
    return stopwatch.steps_a_second * setting.batch_size


def training(setting: Setting) -> Iterator[Row]:
    images = repeated_images(setting.table, setting.steps * setting.batch_size)
    baselines = [partial(plain.rate, setting, images, True, limit) for limit in (False, True)]
    ours, loop, limit = medians(setting, partial(_training_rate, setting, images), *baselines)
    yield against("Fine-tuning", ours, loop, "plain")
    yield against("Fine-tuning", ours, limit, "limit")


def _probe_seconds(setting: Setting) -> list[float]:
    data = ["data=table", f"data.train={setting.table}", f"data.val={setting.val or 'null'}"]
    common = [
        "train",
        *data,
        f"backbone={setting.backbone}",
        f"backbone.weights={setting.weights}",
        "recipe=probe",
    ]
    runs = [[f"seed={seed}", f"hydra.run.dir={setting.scratch / f'probe{seed}'}"] for seed in range(4)]
    return [seconds(partial(command, *common, *run)) for run in runs]


def probes(setting: Setting) -> Iterator[Row]:
    first, *further = apart(_probe_seconds, setting)
    again = statistics.median(further)
    yield Row("A further `probe` run", f"{again:.2f} s", f"first: {first:.1f} s", 100 * again / first, "%")


def _after_the_pass(setting: Setting) -> tuple[float, float, float]:
    """Seconds for a pass over the validation images, for all the scores of them, and for their Betas."""
    keep_freed_memory()
    run, runtime = RunFolder(setting.scratch / "probe0"), Runtime.choose()
    classifier, posthoc = load_model(run.path)
    train, val, fast = (
        run.predictions("train"),
        replace(run.predictions("val"), scores={}),
        for_inference(classifier, runtime),
    )

    def scores() -> None:
        score_splits(GRADIENT_FREE, classifier, {"train": train, "val": val}, 0, runtime)
        posthoc.familiarity(val.outputs)

    scores()  # Imports scikit-learn
    works = (
        lambda: forward_pass(fast, val.manifest, runtime),
        scores,
        lambda: posthoc.estimator(val.outputs),
    )
    one_pass, scoring, betas = map(seconds, works)
    return one_pass, scoring, betas


def scores(setting: Setting) -> Iterator[Row]:
    one_pass, scoring, betas = apart(_after_the_pass, setting)
    baseline = f"a pass: {one_pass:.2f} s"
    both = one_pass + scoring
    yield Row("A pass and every gradient-free OOD score", f"{both:.2f} s", baseline, both / one_pass, "×")
    yield Row("The default estimator's Betas", f"{betas:.3f} s", baseline, 100 * betas / one_pass, "%")


def _step_seconds(setting: Setting) -> list[float]:
    keep_freed_memory()
    images = repeated_images(setting.table, setting.batch_size)
    runtime, losses = Runtime.choose(), (TypeIILoss(), BCELoss())
    pixels = torch.rand(setting.batch_size, 3, plain.SIZE, plain.SIZE, device=runtime.device)
    targets = torch.from_numpy(images.targets).to(runtime.device)
    models = [_classifier(setting, images.labels, loss.link).train() for loss in losses]
    optimizers = [torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9) for model in models]

    def step(side: int) -> None:
        optimizers[side].zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=runtime.is_cuda):
            loss = losses[side](models[side].raw(pixels), targets)
        loss.backward()
        optimizers[side].step()

    turns = [[seconds(partial(step, side)) for side in (0, 1)] for _ in range(setting.steps)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]


def losses(setting: Setting) -> Iterator[Row]:
    ours, bce = apart(_step_seconds, setting)
    yield Row("A Type II training step", f"{1e3 * ours:.1f} ms", f"BCE: {1e3 * bce:.1f} ms", ours / bce, "×")


def start_up(setting: Setting) -> Iterator[Row]:
    def took(*arguments: object) -> float:
        return statistics.median(seconds(partial(python, *arguments)) for _ in range(7))

    small, baseline = (
        write_photos(setting.scratch / "small", 40, (300, 224)),
        f"Python alone: {took('-c', ''):.2f} s",
    )
    for work, arguments in (
        ("`labelwise --help`", ["--help"]),
        ("`labelwise check`, 40 images that it has seen before", ["check", small]),
    ):
        time = took("-m", "labelwise", *arguments)
        yield Row(work, f"{time:.2f} s", baseline, time, "s")
