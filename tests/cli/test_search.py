import math
from datetime import timedelta

import optuna
import pytest
import yaml
from commands import TINY, refusal
from omegaconf import OmegaConf

from labelwise.cli.forecast import TimeLeft
from labelwise.cli.main import main
from labelwise.cli.search import returned
from labelwise.evaluation.objective import check_objective
from labelwise.runs.folder import RunFolder
from labelwise.workflows.sweep import Cost


def test_optuna_outlives_a_diverged_trial_repeats_none_and_goes_on(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    search = ["n_trials=3", "sampler.seed=0", "storage=sqlite:///trials.db", "study_name=rates"]
    command = ["train", "-m", *TINY, "recipe.optimizer=sgd", "recipe.backbone_lr=choice(1e38,0.1)"]
    command += ["hydra/sweeper=optuna", *(f"hydra.sweeper.{each}" for each in search)]
    assert main([*command, "hydra.sweeper.direction=maximize"]) == 0
    output = capsys.readouterr()
    assert "has 3 jobs" in output.err
    assert output.err.count("Training on") == 2
    diverged, finished = sorted(RunFolder.below(tmp_path / "outputs/sweep"), key=lambda run: run.status)
    figures = finished.metrics()["val"]
    best = yaml.safe_load(output.out.partition("optimization_results.yaml:")[2])
    assert (best["best_params"], best["best_value"]) == ({"recipe.backbone_lr": 0.1}, figures["map"])

    assert main([*command, "objective=val/nll", "hydra.sweeper.study_name=nll"]) == 0
    assert "Training on" not in capsys.readouterr().err
    assert diverged.status == "diverged"
    for name, values in {"rates": {figures["map"], -math.inf}, "nll": {figures["nll"], math.inf}}.items():
        assert {trial.value for trial in optuna.load_study(name, "sqlite:///trials.db").trials} == values


def test_a_search_over_an_interval_is_checked_before_it_starts(tmp_path, capsys):
    command = ["train", "-m", *TINY, "hydra/sweeper=optuna", f"hydra.sweep.dir={tmp_path / 'sweep'}"]
    command += ["data.fraction=interval(0.0,1.0)"]
    assert "Did you mean val/map" in refusal(capsys, *command, "objective=val/mAP")
    message = refusal(capsys, *command, "backbone.weights=gone.pt")
    assert "gone.pt" in message
    assert "hydra.sweeper.direction=maximize" in message
    assert not (tmp_path / "sweep").exists()


def test_every_figure_of_a_run_can_be_an_objective(digits_run):
    metrics = RunFolder(digits_run).metrics()
    names = [f"val/{name}" for name, value in metrics["val"].items() if isinstance(value, float)]
    for name in names:
        check_objective(name)
    sweeper, ood = OmegaConf.create({}), metrics["ood"]["held_out_digits"]["familiarity"]
    found = returned(["val/cf1", "ood/held_out_digits/familiarity/fpr95"], metrics, sweeper)
    assert found == [metrics["val"]["cf1"], ood["fpr95"]]
    with pytest.raises(ValueError, match="has no test"):
        returned(["test/map"], metrics, sweeper)


def test_the_time_left_follows_the_jobs_that_trained():
    small, large, slow = Cost(0, {}, 10, "quick"), Cost(0, {}, 100, "quick"), Cost(0, {}, 10, "slow")
    left = TimeLeft({1: small, 2: small, 4: slow, 5: large, 6: slow})
    assert left.after(0, None) is None  # It was finished already
    assert left.after(1, None) is None  # It was resumed
    assert left.after(2, 10) == timedelta(seconds=120)
    assert left.after(3, None) is None
    assert left.after(4, 50) == timedelta(seconds=150)
