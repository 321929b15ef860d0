"""Choosing single cells to ask about: is this label in this image?"""

from torch import Tensor

from labelwise.uncertainty.selection import distinct_first


def question_scores(logits: Tensor) -> Tensor:
    """In the order of p(1 − p), which taught as much as the epistemic share or more: docs/results.md."""
    return -logits.abs()


def choose_questions(scores: Tensor, askable: Tensor, centred: Tensor, count: int) -> list[tuple[int, int]]:
    """Up to `count` (row, label) pairs: every label's best question, then every label's second, and so on.

    `scores` and the mask `askable` are (N, K); for one label, pass its column of each as (N, 1). `centred`
    is (N, D), the images' features less their mean, best as a `Sketch`. Near-duplicates of an image that
    is asked about the same label come last.
    """
    scores = scores.T.contiguous()
    turns = _turns(askable.sum(0), count)
    questions: list[tuple[bool, int, float, int, int]] = []
    for label, may_ask in enumerate(askable.T):
        rows = may_ask.nonzero()[:, 0]
        ranking = rows[scores[label, rows].argsort(descending=True, stable=True)]
        distinct, duplicates = distinct_first(ranking, centred, turns)
        asked = (distinct + duplicates)[:turns]
        for turn, (row, value) in enumerate(zip(asked, scores[label, asked].tolist(), strict=True)):
            questions.append((turn >= len(distinct), turn, -value, row, label))
    return [(row, label) for *_, row, label in sorted(questions)[:count]]


def _turns(available: Tensor, count: int) -> int:
    """The fewest questions a label that give `count` in all, where some labels have fewer to ask."""
    count = min(count, int(available.sum()))
    turns = 0
    while (missing := count - int(available.clamp(max=turns).sum())) > 0:
        turns += -(-missing // int((available > turns).sum()))
    return turns
