"""The final tags say no only where a model's no still holds."""

from unittest.mock import MagicMock

import numpy as np
import pytest

from labelwise.data.manifest import PRESENT, Manifest
from labelwise.labelling.answers import Answers
from labelwise.labelling.batch import Batch
from labelwise.labelling.final_tags import Decisions
from labelwise.labelling.journal import Entry
from labelwise.labelling.source import Folder


def test_a_batchs_noes_stay_open_where_its_audit_shows_many_misses(tmp_path, truth, write_tags):
    blind = {name: it | {"red": it["red"] and row < 20} for row, (name, it) in enumerate(truth.items())}
    batch = Batch(write_tags(blind)[0], Folder(tmp_path / "pictures", tmp_path), list(truth), 0.9)
    names, red, blue = list(truth), batch.labels.index("red"), batch.labels.index("blue")
    audit = [
        (names[row], label, "yes" if truth[names[row]][label] else "no")
        for column, label in enumerate(batch.labels)
        for row in batch.audit_rows(column)
    ]
    decisions = Decisions.of_batch(batch, Answers.none(names).after([Entry(answers=audit)]))
    for cells in (decisions.sure, decisions.guessed):
        assert cells[:, red].tolist() == [PRESENT if it["red"] else -1 for it in blind.values()]
        assert 0 in cells[:, blue]


@pytest.mark.parametrize(
    "renames",
    [
        [{"puppy": "dog"}],
        [{"puppy": "pup"}, {"pup": "dog"}, {"dog": "hound"}],
        [{"dog": "puppy"}, {"puppy": "dog"}],
    ],
)
def test_labels_that_are_merged_after_training_keep_the_tags_of_both(tmp_path, renames):
    names = list("abcd")
    said = np.array([[1, 0], [0, 1], [0, 0], [0, -1]], np.int8)
    steps = [Entry(added=["dog", "puppy"]), *(Entry(renamed=it) for it in renames)]
    manifest = Manifest.of(tmp_path, names)
    images = MagicMock(manifest=manifest, broken=np.zeros(4, bool), __len__=lambda _: 4)
    decisions = Decisions(("dog", "puppy"), ["accept"] * 2, said, said)
    tags = decisions.under(Answers.none(names).after(steps), images, with_guesses=False)
    assert tags.targets.tolist() == [[1], [1], [0], [-1]]
