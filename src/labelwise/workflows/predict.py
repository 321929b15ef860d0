"""`labelwise predict`: from images to a file of results, in the same memory for any number of them."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import astuple, dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from labelwise import atomic, claims, console
from labelwise.data.label_files.answers import read_answers
from labelwise.data.table.own_columns import listing
from labelwise.errors import LabelwiseError
from labelwise.inference import label_studio_tasks as label_studio
from labelwise.inference.batch_check import counts_of
from labelwise.inference.image_files import ImageFile, ImageFiles
from labelwise.inference.known import Known
from labelwise.inference.predictor import Predictor
from labelwise.inference.promise_messages import ASSUMPTION
from labelwise.inference.promises import Grant, Promise
from labelwise.inference.result_files import Writer, writer_for
from labelwise.inference.shards import NUMBER_FORMAT, Receipt, Shard, Shards
from labelwise.inference.tagger import Tagger, load_predictor
from labelwise.model.assessment import NO_BETA, Assessment, Floats
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import model_digest
from labelwise.runs.predictions import keyword_paths_in
from labelwise.runtime.devices import Runtime
from labelwise.uncertainty.decisions import ANSWERS
from labelwise.workflows import Outcome
from labelwise.workflows.inputs import Inputs


def predict(
    run_path: Path,
    images: Sequence[Path],
    out: Path,
    *,
    precision: float | None = None,
    recall: float | None = None,
    per_label: bool = True,
    false_alarm_rate: float | None = None,
    device: str = "auto",
    float32: bool = False,
    **writing: Any,
) -> Outcome:
    """`writing` is as for `write_results`."""
    promise, run = Promise.of(precision, recall, per_label), RunFolder(run_path)

    def opened() -> tuple[Predictor, str]:
        runtime = Runtime.choose(device, "32-true" if float32 else "auto")
        return load_predictor(run_path, runtime), model_digest(run_path)

    files, inputs = ImageFiles(images, run), Inputs([run], images)
    writing["keyword_paths"] = keyword_paths_in(run.split_path("train"))
    return write_results(
        opened, files, inputs, out=out, promise=promise, false_alarm_rate=false_alarm_rate, **writing
    )


def write_results(
    opened: Callable[[], tuple[Predictor, str]],
    files: ImageFiles,
    inputs: Inputs,
    *,
    out: Path,
    promise: Promise | None = None,
    false_alarm_rate: float | None = None,
    answers: Path | None = None,
    keyword_paths: tuple[str, ...] = (),
    heatmaps: Path | None = None,
    shard_size: int | None = None,
    overwrite: bool = False,
    for_app: Sequence[str] = (),
) -> Outcome:
    """`opened` gives the model and what identifies it. That is slow, so the paths are checked first.

    `for_app` are the folder and the further words with which `labelwise label` would go on from names.
    """
    write, is_for_label_studio = writer_for(out, files), out.suffix.lower() == label_studio.TASKS_SUFFIX
    config = label_studio.config_path(out)
    if heatmaps and heatmaps.resolve().is_relative_to(out.resolve()):
        raise LabelwiseError(f"--heatmaps {heatmaps} is, or lies in, --out {out}. Choose another folder.")
    given = read_answers(answers) if answers else None
    claims.refuse_inputs([out], [each.path for each in given or ()])
    with ExitStack() as claimed:
        if shard_size is None:
            table = claimed.enter_context(claims.claimed_file(out, inputs, overwrite=overwrite))
        (predictor, digest), overlays = opened(), None
        grant = predictor.grant(promise, false_alarm_rate)
        known = Known.of(given, keyword_paths, files, predictor.labels)
        interface = (
            is_for_label_studio and label_studio.labelling_config(predictor.labels, keyword_paths).encode()
        )
        if interface and shard_size is None:
            claimed.enter_context(claims.claimed_file(config, inputs, overwrite=overwrite)).write_bytes(
                interface
            )
        if heatmaps:
            from labelwise.report.heat_map_files import claimed_overlays  # It imports matplotlib.

            overlays = claimed.enter_context(
                claimed_overlays(heatmaps, files, predictor.labels, inputs, overwrite=overwrite)
            )
        take_maps = None if overlays is None else overlays.write
        job = _Job(predictor, write, grant, false_alarm_rate, known, take_maps)

        if shard_size is None:
            counts: Counter[str] | None = job.written(job.results(files), nullcontext(table))
        else:
            settings = {
                "model": digest,
                "promise": list(astuple(promise)) if promise else [None, None, False],
                "false-alarm rate": false_alarm_rate,
                NUMBER_FORMAT: predictor.number_format,
            }
            derived: list[object] = [grant.yes.tolist(), grant.no.tolist()] if grant else []
            derived += [label_studio.served_folder(files).name] if is_for_label_studio else []
            shards = Shards(out, files, shard_size, settings, derived + known.stamps)
            shards.claim(inputs, overwrite)
            if interface:
                atomic.write_bytes(config := out / f"_{config.name}", interface)
            counts = job.written_in_shards(shards)
        if counts is None:
            return Outcome(f"This process's shards of {out} are written. Others are still to come.")
        if not counts:
            raise LabelwiseError(f"No image could be read, so {out} was not written.")

    is_rough, final = isinstance(predictor, Tagger), known.as_written(counts)
    found = f"Tags: {final['tags']:,}" if is_rough else f"Unfamiliar: {counts['unfamiliar']:,}"
    lines = [f"Wrote {out}. Images: {counts['images']:,}. {found}."]
    if overlays is not None:
        lines[0] += f" Heat maps in {heatmaps}: {len(overlays):,}."
    if is_for_label_studio:
        lines.append(label_studio.steps(out, config, label_studio.served_folder(files)))
    elif counts["without a Beta"]:
        console.note(NO_BETA)
    verdict, grant, _ = predictor.judged(counts, false_alarm_rate, grant)
    if grant:
        lines += [grant.text, *[ASSUMPTION] * grant.stands, _work_left(final)]
    if is_rough:
        verdict = _next_steps(out, for_app or ["IMAGES", "--labels", listing(predictor.labels, ",")])
    return Outcome("\n".join([*lines, verdict]), counts["images"], len(files))


@dataclass(frozen=True)
class _Job:
    predictor: Predictor
    write: Writer
    grant: Grant | None
    false_alarm_rate: float | None
    known: Known
    take_maps: Callable[[Assessment, Floats], None] | None

    def results(self, files: ImageFiles | list[ImageFile]) -> Iterator[Assessment]:
        return self.predictor.results(files, self.false_alarm_rate, self.grant, self.take_maps)

    def written(self, results: Iterator[Assessment], file: AbstractContextManager[Path]) -> Counter[str]:
        """The counts of what went into the file. With no result, there is neither."""
        counts: Counter[str] = Counter()

        def counted(result: Assessment) -> Assessment:
            final = self.known.laid_over(result)
            counts.update(counts_of(result) + self.known.counts_of(final))
            return final

        if first := next(results, None):
            with file as partial:
                self.write(partial, map(counted, chain([first], results)))
        return counts

    def written_in_shards(self, shards: Shards) -> Counter[str] | None:
        for shard in shards.own():
            # An image may have been skipped for a cause that has passed. The others are named again.
            if not (receipt := shard.receipt()) or any(self.results(receipt.skipped)):
                shard.clear()
                shard.finish(self._receipt_for(shard))
                console.note(f"Finished {shard.path}.", on_every_rank=True)
        return shards.counts()

    def _receipt_for(self, shard: Shard) -> Receipt:
        read: set[str] = set()

        def noted(result: Assessment) -> Assessment:
            read.update(result.images)
            return result

        counts = self.written(map(noted, self.results(shard.files)), atomic.replacing(shard.path))
        return Receipt(counts, [file for file in shard.files if file.name not in read])


def _next_steps(out: Path, for_app: Sequence[str]) -> str:
    app = ["labelwise", "label", for_app[0], "--table", "labels.csv", *for_app[1:]]
    return (
        "These tags are rough: they come from the names alone, and nothing has checked them. "
        "To learn how good they are, answer a sample. To improve them, label some images.\n"
        f"  labelwise audit {shlex.quote(str(out))} --out sample.csv\n"
        f"  {shlex.join(app)}"
    )


def _work_left(counts: Counter[str]) -> str:
    cells = sum(counts[answer] for answer in ANSWERS.values())
    answers = ", ".join(f"{counts[answer]:,} {answer}" for answer in ANSWERS.values())
    return (
        f"Decisions: {answers} ({counts['ask'] / cells:.1%}). "
        f"Images with nothing to ask: {counts['settled']:,} ({counts['settled'] / counts['images']:.0%})."
    )
