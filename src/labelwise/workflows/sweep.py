"""`labelwise train -m`, before its first job: all its data must be there, and its weights in the cache."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from labelwise import console
from labelwise.config import Settings
from labelwise.data.images import Decoding
from labelwise.data.prepare import prepare
from labelwise.data.sources import DataSet, read_ood_sets, require_learnable
from labelwise.errors import LabelwiseError
from labelwise.evaluation.results import check_evaluation
from labelwise.features.formats import patch_bits
from labelwise.features.patch_files import record_type
from labelwise.model import backbones
from labelwise.model.heads import takes_patches
from labelwise.model.patches import WithPatches
from labelwise.runs.sizes import Network, run_bytes
from labelwise.training.fit import check_training
from labelwise.training.input_size import sizes_for, suited_size


@dataclass(frozen=True)
class Cost:
    run_bytes: int
    cached_bytes: dict[str, int]  # Jobs share the features that are under the same key
    images_seen: int  # Over all epochs
    kind: str  # Jobs of one kind take about as long an image


class _Data(NamedTuple):
    labels: int
    train: int
    held_out: int
    auto_size: int | None  # If the recipe leaves its size open


def check_jobs(jobs: list[Settings]) -> list[Cost]:
    """What each job will cost. Raises one error that names everything that is missing."""
    console.note("Checking the sweep's settings, data and weights.")
    for job in jobs:
        check_training(job)
        check_evaluation(job)
    needs = [_needs(job) for job in jobs]
    found, problems = {}, []
    for key, check in {key: check for each in needs for key, check in each.items()}.items():
        try:
            found[key] = check()
        except LabelwiseError as error:
            problems.append(str(error))
    if problems:
        raise LabelwiseError("The sweep cannot start.\n\n" + "\n\n".join(dict.fromkeys(problems)))
    return [_cost(job, *map(found.__getitem__, each)) for job, each in zip(jobs, needs, strict=True)]


def _needs(job: Settings) -> dict[str, Callable[[], Any]]:
    """How to read the job's data, OOD sets and backbone, under keys that jobs with the same ones share."""
    decoding, recipe = Decoding.of(job.data.bands), job.recipe
    is_auto, is_dirichlet = recipe.size == "auto", job.loss.arguments.get("link") == "dirichlet"
    return {
        f"{job.data_to_read!r} {is_dirichlet} {is_auto} {job.backbone.size}": partial(
            _data_sizes, job, decoding
        ),
        f"{job.ood!r} {decoding}": lambda: sum(
            map(len, read_ood_sets(job.ood, job.data.missing, decoding).values())
        ),
        f"{job.backbone!r} {recipe.size} {_caches_patches(job)} {recipe.five_crop}": lambda: {
            size: _network(job, size) for size in (sizes_for(job.backbone) if is_auto else [int(recipe.size)])
        },
    }


def _data_sizes(job: Settings, decoding: Decoding) -> _Data:
    whole = DataSet.read(job.data_to_read).as_trained()
    splits = prepare(whole, job.data.fraction, job.data.missing, job.seed, decoding)
    require_learnable(splits, job.loss.arguments.get("link"))
    held_out = len(splits.val) + len(splits.test or ())
    auto_size = suited_size(job.backbone, splits.train, decoding) if job.recipe.size == "auto" else None
    return _Data(len(splits.train.labels), len(splits.train), held_out, auto_size)


def _caches_patches(job: Settings) -> bool:
    return takes_patches(job.head) and (job.recipe.frozen or job.recipe.head_start == "probe")


def _network(job: Settings, size: int) -> Network:
    backbone, patches = backbones.create_frozen(job.backbone, size), 0
    if _caches_patches(job):
        rows, *rest = WithPatches(backbone.network, job.backbone.model, size).shape
        bits = patch_bits(backbone, may_round=job.trainer.precision != "32-true")
        patches = record_type((rows * (5 if job.recipe.five_crop else 1), *rest), bits).itemsize
    weights = sum(tensor.nbytes for tensor in backbone.network.state_dict().values())
    return Network(weights, backbone.features, patches)


def _cost(job: Settings, data: _Data, ood: int, networks: dict[int, Network]) -> Cost:
    (labels, train, held_out, auto_size), recipe = data, job.recipe
    network = networks[size := auto_size or int(recipe.size)]
    kind = f"{job.backbone!r} {job.head.name} {recipe.frozen} {size} {recipe.resize} {recipe.five_crop}"
    cached = {f"{kind} {job.data.changed(fraction=1)!r}": train} if recipe.head_start == "probe" else {}
    if recipe.frozen:
        cached = {f"{kind} {job.data.changed(fraction=1)!r}": train + held_out, f"{kind} {job.ood!r}": ood}
    per_epoch = max(round(train / job.data.fraction) if recipe.equal_steps else train, recipe.shortest_epoch)
    return Cost(
        run_bytes(job, network, labels, train, held_out + ood),
        {key: images * network.cached_bytes for key, images in cached.items()},
        (per_epoch + held_out) * job.trainer.max_epochs + train + held_out + ood,
        kind,
    )
