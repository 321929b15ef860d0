"""Which sections a report has, and in which order."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from labelwise.data.sources import UNMEASURED
from labelwise.drawing.style import styled
from labelwise.errors import LabelwiseError
from labelwise.paper import (
    beta_figures,
    claims,
    correlation,
    evidence,
    examples,
    figure9,
    rates,
    side_by_side,
    table1,
    table2,
)
from labelwise.paper.ood_results import find_benchmarks
from labelwise.paper.own_runs import are_the_papers, as_files, without_paper
from labelwise.paper.studies import active_section, questions_section, uncertainty_section
from labelwise.report import ensembles, inventory, model_page, other_data
from labelwise.report.card import labels, mistakes, more_labels, name_gains, quality, verdict, work
from labelwise.report.card.subject import Subject
from labelwise.report.names import short_names
from labelwise.report.runs import Group
from labelwise.report.section import Section
from labelwise.report.settings import Settings, named

# By the name that a note gives a section if it cannot be made.
Builders = dict[str, Callable[[], Section]]

_CLASSIFICATION = (
    "Average precision (AP) measures how well the true labels are ranked first, at no particular "
    "threshold. The best epoch is chosen on the images that it is measured on, so it flatters; the last "
    "epoch does not."
)
_OOD = (
    "How well each score tells the familiar images from each out-of-distribution (OOD) set. FPR95 is the "
    "share of OOD images that pass the threshold which keeps 95 % of the familiar ones. predict uses "
    "familiarity."
)


@styled()
def build_sections(groups: Sequence[Group], *, paper: bool = False) -> tuple[list[Section], list[str]]:
    """The sections that these runs allow, and a note on those that failed."""
    sections = []
    failures: dict[str, list[str]] = {}
    for name, build in _builders(groups, paper or are_the_papers(groups)).items():
        try:
            sections.append(build())
        except LabelwiseError as error:
            failures.setdefault(str(error), []).append(name)
    notes = [f"Left out of the report, {', '.join(names)}: {error}" for error, names in failures.items()]
    return [section for section in sections if section.is_shown or section.files], notes


def _builders(groups: Sequence[Group], paper: bool) -> Builders:
    shown = [cast["typeii"].settings | {"estimator": "trained"} for cast in examples.casts(groups) if paper]
    models = _models(model_page.in_detail(groups), shown)
    comparisons = (_papers if paper else _own)(groups) | {
        "the field's figures": partial(other_data.field_section, table2.on_all_data(groups)),
        "the results on other data": partial(other_data.section, groups),
        "the deep ensembles": partial(ensembles.section, table2.on_all_data(groups)),
        "the benchmark for uncertainty": partial(uncertainty_section.section, groups),
        "active learning": partial(active_section.section, groups),
        "the questions": partial(questions_section.section, groups),
        "the class correlation": partial(correlation.section, groups),
    }
    # One model's page opens with that model, and a sweep's with what the sweep decides.
    if len(groups) == 1:
        body = models | comparisons
    else:
        body = ({} if paper else {"the models": partial(verdict.overview, groups)}) | comparisons | models
    if paper:
        body |= {"the examples": partial(examples.section, groups), "Figures 6–8": beta_figures.section}
    return body | {"the runs": partial(inventory.section, groups)}


def _papers(groups: Sequence[Group]) -> Builders:
    benchmarks = find_benchmarks(groups)
    return {
        "the claims": partial(claims.section, groups, benchmarks),
        "the paper's layout": partial(side_by_side.section, groups, benchmarks),
        "Table 1": partial(table1.section, benchmarks),
        "a and b": partial(evidence.section, benchmarks),
        "Table 2": partial(table2.section, groups),
        "the head's rate": partial(rates.section, table2.on_all_data(groups)),
        "Figure 9": partial(figure9.section, groups),
    }


def _own(groups: Sequence[Group]) -> Builders:
    """The same comparisons and files, without the paper."""
    benchmarks = find_benchmarks(groups)
    return {
        "average precision": lambda: without_paper(
            table2.section(groups, with_paper=False), "Average precision", _CLASSIFICATION
        ),
        "OOD detection": lambda: without_paper(table1.section(benchmarks), "Unfamiliar images", _OOD),
        "more data": lambda: without_paper(figure9.section(groups), "More data", figure9.INTRODUCTION),
        "tables/claims.csv": lambda: as_files(claims.section(groups, benchmarks)),
    }


def _models(models: Sequence[Group], in_examples: Sequence[Settings]) -> Builders:
    """Each model's card and details. A gallery is left out where it would repeat the paper's examples."""
    builders: Builders = {}
    names = short_names([model.settings for model in models]) if len(models) > 1 else [""] * len(models)
    for (model, _, suffix), name in zip(named(models), names, strict=True):
        subject = Subject(model.runs[0], suffix)
        parts = {
            "the verdict": partial(verdict.section, subject, len(model.runs)),
            "the work saved": partial(work.section, subject),
            "the quality": partial(quality.section, subject),
            "the labels": partial(labels.section, subject),
            "the mistakes": partial(mistakes.section, subject),
            "the names": partial(name_gains.section, subject),
            "the learning curve": partial(more_labels.section, subject),
            "the details": partial(
                model_page.section, model, suffix, with_gallery=model.settings not in in_examples
            ),
        }
        if model.runs[0].metric("val", "images") == 0:
            parts = {
                "the verdict": partial(Section, verdict.TITLE, answer=f"{verdict.UNKNOWN}. {UNMEASURED}")
            }
        builders |= {
            part + (name and f" of {name}"): partial(_about, name, build) for part, build in parts.items()
        }
    return builders


def _about(model: str, build: Callable[[], Section]) -> Section:
    return replace(build(), model=model)
