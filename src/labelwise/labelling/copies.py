"""Finding the copies among the images, a part at a time, so that a large folder need not wait for it."""

import numpy as np

from labelwise.data.copies import Pictures, group_numbers
from labelwise.labelling.answer_files import AnswerFiles
from labelwise.labelling.groups import Mask
from labelwise.labelling.images import Images

_IMAGES_A_STEP = 256  # Ctrl-C waits for at most these


class CopyFinder:
    def __init__(self, files: AnswerFiles, images: Images) -> None:
        self._files, self._images = files, images
        self._read = np.zeros(len(images), bool)  # What is learnt of their files is in the cache.
        self._compared = self._read.copy()

    @property
    def is_behind(self) -> bool:
        return bool((self._answered & ~self._compared).any())

    def step(self) -> bool:
        """First the images that have answers. Those read are compared when their number has doubled."""
        rows = self._images.in_random_order(~self._read)
        rows = rows[(~self._answered[rows]).argsort(kind="stable")[:_IMAGES_A_STEP]]
        if len(rows):
            Pictures.of(self._images.manifest.take(rows))
            self._read[rows] = True
        read, compared = self._read.sum(), self._compared.sum()
        if read > compared and (read == len(self._images) or read >= 2 * compared):
            self._compare()
        return not self._read.all()

    def catch_up(self) -> None:
        """With every image that has an answer."""
        if self.is_behind:
            self._read |= self._answered
            self._compare()

    def _compare(self) -> None:
        rows = np.flatnonzero(self._read)
        numbers, names = group_numbers(self._images.manifest.take(rows)), self._images.names
        firsts = rows[np.unique(numbers, return_index=True)[1][numbers]]
        pairs = np.column_stack([rows, firsts])[np.bincount(numbers)[numbers] > 1]
        self._files.tie_copies({names[row]: names[first] for row, first in pairs.tolist()})
        self._compared = self._read.copy()

    @property
    def _answered(self) -> Mask:
        return np.asarray(self._files.answers.splits[: len(self._images)] != "")
