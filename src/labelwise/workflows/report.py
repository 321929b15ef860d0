"""`labelwise report`: from runs and sweeps to tables, figures and one page."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from labelwise import console
from labelwise.drawing.style import styled
from labelwise.errors import LabelwiseError
from labelwise.report import (
    active,
    beta_figures,
    claims,
    classification,
    correlation,
    data_curves,
    examples,
    inventory,
    model_page,
    ood,
    uncertainty,
)
from labelwise.report.ood_results import find_benchmarks
from labelwise.report.runs import Group, find_runs, grouped
from labelwise.report.section import Section
from labelwise.report.settings import file_names, titles
from labelwise.report.writers.files import MARKDOWN, PAGE, report_files
from labelwise.report.writers.folder import refuse_taken, write_report

Builders = dict[str, Callable[[], Section | None]]


def report(paths: Sequence[Path], out: Path, *, overwrite: bool = False) -> Path:
    """Write the report into the folder `out`, and return the path of its page."""
    refuse_taken(out, (PAGE, MARKDOWN), overwrite=overwrite)
    runs, notes = find_runs(paths)
    groups = grouped(runs)
    notes += inventory.notes(groups)
    sections = []
    with styled():
        for name, build in _builders(groups).items():
            try:
                sections.append(build())
            except LabelwiseError as error:
                notes.append(f"Left out of the report, {name}: {error}")
    for note in notes:
        console.warn(note)
    files = report_files([inventory.overview(groups), *notes], [section for section in sections if section])
    write_report(out, files, overwrite=overwrite)
    return out / PAGE


def _builders(groups: Sequence[Group]) -> Builders:
    benchmarks = find_benchmarks(groups)
    verdicts: Builders = {"the claims": partial(claims.section, groups, benchmarks)}
    tables: Builders = {
        "Table 1": partial(ood.section, benchmarks),
        "Table 2": partial(classification.section, groups),
        "Figure 9": partial(data_curves.section, groups),
        "the benchmark for uncertainty": partial(uncertainty.section, groups),
        "active learning": partial(active.section, groups),
    }
    pictures: Builders = {
        "the examples": partial(examples.section, groups),
        "the class correlation": partial(correlation.section, groups),
    }
    models, labels = _model_builders(groups)
    # One model's page opens with that model, and a sweep's with what the sweep decides.
    if len(groups) == 1:
        body = models | pictures | labels | tables | verdicts
    else:
        body = verdicts | tables | pictures | models | labels
    return body | {"Figures 6–8": beta_figures.section, "the runs": partial(inventory.section, groups)}


def _model_builders(groups: Sequence[Group]) -> tuple[Builders, Builders]:
    if len(groups) > model_page.MODELS_IN_DETAIL:
        return {}, {}
    models = model_page.by_estimator(groups)
    settings = [model.settings for model in models]
    in_examples = [cast["typeii"].settings | {"estimator": "trained"} for cast in examples.casts(groups)]
    summaries: Builders = {}
    labels: Builders = {}
    for model, title, suffix in zip(models, titles(settings), file_names("", settings), strict=True):
        # With the trained a and b, a model's own gallery would repeat the paper's.
        with_gallery = model.settings not in in_examples
        summaries[title] = partial(model_page.section, model, title, suffix, with_gallery=with_gallery)
        labels[f"the labels of {title}"] = partial(model_page.label_section, model, title, suffix)
    return summaries, labels
