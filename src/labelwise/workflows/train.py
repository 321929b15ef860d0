"""`labelwise train`, for one job: read, train or resume, predict, measure, and leave a run folder."""

from contextlib import nullcontext
from functools import partial
from typing import Any

from labelwise import console, plugins
from labelwise.config import FALSE_ALARM_RATE, Settings, TrainerSettings
from labelwise.data.sources import Sources
from labelwise.errors import DivergedError
from labelwise.evaluation.results import check_evaluation, results_of
from labelwise.heads.recipes import changes_from_file
from labelwise.runs import ownership, updates
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import save_model
from labelwise.runs.naming import EVALUATION_KEYS
from labelwise.runs.predictions import OOD
from labelwise.runtime import ranks
from labelwise.runtime.devices import Runtime
from labelwise.training.fit import Training, check_training
from labelwise.training.history import best_epoch
from labelwise.training.launch import is_first_node, run_on_devices
from labelwise.training.loggers import logging_to, tolerating_wandb
from labelwise.workflows.evaluate import evaluate


def train(settings: Settings, run: RunFolder, overrides: list[str]) -> None:
    """Bring `run` to its end, from wherever it stands. Raises `DivergedError` if it diverges."""
    check_training(settings)
    check_evaluation(settings)
    study: Any = settings.study and plugins.build("study", settings.study, partial)
    sources, status = ownership.sources_and_status(run, settings)
    # A finished run keeps its OOD sets and its rate, unless the job asks for others.
    is_unsaid = {
        "ood": settings.ood.name == "none",
        "false_alarm_rate": settings.false_alarm_rate == FALSE_ALARM_RATE,
    }
    typed = {override.partition("=")[0] for override in overrides} - {"ood"}
    compared = [key for key in EVALUATION_KEYS if key in typed or not is_unsaid.get(key)]
    if status == "diverged":
        raise DivergedError(f"{run.record()['message']} That was an earlier start; overwrite=true retries.")
    if status != "finished":
        for note in sources.splits.notes:
            console.note(note)
        trainer = _as_begun(settings, run) if status == "running" else settings.trainer
        run_on_devices(partial(_train_on_rank, settings, trainer, run, sources, overrides), settings)
    elif any(getattr(settings, key) != getattr(run.settings(), key) for key in compared):
        console.note(f"{run} is trained already; evaluating it again.")
        evaluate(settings, run, typed=compared)
    else:
        console.note(f"{run} is finished already. Add overwrite=true to train it again.")
    if settings.study and is_first_node() and not run.has_studied(settings.study):
        study(run)
        run.update_record(study=settings.study.plain())


def _as_begun(settings: Settings, run: RunFolder) -> TrainerSettings:
    """Fine-tuning that a CPU began in float32 goes on in it, and so ends as if it had not stopped."""
    was_float32 = str(run.record().get("device")).endswith("cpu, 32-true") and not settings.recipe.frozen
    return settings.trainer.changed(precision="32-true") if was_float32 else settings.trainer


def _train_on_rank(
    settings: Settings, trainer: TrainerSettings, run: RunFolder, sources: Sources, overrides: list[str]
) -> None:
    runtime, writes = Runtime.of(trainer), ranks.rank() == 0
    training = Training(settings, sources, runtime)
    with updates.locked(run.path) if writes else nullcontext():
        if writes:
            changes = changes_from_file(settings.recipe, settings.trainer.max_epochs)
            device = f"{ranks.count()} × {runtime.device.type}, {training.precision}"
            ownership.begin(
                run, settings, sources, device=device, overrides=overrides, recipe_changes=changes
            )
        console.note(
            f"Training on {training.plan.images:,} images with {len(training.classifier.labels):,} labels "
            f"({runtime.device.type}), validating on {len(sources.splits.val):,}."
        )
        ranks.wait_for_all()
        with logging_to(settings.logger, run) as (logger, wandb_run):
            try:
                history = training.fit(run, logger)
                splits = training.predictions({OOD + name: each for name, each in sources.ood.items()})
            except DivergedError as error:
                if writes:
                    run.update_record(status="diverged", message=str(error))
                raise
            if not writes:
                return
            run.write_history(history)
            with run.updating() as staged:
                splits |= {name: splits[name].with_identities() for name in sources.splits.named()}
                staged.write_predictions("train", splits["train"])
                results = results_of(training.classifier, splits, settings, runtime, spec=training.spec)
                save_model(staged.path, training.classifier, results.posthoc)
                staged.write_results(results.splits, results.metrics | {"best_epoch": best_epoch(history)})
            run.update_record(status="finished")
            if wandb_run:
                from labelwise.report.wandb_results import log_results  # It imports matplotlib.

                with tolerating_wandb():
                    log_results(wandb_run, run)
