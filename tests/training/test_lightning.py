"""Trainer arguments, callbacks and loggers, as Lightning's manual has them."""

import inspect
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import pytorch_lightning as pl
import torch
from commands import TINY, assert_same_weights, callback, refusal, train
from sklearn.metrics import log_loss
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from labelwise import BCELoss, Head
from labelwise.cli.main import main
from labelwise.heads.plan import Plan
from labelwise.heads.recipes import packaged_recipe
from labelwise.model.features import FeatureTable
from labelwise.model.probe import Probe
from labelwise.runs.models import read_tensors
from labelwise.training.module import Learner
from labelwise.training.trainer import _REFUSED

ARGUMENTS = [
    "min_epochs=1 min_steps=1 max_steps=6 max_time=00:01:00:00 val_check_interval=0.5 num_sanity_val_steps=1",
    "limit_train_batches=0.5 limit_val_batches=1 check_val_every_n_epoch=2 accumulate_grad_batches=2",
    "gradient_clip_val=1 gradient_clip_algorithm=value detect_anomaly=true inference_mode=false",
    "log_every_n_steps=1 enable_progress_bar=true enable_model_summary=true enable_autolog_hparams=false",
    "profiler=simple default_root_dir=here benchmark=false deterministic=false sync_batchnorm=true",
    "plugins=[] fast_dev_run=true reload_dataloaders_every_n_epochs=1",
    "limit_val_batches=0",
]


def test_clipping_early_stopping_tensorboard_and_a_users_callback_work_together(tmp_path):
    impatient = ["callbacks=early_stopping", "callbacks.early_stopping.min_delta=1", "trainer.max_epochs=9"]
    own = callback("Record", path=tmp_path / "seen.json")
    run = train(tmp_path, "+trainer.gradient_clip_val=0.05", *impatient, "logger=tensorboard", *own)
    seen, history = json.loads((tmp_path / "seen.json").read_text()), pd.read_csv(run.history_path)
    assert history.epoch.tolist() == [1, 2, 3, 4]
    assert seen["norms"] == pytest.approx([0.05] * 16, rel=1e-3)
    events = EventAccumulator(str(tmp_path / "logs/version_0")).Reload()
    for name, column in {"val/map": "val_map", "val/loss": "val_nll", "train/loss": "train_loss"}.items():
        assert [epoch[name] for epoch in seen["epochs"]] == pytest.approx(history[column].tolist(), rel=1e-5)
        assert [event.value for event in events.Scalars(name)] == pytest.approx(
            history[column].tolist(), rel=1e-5
        )
    val = run.predictions("val")
    probability = torch.tensor(val.logits).sigmoid().numpy()
    assert seen["epochs"][-1]["val/loss"] == pytest.approx(
        log_loss(val.targets.ravel(), probability.ravel()), rel=1e-4
    )


def test_the_best_checkpoint_becomes_the_runs_model(tmp_path):
    worst = ["callbacks.best_checkpoint.monitor=val/loss", "callbacks.best_checkpoint.mode=max"]
    settings = ["callbacks=best_checkpoint", *worst, "trainer.max_epochs=3", "recipe.batch_size=64"]
    settings += callback("StopAtEveryStep")
    for stop in range(3):  # The run is moved after each epoch.
        assert main(["train", *TINY, *settings, f"hydra.run.dir={tmp_path / str(stop)}"]) == 143
        (tmp_path / str(stop)).rename(tmp_path / str(stop + 1))
    run = train(tmp_path / "3", *settings)
    losses = pd.read_csv(run.history_path).val_nll
    assert losses.argmax() != 2
    assert run.metrics()["val"]["nll"] == pytest.approx(losses.max(), rel=1e-4)


def test_the_rate_monitor_logs_a_schedule_that_spans_the_optimisers_steps(tmp_path):
    logged = ["callbacks=rate_monitor", "+trainer.log_every_n_steps=1", "recipe.warmup=0"]
    train(tmp_path, *logged, "+trainer.accumulate_grad_batches=2")
    rates = (
        pd.read_csv(tmp_path / "logs/version_0/metrics.csv").filter(like="lr-").iloc[:, 0].dropna().unique()
    )
    np.testing.assert_allclose(rates, 5e-3 * (1 + np.cos(np.pi * np.arange(4) / 4)) / 2, rtol=1e-5)


def test_every_argument_of_the_trainer_is_tried_here_or_refused_with_a_reason():
    tried = {word.partition("=")[0] for words in ARGUMENTS for word in words.split()}
    own = {"accelerator", "devices", "num_nodes", "precision", "max_epochs"}
    assert set(inspect.signature(pl.Trainer).parameters) == tried | own | set(_REFUSED)


