"""What the labels' names tell a head before any answer."""

import threading
from collections.abc import Callable

import torch
from torch import Tensor

from labelwise.config import Settings
from labelwise.data.names import listed_words, words_for
from labelwise.labelling.answers import Answers
from labelwise.model.named_head import NamePrior
from labelwise.model.words import Words
from labelwise.runtime.devices import Runtime


class Names:
    def __init__(self, settings: Settings) -> None:
        self._listed = listed_words(settings.data)
        self._encoder = Words.of(settings.backbone) if settings.learns_from_names else None
        self._may_round = Runtime.of(settings.trainer).may_round
        self._quick: Callable[[str], Tensor] | None = None
        self._directions: dict[str, Tensor] = {}
        self._encoding = threading.Lock()  # Or two threads might each load the encoder.

    @property
    def are_read(self) -> bool:
        """Whether the backbone knows words at all."""
        return self._encoder is not None

    def described(self, answers: Answers) -> dict[str, str]:
        """The labels that have other words than their names: from the app, or else from `data.describe`."""
        past = words_for(list(answers.former), self._listed)
        listed = {answers.former[name]: words for name, words in past.items()}
        words = listed | words_for(answers.labels, self._listed) | answers.words
        return {label: words[label] for label in answers.labels if words.get(label, label) not in ("", label)}

    def words(self, answers: Answers) -> list[str]:
        """For each label."""
        described = self.described(answers)
        return [described.get(label, label) for label in answers.labels]

    def direction(self, words: str) -> Tensor:
        assert self._encoder
        if words not in self._directions:
            with self._encoding:
                self._directions[words] = self._encoder.directions([words])[0]
        return self._directions[words]

    def prior(self, words: list[str]) -> NamePrior:
        return NamePrior(torch.stack([self.direction(each) for each in words]))

    def load_encoder(self) -> None:
        """Ahead of the first search."""
        with self._encoding:
            if self._encoder and not self._quick:
                self._quick = self._encoder.quick_directions(self._may_round)

    def sought(self, words: str) -> Tensor:
        """The direction of a search."""
        if words in self._directions:
            return self._directions[words]
        if not self._quick:
            self.load_encoder()
        assert self._quick
        return self._quick(words)
