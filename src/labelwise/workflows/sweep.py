"""`labelwise train -m`, before its first job: all its data must be there, and its weights in the cache."""

from collections.abc import Callable
from functools import partial

from labelwise import console
from labelwise.config import Settings
from labelwise.data.images import Decoding
from labelwise.data.sources import read_ood_sets, read_splits, require_learnable
from labelwise.errors import LabelwiseError
from labelwise.evaluation.results import check_evaluation
from labelwise.model import backbones
from labelwise.training.fit import check_training


def check_jobs(jobs: list[Settings]) -> None:
    """Raise one error that names everything that is missing."""
    console.note(f"Checking the settings, data and weights of {len(jobs)} jobs.")
    checks: dict[str, Callable[[], object]] = {}
    for job in jobs:
        check_training(job)
        check_evaluation(job)
        checks[f"{job.data!r} {job.loss.arguments.get('link') == 'dirichlet'}"] = partial(_read_data, job)
        decoding = Decoding.of(job.data.bands)
        checks[f"{job.ood!r} {decoding}"] = partial(read_ood_sets, job.ood, job.data.missing, decoding)
        checks[f"{job.backbone!r} {job.recipe.size}"] = partial(
            backbones.create_frozen, job.backbone, job.recipe.size
        )
    problems = []
    for check in checks.values():
        try:
            check()
        except LabelwiseError as error:
            problems.append(str(error))
    if problems:
        raise LabelwiseError("The sweep cannot start.\n\n" + "\n\n".join(dict.fromkeys(problems)))


def _read_data(job: Settings) -> None:
    splits, _ = read_splits(job.data, job.seed, Decoding.of(job.data.bands))
    require_learnable(splits, job.loss.arguments.get("link"))
