import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from labelwise.ood.percentile import STORED_SCORES, Percentile


@torch.inference_mode()
def mean_false_alarms(draw, held_out, rate):
    torch.manual_seed(0)
    flagged = [(Percentile.fit(draw(held_out))(draw(200)) < rate).float().mean() for _ in range(1000)]
    return torch.stack(flagged).mean().item()


def exponential_tail(count):
    return torch.rand(count).log()


@pytest.mark.parametrize("held_out", [19, 30, 50, 300])
@pytest.mark.parametrize("draw", [torch.randn, exponential_tail])
def test_the_false_alarm_rate_holds_with_few_held_out_images(draw, held_out):
    assert 0.04 <= mean_false_alarms(draw, held_out, 0.05) <= 0.06


@pytest.mark.parametrize("held_out", [4, 10])
def test_with_too_few_it_holds_for_an_exponential_tail_and_errs_low_for_a_lighter_one(held_out):
    assert 0.04 <= mean_false_alarms(exponential_tail, held_out, 0.05) <= 0.06
    assert 0 < mean_false_alarms(torch.randn, held_out, 0.05) < 0.05


def test_many_scores_are_stored_in_a_bounded_size_and_give_their_distribution():
    torch.manual_seed(0)
    percentile, points = Percentile.fit(torch.randn(100_000)), torch.linspace(-3, 3, 25)
    assert len(percentile.scores) == STORED_SCORES
    assert percentile(points).numpy() == pytest.approx(norm.cdf(points), abs=0.005)


def test_images_below_every_held_out_one_stay_in_order():
    levels = Percentile.fit(torch.linspace(0, 1, 99))(torch.tensor([-3.0, -2.0, -1.0, 0.0]))
    assert (levels.diff() > 0).all()
    assert levels[-1].item() == pytest.approx(0.01)


def test_a_tie_is_no_alarm():
    assert Percentile.fit(torch.zeros(100))(torch.zeros(1)).item() > 0.9


@given(st.lists(st.integers(-5, 5).map(float) | st.floats(-1e6, 1e6), max_size=30))
def test_any_scores_give_a_rising_fraction(held_out):
    points = torch.cat([torch.linspace(-6, 6, 49), torch.tensor([-1e30, 1e30, *held_out])]).sort().values
    levels = Percentile.fit(torch.tensor(held_out))(points)
    assert ((levels >= 0) & (levels < 1)).all()
    assert (levels.diff() >= -1e-7).all()
