import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from scipy.stats import beta as scipy_beta
from sklearn.covariance import OAS
from sklearn.neighbors import NearestNeighbors

from labelwise.errors import LabelwiseError
from labelwise.metrics.ood import ood_metrics
from labelwise.ood import NotApplicableError
from labelwise.ood.detector import in_chunks
from labelwise.ood.evidence import Evidence1, Evidence2, Evidence2AsPrinted
from labelwise.ood.knn import NearestNeighbours
from labelwise.ood.logits import JointEnergy, MaxLogit, MaxSoftmax
from labelwise.ood.mahalanobis import Mahalanobis
from labelwise.ood.odin import Odin
from labelwise.ood.outliers import IsolationForest, LocalOutlierFactor
from labelwise.uncertainty.outputs import ROWS_AT_ONCE, Outputs

DETECTORS = [
    MaxLogit, MaxSoftmax, JointEnergy, Evidence1, Evidence2, Odin,
    Mahalanobis, NearestNeighbours, LocalOutlierFactor, IsolationForest,
]  # fmt: skip


def outputs(images, width=8, strength=1.0, seed=0):
    """Images that show one or two of four labels, or at `strength` 0 none."""
    torch.manual_seed(seed)
    targets = torch.zeros(images, 4, dtype=torch.int8)
    targets.scatter_(1, torch.randint(4, (images, 1)), 1)[::4, 0] = 1
    features = torch.randn(images, width) * (2 - strength) * torch.linspace(0.2, 1, width)
    features[:, :4] += 4 * strength * targets
    logits = 2 * features[:, :4] - 4
    return Outputs(logits, features, 6 * logits.sigmoid(), 6 * (-logits).sigmoid(), targets=targets)


def scored(detector, known, new):
    detector.fit(known, seed=0)
    return detector.score(new).numpy()


@pytest.mark.parametrize("kind", DETECTORS)
def test_a_score_is_higher_in_distribution_and_ignores_the_batch(kind):
    detector, new = kind(), outputs(100, seed=1)
    inside = scored(detector, outputs(300), new)
    outside = detector.score(outputs(100, strength=0.0, seed=2)).numpy()
    assert ood_metrics(inside, outside)["auroc"] > 0.7
    assert detector.score(new[5:6]).item() == pytest.approx(inside[5], rel=1e-4)


def test_the_formulas():
    new = outputs(50)
    z, a, b = (value.double().numpy() for value in (new.logits, new.a, new.b))
    variance = scipy_beta.var(a, b)
    assert MaxLogit().score(new).numpy() == pytest.approx(z.max(1))
    assert expit(MaxSoftmax().score(new).numpy()) == pytest.approx(softmax(z, 1).max(1), rel=1e-5)
    assert JointEnergy().score(new).numpy() == pytest.approx(np.log(1 + np.exp(z)).sum(1), rel=1e-5)
    assert Evidence1().score(new).numpy() == pytest.approx(a.sum(1), rel=1e-5)
    assert Evidence2().score(new).numpy() == pytest.approx((a * variance).sum(1) / variance.sum(1), rel=1e-4)


def test_evidence2_as_printed_weighs_by_the_sum_across_the_images_that_it_was_fitted_on():
    known, new = outputs(70), outputs(50, seed=1)
    sums = scipy_beta.var(known.a.double(), known.b.double()).sum(0)
    expected = (new.a.numpy() * scipy_beta.var(new.a.double(), new.b.double()) / sums).sum(1)
    assert scored(Evidence2AsPrinted(), known, new) == pytest.approx(expected, rel=1e-4)
    assert Evidence2AsPrinted.fitted_on == "val"


@pytest.mark.parametrize("kind", [MaxSoftmax, JointEnergy, Evidence1, Evidence2])
def test_very_sure_images_keep_their_order(kind):
    a = torch.tensor([[1e10, 1e-38], [1e20, 1e-38]])
    b = torch.tensor([[1e-20, 1e30], [1e-20, 1e30]])
    lower, higher = kind().score(Outputs(a.log() - b.log(), a, a, b))
    assert lower < higher < torch.inf


@pytest.mark.parametrize(("images", "width"), [(ROWS_AT_ONCE + 500, 8), (30, 64)])
def test_mahalanobis_counts_an_image_towards_each_of_its_labels(images, width):
    known, new = outputs(images, width), outputs(40, width, seed=1)
    known.targets[:, 3] = -1
    groups = [known.features[known.targets[:, label] == 1].double().numpy() for label in range(3)]
    residuals = np.concatenate([group - group.mean(0) for group in groups])
    covariance = residuals.T @ residuals / len(residuals)
    # scikit-learn's shrinkage, for as many images as there are, with that covariance.
    values, vectors = np.linalg.eigh(covariance)
    rows = np.zeros((images, width))
    rank = min(images, width)
    rows[:rank] = (vectors * np.sqrt(images * values.clip(0))).T[-rank:]
    precision = OAS(assume_centered=True).fit(rows).precision_
    distances = cdist(new.features, [group.mean(0) for group in groups], "mahalanobis", VI=precision)
    assert scored(Mahalanobis(), known, new) == pytest.approx(-(distances.min(1) ** 2), rel=1e-3)


def test_knn_is_the_cosine_to_the_kth_neighbour():
    known, new = outputs(200), outputs(30, seed=1)
    distances, _ = (
        NearestNeighbors(n_neighbors=7, metric="cosine").fit(known.features).kneighbors(new.features)
    )
    assert scored(NearestNeighbours(7), known, new) == pytest.approx(1 - distances[:, -1], abs=1e-5)


def test_stores_are_bounded():
    knn, lof = NearestNeighbours(store=4), LocalOutlierFactor(store=50)
    assert np.isfinite(scored(knn, outputs(200), outputs(3))).all()
    lof.fit(outputs(200), seed=0)
    assert (len(knn.stored), lof.model.n_samples_fit_) == (4, 50)


def test_chunks_change_nothing():
    new = outputs(2 * ROWS_AT_ONCE + 1)
    assert torch.equal(in_chunks(MaxLogit().score, new), MaxLogit().score(new))


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (Evidence1, "no Beta"),
        (Evidence2, "no Beta"),
        (Evidence2AsPrinted, "no Beta"),
        (MaxSoftmax, "one label"),
        (LocalOutlierFactor, "too few"),
        (IsolationForest, "too few"),
        (Mahalanobis, "do not vary"),
    ],
)
def test_a_score_that_does_not_apply_says_why(kind, reason):
    single = Outputs(torch.zeros(1, 1), torch.ones(1, 3), targets=torch.ones(1, 1))
    with pytest.raises(NotApplicableError, match=reason):
        scored(kind(), single, single)


@pytest.mark.parametrize("steps", [[], [-0.1], ["big"], "0.1", [float("nan")]])
def test_steps_that_make_no_sense_are_refused(steps):
    with pytest.raises(LabelwiseError, match="steps lists sizes"):
        Odin(steps)
