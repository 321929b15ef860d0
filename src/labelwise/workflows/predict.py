"""`labelwise predict`: from images to a file of results, in the same memory for any number of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from labelwise import atomic, console
from labelwise.errors import LabelwiseError
from labelwise.inference.image_files import ImageFiles
from labelwise.inference.label_studio_tasks import TASKS_SUFFIX, config_path, labelling_config
from labelwise.inference.predictor import Predictor
from labelwise.inference.promises import Decider, HeldOut, Promise
from labelwise.inference.result import NO_BETA, Result
from labelwise.inference.result_files import writer_for
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_model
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
    overwrite: bool = False,
) -> Outcome:
    write, promise = writer_for(out), Promise.of(precision, recall, per_label)
    config = config_path(out) if out.suffix.lower() == TASKS_SUFFIX else None
    for path in filter(None, (out, config)):
        atomic.refuse_overwrite(path, overwrite)
    if heatmaps:
        from labelwise.inference import overlay_files  # It imports matplotlib.

        overlay_files.refuse_taken(heatmaps, overwrite)
    classifier, posthoc = load_model(run_path)
    predictor = Predictor(classifier, posthoc, Runtime.choose(device, "32-true" if float32 else "auto"))
    files = ImageFiles(images, RunFolder(run_path))
    decider = Decider(predictor.labels, posthoc, HeldOut.in_run(run_path) if promise else None)
    terms = decider.terms(promise, false_alarm_rate)
    overlays = overlay_files.OverlayFiles(heatmaps) if heatmaps else None
    counts: Counter[str] = Counter()

    def counted() -> Iterator[Result]:
        results = predictor.results(files, false_alarm_rate, None if overlays is None else overlays.write)
        for result in map(terms.applied, results) if terms else results:
            if result.a is None and not (counts or config):
                console.note(NO_BETA)
            counts.update(_counts(result))
            yield result
        if not counts:
            raise LabelwiseError(f"No image could be read, so {out} was not written.")

    with atomic.replacing(out) as partial:
        write(partial, counted())
    lines = [f"Wrote {out}. Images: {counts['images']:,}. Unfamiliar: {counts['unfamiliar']:,}."]
    if overlays is not None:
        lines[0] += f" Heat maps in {heatmaps}: {len(overlays):,}."
    if config:
        atomic.write_text(config, labelling_config(predictor.labels))
        lines.append(f"In Label Studio, make {config} the labeling interface, and then import {out}.")
    if terms:
        lines += [terms.text, _work_left(counts)]
    lines.append(decider.verdict(counts["images"], counts["unfamiliar"], false_alarm_rate)[0])
    return Outcome("\n".join(lines), counts["images"], len(files))


def _counts(result: Result) -> dict[str, int]:
    counts = {"images": len(result), "unfamiliar": int(result.is_ood.sum())}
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
