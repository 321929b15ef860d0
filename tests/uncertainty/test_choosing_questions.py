from collections import Counter

import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import cosine_similarity

from labelwise.uncertainty.questions import choose_questions
from labelwise.uncertainty.selection import NEAR_DUPLICATE, distinct_first


def pool(images=30, labels=4):
    random = torch.Generator().manual_seed(0)
    # The first label's scores are the highest by far.
    scores = torch.randn(images, labels, generator=random) - 8 * torch.arange(labels)
    return (
        scores,
        torch.rand(images, labels, generator=random) > 0.3,
        torch.randn(images, 64, generator=random),
    )


def test_each_label_gets_its_best_open_cells_in_turn():
    scores, askable, centred = pool()
    questions = choose_questions(scores, askable, centred, 14)
    scores = np.where(askable, scores, -np.inf)
    for label, count in enumerate([4, 4, 3, 3]):
        assert [row for row, k in questions if k == label] == np.argsort(-scores[:, label])[:count].tolist()
    assert [label for _, label in questions[:8]] == [0, 1, 2, 3] * 2


def test_a_label_that_runs_out_leaves_its_share_to_the_others():
    scores, askable, centred = pool()
    askable[:, 0], askable[:, 1] = False, torch.arange(30) < 2
    assert Counter(label for _, label in choose_questions(scores, askable, centred, 22)) == {
        1: 2,
        2: 10,
        3: 10,
    }
    everything = choose_questions(scores, askable, centred, 10**12)
    assert sorted(everything) == [tuple(cell) for cell in askable.nonzero().tolist()]
    assert choose_questions(scores, askable & False, centred, 5) == []


def test_near_duplicates_are_asked_about_a_label_only_when_nothing_else_is_left():
    scores, askable, centred = pool()
    questions = choose_questions(scores, askable | True, centred[torch.arange(30) % 3], 20)
    assert len(set(questions)) == 20
    assert len({(row % 3, label) for row, label in questions[:12]}) == 12


@pytest.mark.parametrize("count", [1, 40, 150, 700])
def test_the_walk_in_blocks_is_the_walk_image_by_image(count):
    random = torch.Generator().manual_seed(0)
    centred, ranking = torch.randn(700, 6, generator=random), torch.randperm(700, generator=random)
    is_near, chosen, passed_over = cosine_similarity(centred) >= NEAR_DUPLICATE, [], []
    for row in ranking.tolist():
        if len(chosen) < count:
            (passed_over if is_near[row, chosen].any() else chosen).append(row)
    assert distinct_first(ranking, centred, count) == (chosen, passed_over)
