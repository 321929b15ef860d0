from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from labelwise.errors import LabelwiseError
from labelwise.heads.estimators import fit_chosen
from labelwise.heads.fitting import fit_head
from labelwise.heads.spec import HeadSpec
from labelwise.inference.onnx_file import _exact_sigmoids
from labelwise.model.features import FeatureTable
from labelwise.uncertainty.estimators import (
    ESTIMATORS,
    base,
    load_estimator,
    match_moments,
)
from labelwise.uncertainty.estimators.last_layer import USUAL_RIDGE, Delta
from labelwise.uncertainty.heads import LINKS
from labelwise.uncertainty.known_probability import COMMON_SHARES, RARE_SHARES, WORLDS, World
from labelwise.uncertainty.outputs import Outputs
from labelwise.uncertainty.scaler import Scaler

FITTED = [name for name in ESTIMATORS if name != "trained"]


def fitted_outputs(train, measured):
    head = fit_head(HeadSpec.logistic(USUAL_RIDGE), FeatureTable(train.features), train.targets)
    return (replace(head.outputs(FeatureTable(s.features)), targets=s.targets) for s in (train, measured))


def fit_estimator(name, train):
    return fit_chosen(name, train, spec=None, seed=0)


@pytest.fixture(scope="module")
def splits():
    world = World(features=10, labels=4)
    return tuple(fitted_outputs(world.sample(400), world.sample(50)))


def test_the_generator_keeps_its_promises():
    world = World(features=8, labels=4)
    sample = world.sample(50_000)
    shares = torch.tensor([*COMMON_SHARES, *RARE_SHARES])
    torch.testing.assert_close(sample.targets.float().mean(0), shares, rtol=0.15, atol=0)
    torch.testing.assert_close(sample.probability.logit().std(0), torch.full((4,), 2.0), rtol=0.05, atol=0)
    assert world.is_rare.tolist() == [False, False, True, True]
    assert world.sample(100, flipped=0.2).probability.min() >= 0.2


def dense_variances(train, val):
    """Both variances from autograd's Hessian and gradients, with no approximation."""
    scaled = Scaler.fit(train.features)
    x, v = (torch.nn.functional.pad(scaled(o.features), (0, 1), value=1) for o in (train, val))
    known = train.targets[:, 0] >= 0
    x, logits, targets = x[known], train.logits[known, 0], train.targets[known, 0].float()

    def losses(step):
        return torch.nn.functional.binary_cross_entropy_with_logits(
            logits + x @ step, targets, reduction="none"
        )

    start = torch.zeros(x.shape[1])
    hessian = torch.func.jacrev(torch.func.grad(lambda step: losses(step).sum()))(start)
    solved = torch.linalg.solve(hessian + USUAL_RIDGE * torch.eye(len(start)), v.T)
    return (v.T * solved).sum(0), (torch.func.jacrev(losses)(start) @ solved).square().sum(0)


@pytest.mark.parametrize(("features", "tolerance"), [(10, 1e-3), (200, 0.15)])
def test_laplace_and_sandwich_agree_with_dense_matrices(features, tolerance):
    """With few features they are exact, and with more than the basis holds, close on average."""
    world = World(features, labels=1, decay=1)
    sample = world.sample(500)
    sample.targets[::4] = -1
    train, val = fitted_outputs(sample, world.sample(40))
    for name, variance in zip(("laplace", "sandwich"), dense_variances(train, val), strict=True):
        beta = fit_estimator(name, train)(val)[:, 0]
        assert ((1 / beta.a + 1 / beta.b) / variance).log().abs().mean() < tolerance


def test_deltas_slope_is_autograds():
    raw = torch.linspace(-5, 30, 40).reshape(2, 10, 2).flip(0).requires_grad_()
    logits, beta = LINKS["softplus"](raw)
    (slope,) = torch.autograd.grad(logits.sum(), raw)
    found = Delta.squared_slope(Outputs(logits, torch.empty(2, 0), beta.a, beta.b))
    torch.testing.assert_close(found, slope.square().sum(-1), rtol=1e-3, atol=0)


@pytest.mark.parametrize("shape", WORLDS)
def test_the_default_covers_the_truth_for_common_and_rare_labels(shape):
    world = World(labels=40, seed=11, **WORLDS[shape])
    measured = world.sample(300)
    train, val = fitted_outputs(world.sample(2000), measured)
    low, high = fit_estimator("blend", train)(val).interval(0.9)
    covered = ((low <= measured.probability) & (measured.probability <= high)).float()
    assert 0.85 <= covered[:, ~world.is_rare].mean() <= 0.95
    assert 0.85 <= covered[:, world.is_rare].mean() <= 0.95


@pytest.mark.parametrize("name", FITTED)
def test_more_data_lowers_the_epistemic_share(name):
    world = World(features=6, labels=2)
    measured = world.sample(100)
    few, many = (fitted_outputs(world.sample(images), measured) for images in (500, 4000))
    shares = [fit_estimator(name, train)(val).epistemic_share[:, 0].mean() for train, val in (few, many)]
    assert 3 < shares[0] / shares[1] < 20


