import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.metrics import average_precision_score

from labelwise.data.table.label_table import read_label_table
from labelwise.metrics.annotation import MISSED_SHARE, error_log_odds
from labelwise.review.corrections import TableEditor
from labelwise.review.ranking import Fix, for_a_page, likely_errors, suspect_cells


def annotated(false_labels=1.0):
    """True probabilities, annotations with the noise that the ranking assumes, and where they are wrong."""
    random = np.random.default_rng(0)
    probability = expit(random.normal(-6, 4, (40_000, 10))).astype(np.float32)
    truth = random.random(probability.shape) < probability
    added_share = false_labels * MISSED_SHARE * truth.mean() / (1 - truth.mean())
    wrong = random.random(truth.shape) < np.where(truth, MISSED_SHARE, added_share)
    return probability, (truth ^ wrong).astype(np.int8), wrong


@pytest.fixture(scope="module")
def noisy():
    return annotated()


@pytest.mark.parametrize("noise", [{}, {"false_labels": 0.3}], ids=str)
def test_the_odds_match_how_often_cells_are_wrong(noise):
    probability, targets, wrong = annotated(**noise)
    chance = expit(error_log_odds(probability, targets))
    for given_as in (0, 1):
        for low in (0.05, 0.35, 0.65):
            cells = (targets == given_as) & (chance > low) & (chance < low + 0.3)
            assert wrong[cells].mean() == pytest.approx(chance[cells].mean(), abs=0.05)


@pytest.mark.parametrize("caution", [1.0, 0.6])
def test_errors_are_found_by_a_model_that_learnt_from_the_noisy_labels(noisy, caution):
    probability, targets, wrong = noisy
    added = wrong[(targets == 1) == wrong].mean()
    learnt = expit(caution * logit(added + (1 - MISSED_SHARE - added) * probability))
    chance = expit(error_log_odds(learnt, targets))
    assert wrong[chance > 0.5].mean() > chance[chance > 0.5].mean()
    assert wrong[chance > 0.5].sum() > wrong[error_log_odds(probability, targets) > 0].sum() / 2


def test_few_misses_are_expected_of_a_label_that_annotators_never_miss():
    random = np.random.default_rng(0)
    probability = expit(random.normal([5, -2], 3, (5000, 2))).astype(np.float32)
    truth = random.random(probability.shape) < probability
    missed = truth & (random.random(truth.shape) < [0, MISSED_SHARE])
    targets = (truth & ~missed).astype(np.int8)
    expected = expit(error_log_odds(probability, targets)).sum(0, where=targets == 0)
    assert expected[0] / truth[:, 0].sum() < MISSED_SHARE / 10
    assert expected[1] == pytest.approx(missed[:, 1].sum(), rel=0.3)


def test_the_odds_rank_better_than_the_probability_of_the_given_label(noisy):
    probability, targets, wrong = noisy
    ours = average_precision_score(wrong.ravel(), error_log_odds(probability, targets).ravel())
    assert ours > average_precision_score(wrong.ravel(), np.abs(targets - probability).ravel())


def test_unknown_cells_are_never_suggested_and_certainty_is_finite():
    probability = np.array([[1, 0, 1], [0, 1, 0.9]] + [[1, 1, 1], [0, 0, 0]] * 9, np.float32)
    targets = np.array([[0, 1, -1], [-1, 1, 1]] + [[1, 1, 1], [0, 0, 0]] * 9, np.int8)
    fixes = likely_errors(probability, probability, targets)
    assert set(fixes) == {Fix(0, add=0), Fix(0, remove=1)}
    assert np.isfinite(error_log_odds(probability, targets)[targets >= 0]).all()


@pytest.mark.parametrize("share", [0.002, 0.05, 0.5, 0.9])
def test_a_label_that_the_model_can_hardly_see_is_never_removed(noisy, share):
    probability, targets, _ = (each[:2000].copy() for each in noisy)
    random = np.random.default_rng(1)
    probability[:, 0] = expit(random.normal(logit(share), 1, 2000))
    targets[:, 0] = random.random(2000) < share
    removed = {fix.remove for fix in suspect_cells(probability, targets, targets.size)}
    assert removed == {None, *range(1, 10)}


def test_the_likely_errors_are_mostly_errors(noisy):
    probability, targets, wrong = noisy
    fixes = likely_errors(probability, probability, targets)
    cells, odds = [(fix.row, *fix.changes) for fix in fixes], error_log_odds(probability, targets)
    assert [odds[cell] for cell in cells] == sorted(odds[odds > 0], reverse=True)
    assert np.mean([wrong[cell] for cell in cells[-200:]]) > 0.45  # Even the least likely


def test_a_page_is_bounded_and_has_a_few_of_every_label():
    crowded = [Fix(0, add=label) for label in range(2, 8)]
    common, rare = ([Fix(row, remove=label) for row in range(1, 30)] for label in (0, 1))
    assert for_a_page(crowded + common + rare, 10) == crowded[:4] + common[:6] + rare[:3]
    assert for_a_page(common + rare, 1) == [common[0], rare[0]]


TABLES = {
    "ragged.txt": "a.png cat dog\nb.png dog\nc.png cat bird\nd.png bird\ne.png cat dog\n",
    "repeats.csv": "image,labels\na.png,cat|dog\nb.png,Dog\nc.png,bird\na.png,cat\nd.png,dog|bird\n",
    "boxes.csv": "image,label,x\na.png,cat,13\na.png,cat,14\nb.png,dog,25\nb.png,bird,36\nc.png,dog,47\n",
    "short.csv": "image,bird,cat,dog\na.png,1\nb.png,,1,1\nc.png,,,1\nd.png,1,1\n",
}


@pytest.mark.parametrize("name", TABLES)
@given(
    image=st.integers(0, 2), changes=st.dictionaries(st.sampled_from(["bird", "cat", "dog"]), st.booleans())
)
def test_any_changes_to_an_image_read_back(tmp_path_factory, name, image, changes):
    path, labels = tmp_path_factory.getbasetemp() / name, ("bird", "cat", "dog")
    path.write_text(TABLES[name])
    table = read_label_table(path, find_images=False)
    expected = table.targets_for(labels)
    for label, present in changes.items():
        expected[image, labels.index(label)] = present
    corrected = TableEditor(table).corrected(image, changes)
    rows = [row for index, old in enumerate(table.sheet.rows) for row in corrected.get(index, [old])]
    path.write_text("".join(table.sheet.delimiter.join(row) + "\n" for row in rows))
    again = read_label_table(path, like=table, find_images=False)
    assert again.manifest.images.tolist() == table.manifest.images.tolist()
    np.testing.assert_array_equal(again.targets_for(labels), expected)


def test_numbered_labels_are_written_as_numbers(tmp_path):
    (tmp_path / "names.txt").write_text("cat\ndog\nbird\n")
    (tmp_path / "labels.csv").write_text("image,labels\na.png,0 1\nb.png,2\nc.png,1 2\n")
    table = read_label_table(tmp_path / "labels.csv", labels=str(tmp_path / "names.txt"), find_images=False)
    assert TableEditor(table).corrected(0, {"bird": True, "cat": False}) == {1: [["a.png", "1 2"]]}


def test_a_name_that_the_separator_would_split_is_not_written(tmp_path):
    (tmp_path / "labels.csv").write_text("image,labels\na.png,cat dog\nb.png,dog\n")
    editor = TableEditor(read_label_table(tmp_path / "labels.csv", separator="space", find_images=False))
    assert editor.can_write("bird")
    assert not editor.can_write("hot dog")
