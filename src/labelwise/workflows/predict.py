"""`labelwise predict`: from images to a file of results, in the same memory for any number of them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from labelwise import atomic, console
from labelwise.errors import LabelwiseError
from labelwise.inference.image_files import ImageFile, ImageFiles
from labelwise.inference.label_studio_tasks import TASKS_SUFFIX, config_path, labelling_config
from labelwise.inference.passes import number_format
from labelwise.inference.predictor import Predictor
from labelwise.inference.promises import Decider, HeldOut, Promise, Terms
from labelwise.inference.result import NO_BETA, Result
from labelwise.inference.result_files import Writer, writer_for
from labelwise.inference.shards import Receipt, Shard, Shards
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_model, model_digest
from labelwise.runs.predictions import Floats
from labelwise.runtime.devices import Runtime
from labelwise.uncertainty.decisions import ANSWERS
from labelwise.workflows import Outcome


def predict(
    run_path: Path,
    images: Sequence[Path],
    out: Path,
    *,
    precision: float | None = None,
    recall: float | None = None,
    per_label: bool = False,
    false_alarm_rate: float | None = None,
    device: str = "auto",
    float32: bool = False,
    heatmaps: Path | None = None,
    shard_size: int | None = None,
    overwrite: bool = False,
) -> Outcome:
    write, promise = writer_for(out), Promise.of(precision, recall, per_label)
    config = config_path(out) if out.suffix.lower() == TASKS_SUFFIX else None
    for path in filter(None, (out, config) if shard_size is None else ()):
        atomic.refuse_overwrite(path, overwrite)
    if heatmaps:
        from labelwise.inference import overlay_files  # It imports matplotlib.

        overlay_files.refuse_taken(heatmaps, overwrite)
    classifier, posthoc = load_model(run_path)
    runtime = Runtime.choose(device, "32-true" if float32 else "auto")
    predictor, files = Predictor(classifier, posthoc, runtime), ImageFiles(images, RunFolder(run_path))
    decider = Decider(predictor.labels, posthoc, HeldOut.in_run(run_path) if promise else None)
    terms = decider.terms(promise, false_alarm_rate)
    overlays = overlay_files.OverlayFiles(heatmaps) if heatmaps else None
    job = _Job(predictor, write, terms, false_alarm_rate, None if overlays is None else overlays.write)

    if shard_size is None:
        counts: Counter[str] | None = job.written(job.results(files), out)
    else:
        settings = {
            "model": model_digest(run_path),
            "promise": [precision, recall, per_label],
            "false-alarm rate": false_alarm_rate,
            "number format": str(number_format(classifier, runtime)),
        }
        shards = Shards(out, files, shard_size, settings)
        shards.claim(overwrite)
        counts = job.written_in_shards(shards)
        config = config and out / f"_{config.name}"
    if counts is None:
        return Outcome(f"This process's shards of {out} are written. Others are still to come.")
    if not counts:
        raise LabelwiseError(f"No image could be read, so {out} was not written.")

    lines = [f"Wrote {out}. Images: {counts['images']:,}. Unfamiliar: {counts['unfamiliar']:,}."]
    if overlays is not None:
        lines[0] += f" Heat maps in {heatmaps}: {len(overlays):,}."
    if config:
        atomic.write_text(config, labelling_config(predictor.labels))
        lines.append(f"In Label Studio, make {config} the labeling interface, and then import {out}.")
    elif counts["without a Beta"]:
        console.note(NO_BETA)
    if terms:
        lines += [terms.text, _work_left(counts)]
    lines.append(decider.verdict(counts["images"], counts["unfamiliar"], false_alarm_rate)[0])
    return Outcome("\n".join(lines), counts["images"], len(files))


@dataclass(frozen=True)
class _Job:
    predictor: Predictor
    write: Writer
    terms: Terms | None
    false_alarm_rate: float | None
    take_maps: Callable[[Result, Floats], None] | None

    def results(self, files: ImageFiles | list[ImageFile]) -> Iterator[Result]:
        results = self.predictor.results(files, self.false_alarm_rate, self.take_maps)
        return map(self.terms.applied, results) if self.terms else results

    def written(self, results: Iterator[Result], path: Path) -> Counter[str]:
        """The counts of what went into the file. With no result, there is neither."""
        counts: Counter[str] = Counter()

        def counted(result: Result) -> Result:
            counts.update(_counts(result))
            return result

        if first := next(results, None):
            with atomic.replacing(path) as partial:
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

        def noted(result: Result) -> Result:
            read.update(result.images)
            return result

        counts = self.written(map(noted, self.results(shard.files)), shard.path)
        return Receipt(counts, [file for file in shard.files if file.name not in read])


def _counts(result: Result) -> dict[str, int]:
    counts = {"images": len(result), "unfamiliar": int(result.is_ood.sum())}
    if result.a is None:
        counts["without a Beta"] = len(result)
    if result.decision is not None:
        counts |= {answer: int((result.decision == answer).sum()) for answer in ANSWERS.values()}
        counts["settled"] = int((result.decision != "ask").all(1).sum())
    return counts


def _work_left(counts: Counter[str]) -> str:
    cells = sum(counts[answer] for answer in ANSWERS.values())
    answers = ", ".join(f"{counts[answer]:,} {answer}" for answer in ANSWERS.values())
    return (
        f"Decisions: {answers} ({counts['ask'] / cells:.1%}). "
        f"Images that need no look: {counts['settled']:,} ({counts['settled'] / counts['images']:.0%})."
    )