@pytest.mark.parametrize("name", FITTED)
def test_an_image_gets_the_same_beta_alone_in_blocks_and_after_loading(name, splits, monkeypatch):
    train, val = splits
    estimator = fit_estimator(name, train)
    beta = estimator(val)
    torch.testing.assert_close(beta.logit, val.logits, atol=1e-5, rtol=0)
    torch.testing.assert_close(estimator(val[7:8]).log_a, beta.log_a[7:8], atol=1e-4, rtol=0)
    assert torch.equal(fit_estimator(name, train)(val).log_a, beta.log_a)
    monkeypatch.setattr(base, "_CELLS_AT_ONCE", 300)
    loaded = load_estimator(name, estimator.state_dict())
    torch.testing.assert_close(loaded(val).log_a, beta.log_a, atol=1e-4, rtol=0)


@settings(max_examples=25)
@given(
    name=st.sampled_from(FITTED),
    shape=st.tuples(st.sampled_from([1, 2, 10]), st.sampled_from([1, 3, 130]), st.sampled_from([1, 3])),
    spread=st.sampled_from([0.0, 1e-6, 1.0, 1e6]),
    confidence=st.sampled_from([0.0, 3.0, 1e4]),
    cells=st.sampled_from([(1, 2), (0, 1), (-1, 0), (-1, 2)]),
)
def test_any_input_gives_a_finite_beta_with_the_same_probability(name, shape, spread, confidence, cells):
    images, features, labels = shape
    random = torch.Generator().manual_seed(0)
    targets = torch.randint(*cells, (images, labels), generator=random)
    inputs = 3 + spread * torch.randn(images, features, generator=random)
    train = Outputs(confidence * (2.0 * targets - 1), inputs, targets=targets)
    strange = Outputs(torch.full((2, labels), -7.0), torch.tensor([[0.0], [1e20]]).expand(2, features))
    estimator = fit_estimator(name, train)
    for outputs in (train, strange):
        beta = estimator(outputs)
        assert all(((value > 0) & value.isfinite()).all() for value in (beta.a, beta.b))
        torch.testing.assert_close(beta.a / (beta.a + beta.b), outputs.logits.sigmoid(), atol=1e-5, rtol=0)


def test_a_network_that_fits_its_labels_exactly_is_not_taken_for_certain(splits):
    train, val = splits
    memorised = Outputs(30.0 * (2 * train.targets - 1), train.features, targets=train.targets)
    blend, laplace = (fit_estimator(name, memorised)(val) for name in ("blend", "laplace"))
    assert torch.equal(blend.log_a, laplace.log_a)
    assert (blend.epistemic > fit_estimator("blend", train)(val).epistemic).all()
    assert (fit_estimator("delta", memorised)(val).epistemic >= laplace.epistemic).all()


def test_the_ensemble_exports_to_onnx_for_any_batch(splits):
    """The export's own tests cover the default estimator."""
    onnxruntime = pytest.importorskip("onnxruntime")
    train, val = splits

    class Strength(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.estimator = fit_estimator("ensemble", train)

        def forward(self, logits, features):
            return self.estimator(Outputs(logits, features)).log_a

    model, batch = Strength().eval(), {0: "batch"}
    example = (val.logits[:3], val.features[:3])
    program = torch.onnx.export(
        model,
        example,
        dynamic_shapes=(batch, batch),
        custom_translation_table=_exact_sigmoids(),
        verbose=False,
    )
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    logits = val.logits * torch.linspace(1, 30, len(val))[:, None]
    (log_a,) = session.run(None, {"logits": logits.numpy(), "features": val.features.numpy()})
    torch.testing.assert_close(torch.from_numpy(log_a), model(logits, val.features), atol=1e-3, rtol=1e-4)


def test_trained_passes_on_the_heads_own_beta(splits):
    train, val = splits
    estimator = fit_estimator("trained", train)
    assert estimator(val) is None
    a, b = torch.full_like(val.logits, 2), torch.full_like(val.logits, 3)
    torch.testing.assert_close(estimator(Outputs(val.logits, val.features, a, b)).b, b)


def test_matched_moments_are_those_of_the_runs():
    runs = stats.beta([0.5, 30, 900], [400, 20, 2]).rvs((5, 3), random_state=0)
    beta = match_moments(runs)
    mean, variance = stats.beta(beta.a.double(), beta.b.double()).stats()
    assert mean == pytest.approx(runs.mean(0), rel=1e-4)
    assert variance == pytest.approx(runs.var(0, ddof=1), rel=1e-4)


def test_runs_that_agree_or_contradict_each_other_still_give_a_beta():
    beta = match_moments([[0.0, 0.3, 0.0], [0.0, 0.3, 1.0]])
    assert beta.probability.tolist() == pytest.approx([0, 0.3, 0.5], abs=1e-5)
    assert beta.epistemic.tolist() == pytest.approx([0, 0, 0.25], abs=0.003)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda train: fit_estimator("laplas", train), "Choose one of trained, laplace"),
        (lambda train: fit_estimator("blend", Outputs(train.logits, train.features)), "targets"),
        (lambda train: load_estimator("blend", {}), "damaged"),
        (lambda train: match_moments([[0.2, 0.3]]), "two runs"),
        (lambda train: match_moments([[0.2], [1.3]]), r"in \[0, 1\]"),
    ],
)
def test_refusals(call, message, splits):
    with pytest.raises(LabelwiseError, match=message):
        call(splits[0])
