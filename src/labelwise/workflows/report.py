"""`labelwise report`: from runs and sweeps to tables, figures and one page."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from labelwise import console
from labelwise.errors import LabelwiseError
from labelwise.report import (
    beta_figures,
    claims,
    classification,
    correlation,
    data_curves,
    examples,
    inventory,
    model_page,
    ood,
)
from labelwise.report.ood_results import find_benchmarks
from labelwise.report.runs import Group, find_runs, grouped
from labelwise.report.section import Section
from labelwise.report.settings import file_names, titles
from labelwise.report.style import styled
from labelwise.report.writers.files import PAGE, report_files
from labelwise.report.writers.folder import check_folder, write_report

# With more models than this, a section for each would bury the comparison.
MODELS_IN_DETAIL = 3

Builders = dict[str, Callable[[], Section | None]]


def report(paths: Sequence[Path], out: Path, *, overwrite: bool = False) -> Path:
    """Write the report into the folder `out`, and return the path of its page."""
    check_folder(out)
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
    comparisons: Builders = {
        "the claims": partial(claims.section, groups, benchmarks),
        "Table 2": partial(classification.section, groups),
        "Table 1": partial(ood.section, benchmarks),
        "Figure 9": partial(data_curves.section, groups),
    }
    pictures: Builders = {
        "the examples": partial(examples.section, groups),
        "the class correlation": partial(correlation.section, groups),
    }
    models = _model_builders(groups)
    body = models | pictures | comparisons if len(groups) == 1 else comparisons | pictures | models
    return body | {"Figures 6–8": beta_figures.section, "the runs": partial(inventory.section, groups)}


def _model_builders(groups: Sequence[Group]) -> Builders:
    models = [group for group in groups if group.finished]
    if len(models) > MODELS_IN_DETAIL:
        return {}
    settings = [group.settings for group in models]
    # With the trained a and b, a model's own gallery would repeat the paper's.
    shown = [cast["typeii"] for cast in examples.casts(groups)]
    repeated = [group for group in shown if group.settings.get("estimator") == "trained"]
    return {
        title: partial(model_page.section, group, title, suffix, with_gallery=group not in repeated)
        for group, title, suffix in zip(models, titles(settings), file_names("", settings), strict=True)
    }
