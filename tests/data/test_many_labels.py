"""A table of many images and many labels is checked without the memory that their product suggests."""

from collections import Counter

import memory
import numpy as np
import pytest

from labelwise.workflows.check import check

IMAGES, LABELS = 5000, 4500


@pytest.mark.parametrize("has_val", [False, True])
def test_check_counts_many_labels_in_little_memory(tmp_path, has_val):
    tags = [[f"t{row % LABELS}", f"u{row % 7}"] for row in range(IMAGES)]
    lines = [f"{row}.jpg,{'|'.join(each)}\n" for row, each in enumerate(tags)]
    end = LABELS if has_val else IMAGES
    for name, part in {"train": lines[:end], "val": lines[end:]}.items():
        (tmp_path / f"{name}.csv").write_text("image,labels\n" + "".join(part))
    with memory.traced():
        checked = check(tmp_path / "train.csv", images=False, val=tmp_path / "val.csv" if has_val else None)
        peak = memory.peak()
    assert checked.positives == Counter(np.ravel(tags).tolist())
    assert peak < IMAGES * LABELS / 2
