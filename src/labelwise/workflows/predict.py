"""`labelwise predict`: from images to a file of results, in the same memory for any number of them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from labelwise import atomic, console
from labelwise.errors import LabelwiseError
from labelwise.inference.image_files import ImageFiles
from labelwise.inference.predictor import Predictor
from labelwise.inference.result import NO_BETA, Result
from labelwise.inference.result_files import writer_for
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_model
from labelwise.runtime.devices import Runtime
from labelwise.workflows import Outcome


def predict(
    run_path: Path,
    images: Sequence[Path],
    out: Path,
    *,
    false_alarm_rate: float | None = None,
    device: str = "auto",
    float32: bool = False,
    heatmaps: Path | None = None,
    overwrite: bool = False,
) -> Outcome:
    write = writer_for(out)
    atomic.refuse_overwrite(out, overwrite)
    if heatmaps:
        from labelwise.inference import overlay_files  # It imports matplotlib.

        overlay_files.refuse_taken(heatmaps, overwrite)
    predictor = Predictor(*load_model(run_path), Runtime.choose(device, "32-true" if float32 else "auto"))
    files = ImageFiles(images, RunFolder(run_path))
    overlays = overlay_files.OverlayFiles(heatmaps, predictor) if heatmaps else None
    written = unfamiliar = 0

    def counted() -> Iterator[Result]:
        nonlocal written, unfamiliar
        for result in predictor.results(files, false_alarm_rate):
            if result.a is None and not written:
                console.note(NO_BETA)
            written += len(result)
            unfamiliar += int(result.is_ood.sum())
            if overlays is not None:
                overlays.write(result)
            yield result
        if not written:
            raise LabelwiseError(f"No image could be read, so {out} was not written.")

    with atomic.replacing(out) as partial:
        write(partial, counted())
    text = f"Wrote {out}. Images: {written:,}. Unfamiliar: {unfamiliar:,}."
    maps = "" if overlays is None else f" Heat maps in {heatmaps}: {len(overlays):,}."
    return Outcome(text + maps, written, len(files))
