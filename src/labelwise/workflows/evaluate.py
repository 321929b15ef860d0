"""`labelwise evaluate`: a finished run again, with another estimator, against OOD sets, or on other data."""

from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from labelwise import console
from labelwise.config import Settings
from labelwise.data.cache import key_of
from labelwise.data.manifest import Manifest
from labelwise.data.prepare import prepare
from labelwise.data.sources import read_ood_sets
from labelwise.errors import LabelwiseError
from labelwise.evaluation.moved_images import for_images_at_hand
from labelwise.evaluation.other_data import as_one_split, unseen_splits, without_lookalikes
from labelwise.evaluation.results import check_evaluation, results_of
from labelwise.features.outputs import predict_splits
from labelwise.runs import stored_names, updates
from labelwise.runs.folder import RunFolder
from labelwise.runs.head_spec import head_spec
from labelwise.runs.migrations.splits import data_set_for
from labelwise.runs.models import load_classifier, save_model
from labelwise.runs.naming import EVALUATION_KEYS, PATH_KEYS
from labelwise.runs.predictions import OOD
from labelwise.runtime import ranks
from labelwise.runtime.devices import Runtime
from labelwise.training.launch import run_on_devices


def evaluate(settings: Settings, run: RunFolder, typed: Collection[str]) -> RunFolder:
    """Return the folder with the results: the run itself, or one inside it if the data are not its own.

    `typed` are the keys that the user gave. They say which images are read again, and the rest comes from
    the stored predictions. Any other name in `settings` is the run folder's, and is not trusted.
    """
    if settings.ood.name == "none":  # The run's own sets stay, and so must their scores.
        settings = settings.changed(ood=run.settings().ood)
        typed = [key for key in typed if key.split(".")[0] != "ood"]
    groups = {key.split(".")[0] for key in typed}
    read = {"data": bool(groups & {"data", "trainer"}), "ood": "ood" in groups}
    stored_names.require_allowed(run, settings, typed, readers=[group for group in read if read[group]])
    check_evaluation(settings)

    is_unvalidated = run.metrics()["val"].get("images") == 0
    if is_unvalidated and read["ood"]:
        raise LabelwiseError(
            f"The run in {run} has no validation image to set against OOD images. Train it again with ood=."
        )
    decoding = run.decoding()
    if settings.data.bands and tuple(settings.data.bands) != decoding.bands:
        raise LabelwiseError(
            "evaluate cannot change data.bands: a model keeps those that it was trained with."
        )

    images, folder, train_root = {}, run, None
    if read["data"]:
        found = data_set_for(run, data := settings.data.changed(val_is_optional=is_unvalidated))
        if found.whole.is_held_out and "data.val" in typed and data.arguments.get("val"):
            # Training would set this table aside for its leaks, but here it is what was asked for.
            found = data_set_for(run, data := data.changed(train=data.arguments["val"], val=None))
        is_own = found.fingerprint == run.record()["data_fingerprint"]
        is_one_table = data.is_table and not data.arguments.get("val")
        if not is_own and (is_one_table or found.whole.is_held_out):
            splits = as_one_split(found.whole, data.missing, decoding)
        else:
            given = found.as_trained() if is_own else found.whole
            splits = prepare(given, 1.0, data.missing, settings.seed, decoding)
        for note in splits.notes:
            console.note(note)
        if is_own:
            images, train_root = splits.named(), splits.train.root  # They may have moved.
            del images["train"]
        else:
            digest = key_of(found.fingerprint, [settings.plain()[key] for key in EVALUATION_KEYS])[:8]
            folder, images = run.evaluation(f"{data.name}-{digest}"), unseen_splits(splits, run)
    if read["ood"]:
        sets = read_ood_sets(settings.ood, settings.data.missing, decoding)
        images |= {OOD + name: each for name, each in sets.items()}
    run_on_devices(partial(_evaluate_on_rank, settings, run, folder, images, train_root), settings)
    return folder


def _evaluate_on_rank(
    settings: Settings,
    run: RunFolder,
    folder: RunFolder,
    images: dict[str, Manifest],
    train_root: Path | None,
) -> None:
    with updates.locked(run.path) if ranks.rank() == 0 else nullcontext():
        classifier, runtime = load_classifier(run.path), Runtime.of(settings.trainer)
        fresh = predict_splits(classifier, images, runtime, frozen=settings.recipe.frozen)
        if ranks.rank():
            return
        fresh |= {split: fresh[split].with_identities() for split in fresh.keys() & {"val", "test"}}
        if folder != run:
            fresh = without_lookalikes(fresh, run)
        wanted = [split for split in run.splits() if folder == run or split != "test"]
        splits = {split: fresh.get(split) or run.predictions(split) for split in [*wanted, *fresh]}
        if train_root:
            splits["train"] = replace(
                splits["train"], manifest=replace(splits["train"].manifest, root=train_root)
            )
        ood, splits, notes = for_images_at_hand(settings.ood, splits, folder)
        with folder.updating() as staged:
            if train_root:
                staged.write_predictions("train", splits["train"])
            own_val = None if folder == run else run.predictions("val")
            spec = head_spec(run) if settings.estimator == "ensemble" or run.record().get("names") else None
            results = results_of(classifier, splits, settings.changed(ood=ood), runtime, own_val, spec)
            metrics = results.metrics | {"ood_notes": notes + results.metrics["ood_notes"]}
            if folder == run:
                if run.record().get("study") and settings.estimator != run.settings().estimator:
                    run.update_record(study=None)  # It depends on the estimator, so `train` repeats it.
                save_model(staged.path, classifier, results.posthoc)
                metrics["best_epoch"] = run.metrics().get("best_epoch")
            staged.write_results(results.splits, metrics)
            staged.write_settings(_as_evaluated(run.settings(), settings) if folder == run else settings)


def _as_evaluated(stored: Settings, used: Settings) -> Settings:
    """How the run was trained stays on record, but for where its images now lie."""
    paths = {key: value for key, value in used.data.arguments.items() if f"data.{key}" in PATH_KEYS}
    data = stored.data.changed(**paths) if used.data.name == stored.data.name else stored.data
    return stored.changed(data=data, **{key: getattr(used, key) for key in EVALUATION_KEYS})
