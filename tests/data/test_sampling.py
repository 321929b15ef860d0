import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from labelwise.data.sampling import hold_out, nested_subset
from labelwise.errors import LabelwiseError

tables = arrays(
    np.int8, st.tuples(st.integers(2, 60), st.integers(0, 10)), elements=st.integers(-1, 1), fill=st.nothing()
)
seeds = st.integers(-(2**31), 2**32)
fractions = st.floats(0.001, 1)


def long_tailed(images=3000, labels=40):
    return (np.random.default_rng(0).random((images, labels)) < np.geomspace(0.6, 0.003, labels)).astype(
        np.int8
    )


@given(tables, fractions, fractions, seeds)
def test_subsets_are_nested_and_of_the_size_asked(targets, one, other, seed):
    small, large = (nested_subset(targets, fraction, seed) for fraction in sorted([one, other]))
    assert set(small) <= set(large)
    assert len(small) == max(1, round(min(one, other) * len(targets)))
    assert (np.diff(large) > 0).all()


def test_the_seed_decides_the_subset():
    first, again, other = (nested_subset(long_tailed(), 0.25, seed) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert 0.2 < np.isin(first, other).mean() < 0.3


@pytest.mark.parametrize("fraction", [0.1, 0.25, 0.5, 0.75])
def test_every_label_keeps_its_share_to_a_few_images(fraction):
    targets = long_tailed()
    # A plain random subset misses the commonest label by 8 to 13 images, as one standard deviation.
    for rows in (nested_subset(targets, fraction, 3), hold_out(targets, fraction, 3)):
        np.testing.assert_allclose(targets[rows].sum(0), fraction * targets.sum(0), atol=4)


def test_no_image_is_favoured():
    targets = long_tailed(31, 5)
    chosen = np.concatenate([nested_subset(targets, 10 / 31, seed) for seed in range(600)])
    np.testing.assert_allclose(np.bincount(chosen) / 600, 10 / 31, atol=0.08)


@pytest.mark.parametrize("fraction", [0, -0.5, 25, float("nan"), "half", None, True])
def test_a_bad_fraction_is_refused(fraction):
    with pytest.raises(LabelwiseError, match=r"data\.fraction"):
        nested_subset(long_tailed(10, 2), fraction, 0)


@given(st.lists(st.integers(1, 8), min_size=2, max_size=9), seeds)
def test_classes_are_held_out_in_exact_proportion(fifths, seed):
    targets = np.eye(len(fifths), dtype=np.int8).repeat(5 * np.array(fifths), axis=0)
    assert targets[hold_out(targets, 0.2, seed)].sum(0).tolist() == fifths


@given(tables, st.floats(0.01, 0.99), st.integers(2, 9), seeds)
def test_neither_side_is_empty_and_no_group_is_divided(targets, share, group_count, seed):
    assert 0 < hold_out(targets, share, seed).sum() < len(targets)
    groups = np.array([f"patient {row % group_count}" for row in range(len(targets))])
    held = hold_out(targets, share, seed, groups)
    assert 0 < held.sum() < len(targets)
    assert not set(groups[held]) & set(groups[~held])


def test_groups_of_unequal_size_keep_the_shares():
    targets = long_tailed()[:, :20]
    groups = np.random.default_rng(1).geometric(0.01, len(targets))
    held = hold_out(targets, 0.2, 0, groups)
    assert held.mean() == pytest.approx(0.2, abs=0.01)
    np.testing.assert_allclose(targets[held].sum(0) / targets.sum(0), 0.2, atol=0.02)


@pytest.mark.parametrize("groups", [None, np.arange(50) // 2])
def test_a_label_with_one_positive_stays_in_training(groups):
    targets = np.eye(50, 10, dtype=np.int8)
    for seed in range(10):
        assert targets[~hold_out(targets, 0.3, seed, groups)].any(0).all()


def test_one_group_cannot_be_split():
    with pytest.raises(LabelwiseError, match="at least two groups"):
        hold_out(long_tailed(5, 2), 0.2, 0, ["site"] * 5)
