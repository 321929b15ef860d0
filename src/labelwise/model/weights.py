"""A file of weights goes into a network whole, or is refused. No code in it is run."""

import json
import pickle
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from labelwise import console
from labelwise.errors import LabelwiseError, listed

State = dict[str, Tensor]

# Where a checkpoint keeps its weights, in timm's order of preference.
_SECTIONS = ("state_dict_ema", "model_ema", "state_dict", "model")
_SAVED_NAMES = ("model.safetensors", "pytorch_model.bin")
# What torch.compile and DDP add to a key, at whatever depth they wrap.
_WRAPPERS = {"_orig_mod", "module"}
# Any layer may have a `norm.weight`, so a prefix must explain more than a few of the network's keys.
_LEAST_SHARE_UNDER_PREFIX = 0.1
_HEAD = re.compile(r"head|classif|logit|linear|^fc\d*$", re.IGNORECASE)


def load_whole(network: nn.Module, file: str, convert: Callable[[State], State] = dict) -> None:
    """Fill `network` from `file`. `convert` gets the tensors if they do not fit as they are."""
    state = _read_for(network, file)
    if any(_mismatches(network, state)):
        state = convert(state)
    _require_whole(file, *_mismatches(network, state))
    network.load_state_dict(state, strict=False)


def _read_for(network: nn.Module, file: str) -> State:
    """The part of `file` that is meant for `network`, without the prefixes that training added."""
    wanted = network.state_dict().keys()
    wrappers = _WRAPPERS - {part for key in wanted for part in key.split(".")}
    state = {
        ".".join(part for part in key.split(".") if part not in wrappers): tensor
        for key, tensor in _tensors(_read(file))
    }
    prefix, *others = _prefixes(state, wanted)
    if others:
        console.warn(
            f"{file} holds the backbone {len(others) + 1} times. Taking {prefix}* and not "
            f"{listed(f'{other}*' for other in others)}. For another, save its state_dict alone."
        )
    return {key.removeprefix(prefix): tensor for key, tensor in state.items() if key.startswith(prefix)}


def _require_whole(
    source: str, missing: Collection[str], unexpected: Collection[str], misshapen: Collection[str]
) -> None:
    kinds = {"missing": missing, "not in the backbone": unexpected, "of another shape": misshapen}
    if count := sum(map(len, kinds.values())):
        details = [f"{len(keys):,} {kind}, such as {min(keys)}" for kind, keys in kinds.items() if keys]
        raise LabelwiseError(
            f"{source} does not fit the backbone: {count:,} {'key' if count == 1 else 'keys'} did not match "
            f"({'; '.join(details)}). Set backbone= to the architecture that it was saved from."
        )


def cached_file(repository: str | None, name: str) -> str | None:
    """Where the Hugging Face cache holds a repository's file, found without the network."""
    file = huggingface_hub.try_to_load_from_cache(repository, name) if repository else None
    return file if isinstance(file, str) else None


def published_folder(repository: str, *names: str) -> Path:
    """The cache's folder with these files. Asking the hub for news would stall a node with no network."""
    files = [
        cached_file(repository, name) or huggingface_hub.hf_hub_download(repository, name) for name in names
    ]
    return Path(files[0]).parent


def _read(file: str) -> Any:
    if Path(file).is_dir():
        return {key: tensor for part in _files_in(Path(file)) for key, tensor in _read(str(part)).items()}
    try:
        if Path(file).suffix == ".safetensors":
            return load_file(file)
        with torch.serialization.safe_globals([Namespace]):  # Training scripts keep their arguments in one.
            checkpoint = torch.load(file, map_location="cpu", weights_only=True)
    # A file of another kind can raise anything in the unpickler.
    except Exception as error:
        if isinstance(error, pickle.UnpicklingError) and (named := re.search(r"GLOBAL (\S+)", str(error))):
            raise LabelwiseError(
                f"{file} holds a pickled {named[1]}, and unpickling could run code. If you trust the file, "
                "open it with torch.load(FILE, weights_only=False), torch.save its state_dict alone, and "
                "give that file."
            ) from error
        raise LabelwiseError(
            f"{file} cannot be read as weights: it is damaged, or is no file of tensors. "
            "Give a .safetensors file, or a state_dict or checkpoint that torch.save wrote."
        ) from error
    sections = (checkpoint.get(name) for name in _SECTIONS) if isinstance(checkpoint, Mapping) else ()
    return next((section for section in sections if isinstance(section, Mapping)), checkpoint)


def _files_in(folder: Path) -> list[Path]:
    """What `save_pretrained` wrote: one file, or the shards that its index names."""
    for name in _SAVED_NAMES:
        if (folder / name).is_file():
            return [folder / name]
        if (index := folder / f"{name}.index.json").is_file():
            return [folder / shard for shard in set(json.loads(index.read_bytes())["weight_map"].values())]
    raise LabelwiseError(f"{folder} holds no {' or '.join(_SAVED_NAMES)}. Name the file of weights itself.")


def _tensors(stored: Any, key: str = "") -> Iterator[tuple[str, Tensor]]:
    """Nested dictionaries as dotted keys, so that a section of any name is one more prefix."""
    if isinstance(stored, Tensor):
        yield key.removeprefix("."), stored
    elif isinstance(stored, Mapping):
        for name, value in stored.items():
            yield from _tensors(value, f"{key}.{name}")


def _prefixes(state: State, wanted: Collection[str]) -> list[str]:
    """The prefixes under which the most wanted tensors are found, in the file's order."""
    votes = Counter(
        key[:start]
        for key in state
        for start in (0, *(dot.end() for dot in re.finditer(r"\.", key)))
        if key[start:] in wanted
    )
    most = max(votes.values(), default=0)
    if most <= _LEAST_SHARE_UNDER_PREFIX * len(wanted):
        return [""]
    return [prefix for prefix, count in votes.items() if count == most]


def _mismatches(network: nn.Module, state: State) -> tuple[list[str], list[str], list[str]]:
    """The keys that are missing, unexpected, and of another shape."""
    wanted = network.state_dict()
    # Older files lack batch norm's counter, and hold buffers that networks now compute.
    missing = [key for key in wanted if key not in state and not key.endswith("num_batches_tracked")]
    extra = state.keys() - wanted.keys() - dict(network.named_buffers()).keys()
    # A head of any name: a part that the network lacks, with matrices and nothing of a higher rank.
    heads = {_top(key) for key in extra if state[key].ndim == 2}
    heads -= {_top(key) for key in state if key in wanted or state[key].ndim > 2}
    unexpected = [key for key in extra if not _HEAD.search(_top(key)) and _top(key) not in heads]
    misshapen = [key for key in wanted if key in state and state[key].shape != wanted[key].shape]
    return missing, unexpected, misshapen


def _top(key: str) -> str:
    return key.partition(".")[0]
