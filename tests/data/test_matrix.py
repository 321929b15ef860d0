import numpy as np

from labelwise.data import matrix


def test_the_blocks_agree_with_numpy(monkeypatch):
    monkeypatch.setattr(matrix, "_LARGE", 0)
    random = np.random.default_rng(0)
    targets = random.integers(-1, 2, (600, 5), np.int8)
    targets[:, :2], targets[:200] = (1, -1), 1
    assert np.array_equal(matrix.Tally.of(targets), [(targets == value).sum(0) for value in (1, 0, -1)])
    assert np.array_equal(matrix.unknown_by_image(targets), (targets == -1).sum(1))
    assert np.array_equal(matrix.present_cells(targets), np.nonzero(targets == 1))
    for rows in (random.random(600) < 0.7, random.permutation(600), np.zeros(600, bool)):
        assert np.array_equal(matrix.only_rows(targets, rows), targets[rows])
