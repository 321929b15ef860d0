from dataclasses import replace

import numpy as np
import pytest
import torch
from commands import assert_same_weights, train
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from labelwise import TypeIILoss
from labelwise.config import BackboneSettings
from labelwise.heads.fitting import fit_head
from labelwise.heads.plan import Plan, rate_factor
from labelwise.heads.recipes import packaged_recipe
from labelwise.heads.spec import HeadSpec
from labelwise.heads.steps import new_optimizer
from labelwise.model import backbones
from labelwise.model.classifier import Classifier
from labelwise.model.features import Features, FeatureTable
from labelwise.model.preprocessing import Preprocessing
from labelwise.runs.models import read_tensors
from labelwise.training.module import Learner

PAPER, _ = packaged_recipe("paper")


@given(st.integers(2, 200), st.integers(2, 64), st.integers(0, 50))
def test_each_epoch_shows_every_image_once_and_a_plan_resumes_anywhere(images, batch_size, first):
    plan = Plan(PAPER.changed(batch_size=batch_size), images, seed=0)
    done = first % plan.steps_per_epoch
    epoch = plan.rest_of_epoch(first - done)
    assert sorted(np.concatenate([step.rows for step in epoch])) == list(range(images))
    assert min(len(step.rows) for step in epoch) >= 2
    np.testing.assert_equal(plan.rest_of_epoch(first), epoch[done:])


def test_the_papers_schedule_is_torchs_cosine_annealing():
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=12)
    for epoch in range(30):
        assert rate_factor(PAPER, 10, 300, 10 * epoch + 7) == pytest.approx(
            scheduler.get_last_lr()[0], abs=1e-9
        )
        optimizer.step()
        scheduler.step()


@pytest.mark.parametrize(("name", "fast"), [("paper", ["weight", "bias"]), ("paper_summed", ["bias"])])
def test_the_two_readings_of_the_paper_differ_in_what_gets_the_high_rate(name, fast):
    backbone = backbones.create(BackboneSettings(model="tiny", weights="random"), 32)
    classifier = Classifier(
        backbone, "ab", "softplus", Preprocessing(32, 32, False, backbone.mean, backbone.std)
    )
    learner = Learner(classifier, TypeIILoss(), Plan(packaged_recipe(name)[0], 16, 0))
    groups = new_optimizer(learner.recipe, classifier, learner.loss, fused=False).param_groups
    rates = {id(p): group["lr"] for group in groups for p in group["params"]}
    expected = {id(getattr(classifier.head.linear, part)): 5e-2 for part in fast}
    assert rates == {id(parameter): 1.5e-4 for parameter in classifier.parameters()} | expected


def test_a_probe_reaches_scikit_learns_ridge_solution():
    random = np.random.default_rng(0)
    features = torch.tensor(random.normal(3, [1, 2, 5, 9], (256, 4)), dtype=torch.float32)
    targets = torch.tensor(random.random((256, 1)) < (features[:, :1] - 4).sigmoid().numpy()).to(torch.int8)
    recipe, _ = packaged_recipe("probe")
    probe = fit_head(replace(HeadSpec.logistic(), recipe=recipe, epochs=300), FeatureTable(features), targets)
    head, scaled = probe.plain_parts()[0].requires_grad_(False), probe.scaling(Features(features)).pooled
    reference = LogisticRegression(C=1 / recipe.ridge, tol=1e-8).fit(scaled, targets[:, 0])
    np.testing.assert_allclose(
        head.logits(head(features))[:, 0], reference.decision_function(scaled), atol=0.01
    )


def batches_seen_by_batch_norm(run):
    return read_tensors(run.path)[0]["backbone.layers.1.num_batches_tracked"].item()


def test_batch_norm_trains_in_every_epoch_unless_the_recipe_freezes_it(tmp_path):
    assert batches_seen_by_batch_norm(train(tmp_path / "trains")) == 8
    assert batches_seen_by_batch_norm(train(tmp_path / "frozen", "recipe.freeze_batch_norm_after=1")) == 4


def test_equal_steps_give_a_subset_as_many_steps_as_the_whole(tmp_path):
    assert batches_seen_by_batch_norm(train(tmp_path, "data.fraction=0.25", "recipe.equal_steps=true")) == 8


def test_the_seed_decides_the_result_and_workers_do_not(tmp_path):
    settings = ["recipe=finetune", "recipe.size=32", "loss=gibbs", "loss.samples=2"]
    train(tmp_path / "first", *settings)
    train(tmp_path / "again", *settings, "trainer.workers=2")
    train(tmp_path / "other", *settings, "seed=1")
    assert_same_weights(tmp_path / "first", tmp_path / "again")
    with pytest.raises(AssertionError, match="not close"):
        assert_same_weights(tmp_path / "first", tmp_path / "other", tolerance=1e-3)


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["auto", "16-mixed"])
def test_the_demo_learns_in_mixed_precision_on_a_gpu(tmp_path, precision):
    size = ["data.train_images=1000", "trainer.max_epochs=8", "ood=digits"]
    run = train(tmp_path, *size, "trainer.accelerator=cuda", f"trainer.precision={precision}")
    assert "mixed" in run.record()["device"]
    assert run.metrics()["val"]["map"] > 0.85
