"""From a label's name to its direction among SigLIP 2's image features.

A name is set in a few sentences, whose unit embeddings are averaged. What all names have in common is then
taken off. That is the mean of some everyday words, and not of the other labels, so no label affects another.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import normalize

from labelwise import atomic, console
from labelwise.config import BackboneSettings
from labelwise.data import cache
from labelwise.errors import LabelwiseError, listed
from labelwise.model.packed_transformer import pack
from labelwise.model.products import has_eight_bit_products
from labelwise.model.siglip import FILES, SiglipShape, folder_of, tower_weights
from labelwise.model.transformer import Block, Linear
from labelwise.runtime.devices import has_x86_kernels

TEMPLATES = ("a photo of a {}.", "this is a photo of {}.", "there is a {} in the scene.")
EVERYDAY_WORDS = """
    animal arm bag basket beach blanket box bread bridge bucket building candle carpet ceiling child city
    cloud coat corner crowd curtain desk door drink egg engine face fence field fire fish flag floor flower
    food forest fruit garden glass grass ground hand hat hill house insect kitchen ladder lake lamp leaf
    machine man map metal mirror mountain night office painting paper pattern pen pillow pipe plate pole
    river road rock roof room rope sand shadow shelf shirt shoe shop sign sky snow stairs street text tool
    towel tower toy tree vehicle wall water wheel window woman
""".split()  # noqa: SIM905 - easier to read than 96 strings

_SENTENCES_AT_ONCE = 24


@dataclass(frozen=True)
class Words:
    """The text encoder in a folder of published weights. It is loaded only for a name that is not cached."""

    folder: Path

    @classmethod
    def of(cls, backbone: BackboneSettings) -> Self:
        """For one that `reads_words`."""
        try:
            folder = folder_of(backbone.model, backbone.weights)
        except Exception as error:  # The hub and its HTTP library each have exceptions of their own.
            cause = " ".join(str(error).split())[:200]
            raise LabelwiseError(
                f"Cannot fetch {backbone.model} ({cause}). With no network, copy its folder here, and name "
                "that with `tag --weights DIR` or backbone.weights=DIR."
            ) from error
        assert folder is not None
        if lacking := [name for name in FILES if not (folder / name).is_file()]:
            raise LabelwiseError(f"{folder} lacks {listed(lacking)}. Copy all of {backbone.model} into it.")
        return cls(folder)

    def directions(self, names: Sequence[str]) -> Tensor:
        """(K, C). One's product with an image's features, over √C, is a difference of two cosines."""
        groups = [[template.format(_spoken(name)) for template in TEMPLATES] for name in names]
        common = self._common
        return torch.stack([self._mean(it) - common for it in console.progress(groups, "Reading the names")])

    def quick_directions(self, may_round: bool) -> Callable[[str], Tensor]:
        """From a search's words to a direction, (C,). It takes one sentence, and caches nothing."""
        is_coarse = may_round and has_eight_bit_products(torch.device("cpu"))
        with atomic.named_damage(self.folder, Exception):
            encoder = _Encoder(self.folder, torch.int8) if is_coarse else self._encoder
        common = self._common
        return lambda words: encoder([TEMPLATES[0].format(_spoken(words))])[0] - common

    @cached_property
    def _common(self) -> Tensor:
        return self._mean([template.format(word) for template, word in zip(cycle(TEMPLATES), EVERYDAY_WORDS)])

    def _mean(self, sentences: list[str]) -> Tensor:
        def embedded() -> cache.Arrays:
            return {"mean": normalize(self._encoder(sentences).mean(0), dim=0).numpy()}

        model = cache.files_identity((self.folder / name).resolve() for name in FILES)
        return torch.from_numpy(cache.cached("names", cache.key_of(model, sentences), embedded)["mean"])

    @cached_property
    def _encoder(self) -> "_Encoder":
        with atomic.named_damage(self.folder, Exception):  # tokenizers raises nothing narrower.
            return _Encoder(self.folder)


def _spoken(name: str) -> str:
    return " ".join(name.lower().replace("-", " ").replace("_", " ").split())


class _Encoder(nn.Module):
    """The image network's blocks, on a fixed number of tokens, of which the last speaks for the sentence."""

    def __init__(self, folder: Path, dtype: torch.dtype = torch.float32) -> None:
        from tokenizers import Tokenizer

        super().__init__()
        shape = SiglipShape.published(folder, "text")
        state = tower_weights(load_file(folder / "model.safetensors"), "text")
        # The table of tokens is half of the file. It stays mapped, so only the rows in use are read.
        self.tokens = state.pop("embeddings.token_embedding.weight")
        self.positions = state.pop("embeddings.position_embedding.weight")
        blocks = nn.Sequential(*(Block(shape) for _ in range(shape.num_hidden_layers)))
        self.encoder = nn.ModuleDict({"layers": blocks})
        self.final_norm = nn.LayerNorm(shape.hidden_size, shape.layer_norm_eps)
        self.head = Linear(shape.hidden_size, len(state["head.bias"]))
        self.eval().requires_grad_(False).load_state_dict(state)
        if has_x86_kernels(torch.device("cpu")):
            pack(self, dtype)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        # It was trained on padded sentences with no mask, and any other length ruins it in silence.
        self.tokenizer.enable_padding(length=len(self.positions))
        self.tokenizer.enable_truncation(len(self.positions))

    def forward(self, sentences: list[str]) -> Tensor:
        encodings = [self.tokenizer.encode(sentence) for sentence in sentences]
        if any(each.overflowing for each in encodings):
            console.warn(f'Only the first {len(self.positions)} tokens are read of "{sentences[0][:60]}…".')
        last = [
            self.encoder["layers"](self.tokens[some] + self.positions)[:, -1]
            for some in torch.tensor([each.ids for each in encodings]).split(_SENTENCES_AT_ONCE)
        ]
        return normalize(self.head(self.final_norm(torch.cat(last))))
