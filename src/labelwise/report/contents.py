"""Which sections a report has, and in which order."""

from collections.abc import Callable, Sequence
from functools import partial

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
from labelwise.report.runs import Group
from labelwise.report.section import Section
from labelwise.report.settings import named

# By the name that a note gives a section if it cannot be made.
Builders = dict[str, Callable[[], Section]]


@styled()
def build_sections(groups: Sequence[Group]) -> tuple[list[Section], list[str]]:
    """The sections that these runs allow, and a note on each that failed."""
    sections, notes = [], []
    for name, build in _builders(groups).items():
        try:
            sections.append(build())
        except LabelwiseError as error:
            notes.append(f"Left out of the report, {name}: {error}")
    return [section for section in sections if section.paragraphs or section.tables or section.plots], notes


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
    models: Builders = {}
    labels: Builders = {}
    in_examples = [cast["typeii"].settings | {"estimator": "trained"} for cast in examples.casts(groups)]
    for model, title, suffix in named(model_page.in_detail(groups)):
        # With the trained a and b, a model's own gallery would repeat the paper's.
        with_gallery = model.settings not in in_examples
        models[title] = partial(model_page.section, model, title, suffix, with_gallery=with_gallery)
        labels[f"the labels of {title}"] = partial(model_page.label_section, model, title, suffix)
    # One model's page opens with that model, and a sweep's with what the sweep decides.
    if len(groups) == 1:
        body = models | pictures | labels | tables | verdicts
    else:
        body = verdicts | tables | pictures | models | labels
    return body | {"Figures 6–8": beta_figures.section, "the runs": partial(inventory.section, groups)}
