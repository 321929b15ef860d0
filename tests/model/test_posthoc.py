import json

import pytest
import torch
from safetensors.torch import load, save
from torch import nn
from torch.nn.functional import normalize

from labelwise.heads.posthoc import PostHoc
from labelwise.metrics.ood import ood_metrics
from labelwise.ood import familiarity
from labelwise.ood.familiarity import Familiarity
from labelwise.ood.mahalanobis import Mahalanobis
from labelwise.uncertainty.outputs import ROWS_AT_ONCE, Outputs
from labelwise.uncertainty.untaught import Untaught


def drawn(images, seed):
    torch.manual_seed(seed)
    features = torch.randn(images, 16) + 2
    logits = 2 * features[:, :4] - 5
    return Outputs(logits, features, targets=torch.bernoulli(logits.sigmoid()).to(torch.int8))


def fitted(val=200, **settings):
    settings = {"estimator": "blend", "false_alarm_rate": 0.05, "exclusive": False, "seed": 0} | settings
    train = drawn(300, seed=0)
    return PostHoc.fit(train, drawn(val, seed=1), **settings, untaught=Untaught.among(train.targets))


def tensors(columns):
    """With a and b as logarithms, so that an absolute tolerance still tells the tiny ones apart."""
    return {name: value.log() if name in ("a", "b") else value for name, value in columns.items()}


@pytest.mark.parametrize(
    "settings", [{}, {"exclusive": True, "estimator": "trained", "false_alarm_rate": 0.5}]
)
def test_the_stored_state_gives_the_same_assessment(settings):
    posthoc, new = fitted(**settings)[0], drawn(50, seed=2)
    loaded = PostHoc.from_state(json.loads(json.dumps(posthoc.settings())), load(save(posthoc.tensors())))
    torch.testing.assert_close(tensors(loaded(new)), tensors(posthoc(new)), atol=0, rtol=0)


def test_an_image_is_assessed_alike_alone_in_a_batch_and_in_chunks():
    posthoc, new = fitted()[0], drawn(ROWS_AT_ONCE + 3, seed=2)
    together = tensors(posthoc(new))
    torch.testing.assert_close(tensors(posthoc.assess(new)), together, atol=1e-4, rtol=1e-4)
    last = {name: value[-1:] for name, value in together.items()}
    torch.testing.assert_close(tensors(posthoc(new[-1:])), last, atol=1e-4, rtol=1e-4)


def test_validation_images_are_assessed_by_fits_that_left_them_out():
    posthoc, assessment = fitted()
    own = posthoc(drawn(200, seed=1))
    assert torch.equal(assessment["probability"], own["probability"])
    for name in ("calibrated", "familiarity"):
        assert 1e-4 < (assessment[name] - own[name]).abs().mean() < 0.03


@pytest.mark.parametrize("val", [0, 1, 2, 7])
def test_a_tiny_validation_split_gives_finite_results(val):
    posthoc, assessment = fitted(val)
    for values in (tensors(assessment), tensors(posthoc(drawn(5, seed=2)))):
        assert all(value.isfinite().all() for value in values.values())


@pytest.mark.parametrize("held_out", [30, 200])
def test_familiarity_flags_its_false_alarm_rate_of_new_images(held_out, monkeypatch):
    # The folds take most of the time, and play no part in the fitted score.
    monkeypatch.setattr(familiarity, "fold_numbers", lambda units, seed: 0 * units)
    train, flagged = drawn(60, seed=0), []
    for seed in range(1, 301):
        images = drawn(held_out + 100, seed)
        percentile, _ = Familiarity.fit(train, images[:held_out], seed)[0](images[held_out:])
        flagged.append(percentile < 0.05)
    assert 0.04 <= torch.cat(flagged).float().mean() <= 0.06


def test_familiarity_notices_both_missing_labels_and_strange_features():
    posthoc, new = fitted()[0], drawn(300, seed=2)
    inside = posthoc(new)["familiarity"].numpy()
    turned = new.features * torch.tensor([1.0, -1.0]).repeat(8)
    for strangers in (Outputs(new.logits - 12, new.features), Outputs(new.logits, turned)):
        assert ood_metrics(inside, posthoc(strangers)["familiarity"].numpy())["auroc"] > 0.95


def test_the_stored_size_does_not_grow_with_the_training_set():
    val = drawn(30, seed=1)
    small, large = (
        len(save(Familiarity.fit(drawn(familiarity.STORED_IMAGES * times, seed=0), val, 0)[0].state_dict()))
        for times in (1, 3)
    )
    assert small == large


def test_a_full_store_averages_the_other_training_images_in(monkeypatch):
    monkeypatch.setattr(familiarity, "STORED_IMAGES", 1)
    train = drawn(100, seed=0)
    stored = Familiarity.fit(train, drawn(20, seed=1), 0)[0].stored
    torch.testing.assert_close(stored, normalize(normalize(train.features).mean(0, keepdim=True)))


class Flat(nn.Module):
    def __init__(self, posthoc):
        super().__init__()
        self.posthoc = posthoc

    def forward(self, logits, features):
        return tuple(tensors(self.posthoc(Outputs(logits, features))).values())


@pytest.mark.parametrize("settings", [{}, {"exclusive": True, "basis": "mahalanobis"}])
def test_it_traces_to_one_graph_for_any_batch(settings):
    flat, example, new = Flat(fitted(**settings)[0]), drawn(3, seed=2), drawn(9, seed=3)
    batch = {0: torch.export.Dim("batch")}
    graph = torch.export.export(flat, (example.logits, example.features), dynamic_shapes=(batch, batch))
    torch.testing.assert_close(graph.module()(new.logits, new.features), flat(new.logits, new.features))


@pytest.mark.parametrize("basis", ["neighbours", "mahalanobis"])
def test_a_basis_in_the_features_alone_is_stored_whole_and_ignores_the_logits(basis):
    posthoc, new = fitted(basis=basis)[0], drawn(100, seed=2)
    loaded = PostHoc.from_state(posthoc.settings(), load(save(posthoc.tensors())))
    inside = posthoc(new)["familiarity"]
    assert torch.equal(loaded(Outputs(new.logits - 12, new.features))["familiarity"], inside)
    turned = Outputs(new.logits, new.features * torch.tensor([1.0, -1.0]).repeat(8))
    assert ood_metrics(inside.numpy(), loaded(turned)["familiarity"].numpy())["auroc"] > 0.95


def test_familiarity_by_mahalanobis_ranks_as_that_score_does():
    train, new, detector = drawn(300, seed=0), drawn(50, seed=2), Mahalanobis(steps=[0])
    detector.fit(train, 0)
    score = Familiarity.fit(train, drawn(30, seed=1), 0, "mahalanobis")[0](new)[1]
    assert torch.equal(score.argsort(), detector.score(new).argsort())
