"""`labelwise export`: the whole model as one ONNX file."""

from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from labelwise import claims, console
from labelwise.errors import LabelwiseError
from labelwise.inference.model import Model
from labelwise.inference.onnx_file import trial_pixels, write_onnx
from labelwise.inference.promises import Promise
from labelwise.model.assessment import NO_BETA
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_model
from labelwise.workflows import Outcome
from labelwise.workflows.inputs import Inputs


def export(
    run_path: Path,
    out: Path,
    *,
    precision: float | None = None,
    recall: float | None = None,
    per_label: bool = True,
    overwrite: bool = False,
) -> Outcome:
    """Write the file, and return a description of it."""
    if missing := [name for name in ("onnx", "onnxscript", "onnxruntime") if find_spec(name) is None]:
        raise LabelwiseError(f"Export needs {', '.join(missing)}. In a clone, run: pip install '.[onnx]'")
    if out.suffix.lower() != ".onnx":
        raise LabelwiseError(f"{out} does not end in .onnx. Choose a name that does.")
    promise, run = Promise.of(precision, recall, per_label), RunFolder(run_path)
    with claims.claimed_file(out, Inputs([run]), overwrite=overwrite) as partial:
        (classifier, posthoc), val = load_model(run_path), None
        grant = Model(classifier.labels, posthoc).grant(promise)
        with suppress(LabelwiseError):
            val = run.predictions("val", features=False).manifest
        pixels = trial_pixels(classifier.preprocessing, val)
        outputs, difference = write_onnx(classifier, posthoc, pixels, partial, grant)
    if "epistemic" not in outputs:
        console.note(NO_BETA)
    side = classifier.preprocessing.resize
    return Outcome(
        f"Wrote {out}.\nInput: pixels, N×3×{side}×{side}, RGB floats in [0, 1].\n"
        f"Outputs: {', '.join(outputs)}.\n"
        f"Under onnxruntime, the probabilities are within {difference:.1e} of PyTorch's."
        + (f"\n{grant.text}" if grant else "")
    )