@pytest.mark.parametrize(("words", "steps"), list(zip(ARGUMENTS, [6, 4, 8, 8, 8, 1, 8], strict=True)))
def test_trainer_arguments_work(tmp_path, monkeypatch, words, steps):
    monkeypatch.chdir(tmp_path)
    run = train("run", "recipe.size=16", *(f"+trainer.{word}" for word in words.split()))
    assert read_tensors(run.path)[0]["backbone.layers.1.num_batches_tracked"] == steps
    assert (run.metrics()["best_epoch"] is None) == (words == "limit_val_batches=0")


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ("+trainer.strategy=ddp_spawn", "trainer=ddp gives DDP"),
        ("+trainer.gradient_clip=1", "Did you mean gradient_clip_val?"),
        ("trainer.gradient_clip_val=1", "write +trainer.gradient_clip_val="),
        ("+trainer.gradient_clip_val=much", "should be an int or a float"),
        ("+trainer.limit_train_batches=-1", "limit_train_batches"),
        ("+trainer.accumulate_grad_batches=0", "at least 1"),
        (
            "+callbacks.lr._target_=pytorch_lightning.callbacks.LearningRateFinder",
            "Lightning refuses callbacks.lr",
        ),
        ("+trainer.val_check_interval=99", "val_check_interval"),
        ("+callbacks.mine._target_=nowhere.Mine", "callbacks.mine._target_=nowhere.Mine cannot be imported"),
        ("+callbacks.mine._target_=collections.Counter", "must name a subclass of pytorch_lightning"),
        ("callbacks=early_stopping callbacks.early_stopping.monitor=map", "val/map"),
        ("callbacks=early_stopping callbacks.early_stopping.mode=up", "mode"),
    ],
)
def test_what_lightning_cannot_do_gets_one_message(tmp_path, capsys, overrides, words):
    assert words in refusal(capsys, "train", *TINY, *overrides.split(), f"hydra.run.dir={tmp_path}")


def test_what_changes_the_weights_makes_another_run_and_logging_does_not(tmp_path, capsys):
    train(tmp_path / "plain")
    quiet = ["logger=tensorboard", "callbacks=rate_monitor", "+trainer.log_every_n_steps=1"]
    train(tmp_path / "plain", *quiet)
    assert "finished already" in capsys.readouterr().err
    train(tmp_path / "logged", *quiet)
    assert_same_weights(tmp_path / "plain", tmp_path / "logged")
    for override in ("+trainer.gradient_clip_val=1", "callbacks=early_stopping"):
        assert "other settings" in refusal(
            capsys, "train", *TINY, override, f"hydra.run.dir={tmp_path}/plain"
        )


def test_a_logger_of_the_users_gets_its_arguments(tmp_path):
    own = ["+logger._target_=pytorch_lightning.loggers.CSVLogger", f"+logger.save_dir={tmp_path / 'mine'}"]
    train(tmp_path / "run", "logger.name=mine", *own)
    assert pd.read_csv(next(tmp_path.glob("mine/**/metrics.csv")))["val/map"].count() == 2


def test_gradients_are_clipped_in_mixed_precision_too(tmp_path):
    few = ["recipe.size=16", "+trainer.max_steps=2", *callback("Record", path=tmp_path / "seen.json")]
    train(tmp_path, "trainer.precision=bf16-mixed", "+trainer.gradient_clip_val=0.05", *few)
    assert json.loads((tmp_path / "seen.json").read_text())["norms"] == pytest.approx([0.05] * 2, rel=1e-3)


@pytest.mark.parametrize(("precision", "fused"), [("bf16-mixed", True), ("16-mixed", None)])
def test_sgd_on_cuda_is_not_fused_under_a_loss_scaler(precision, fused):
    learner = Learner(
        Probe(Head(2, 2, "logit"), FeatureTable(torch.eye(2))),
        BCELoss(),
        Plan(packaged_recipe("paper")[0], 2, 0),
    )
    learner.trainer = SimpleNamespace(precision=precision, gradient_clip_val=None)
    learner._device = torch.device("cuda:0")
    assert learner._optimizer().defaults["fused"] is fused


@pytest.mark.gpu
@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_steps_that_the_loss_scaler_skips_do_no_harm(tmp_path, optimizer):
    """A summed loss overflows float16 at first. Freed memory full of NaN shows any that is read unset."""
    junk = [
        torch.full((size,), torch.nan, device="cuda") for size in [2**power for power in range(4, 22)] * 20
    ]
    del junk
    half = [
        "trainer.accelerator=cuda",
        "trainer.precision=16-mixed",
        "recipe.reduction=sum",
        "trainer.max_epochs=8",
    ]
    rates = [f"recipe.optimizer={optimizer}", "recipe.backbone_lr=1e-3", "recipe.head_lr=1e-3"]
    run = train(tmp_path, *half, *rates, "+trainer.gradient_clip_val=100")
    (scaler,) = (state for name, state in torch.load(run.checkpoint_path).items() if name == "MixedPrecision")
    losses = pd.read_csv(run.history_path).train_loss
    assert scaler["scale"] < 2**16
    assert losses.iloc[-1] < losses.iloc[0]
