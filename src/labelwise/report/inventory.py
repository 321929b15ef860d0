"""Which runs a report rests on, and what a reader should know of them."""

from collections.abc import Sequence

from labelwise.report.model_page import MODELS_IN_DETAIL
from labelwise.report.names import short_names
from labelwise.report.runs import DIVERGED, Group
from labelwise.report.section import Footnote, Row, Section, Table
from labelwise.report.settings import named

# Copies of a run that differ by more than this in mAP are worth a note.
_SAME_RESULT = 1e-3


def notes(groups: Sequence[Group]) -> list[str]:
    """What was counted once, and where that choice matters."""
    found = []
    for group in groups:
        for copy in group.copies:
            kept = next(run for run in group.runs if run.seed == copy.seed)
            gap = abs((kept.metric("val", "map") or 0) - (copy.metric("val", "map") or 0))
            if gap > _SAME_RESULT:
                found.append(
                    f"{kept.folder.path} and {copy.folder.path} have the same settings and seed, and "
                    "different results. Only the first counts."
                )
    return found


def overview(groups: Sequence[Group]) -> str:
    runs = [run for group in groups for run in group.runs]
    text = f"{len(runs):,} run{'s' * (len(runs) > 1)} of {len(groups):,} model{'s' * (len(groups) > 1)}."
    if len(groups) == 1:
        text = f"{text.removesuffix('.')}: {next(named(groups))[1]}."
    if diverged := sum(run.diverged for run in runs):
        text += f" {diverged:,} diverged."
    if len(runs) > 1:
        text += " Runs are averaged only where they differ by their seed alone."
    if copies := sum(len(group.copies) for group in groups):
        text += f" Repeats of the same training and seed count once ({copies:,} found)."
    return text


def section(groups: Sequence[Group]) -> Section:
    rows: list[Row] = []
    for (group, title, _), name in zip(named(groups), short_names([g.settings for g in groups]), strict=True):
        for run in (*group.runs, *group.copies):
            status = "repeat" if run in group.copies else run.record["status"]
            why = Footnote(run.record["message"]) if status == DIVERGED and run.record.get("message") else ""
            folder = str(run.folder.path)
            rows.append(
                {
                    "Name": name,
                    "Model": title,
                    "Seed": str(run.seed),
                    "Status": status,
                    "Why": why,
                    "Folder": folder,
                }
            )
    advice = f"Report up to {MODELS_IN_DETAIL} models for the card, labels and gallery of each."
    table = Table("runs", "The runs that this report read.", rows)
    return Section("Runs", advice if len(groups) > MODELS_IN_DETAIL else "", tables=[table])
