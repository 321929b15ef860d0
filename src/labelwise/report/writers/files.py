"""Every file of a report, by its path in the report's folder."""

import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace

from matplotlib.figure import Figure

from labelwise import console
from labelwise.drawing.style import styled
from labelwise.report.section import Section
from labelwise.report.writers.csv_file import table_csv
from labelwise.report.writers.latex import table_latex
from labelwise.report.writers.markdown import report_markdown
from labelwise.report.writers.page import report_page

PAGE, MARKDOWN = "index.html", "report.md"
_TITLE = "labelwise report"


def report_files(preface: Sequence[str], sections: Sequence[Section]) -> dict[str, bytes]:
    sections = _with_file_names(sections)
    files, pngs = {}, {}
    for table in (table for section in sections for table in section.tables):
        files[f"tables/{table.name}.csv"] = _encoded(table_csv(table))
        files[f"tables/{table.name}.tex"] = _encoded(table_latex(table))
    plots = [plot for section in sections for plot in section.plots]
    for plot in console.progress(plots, "Drawing", len(plots)):
        pngs[plot.name], files[f"figures/{plot.name}.pdf"] = _png_and_pdf(plot.name, plot.figure)
        files[f"figures/{plot.name}.png"] = pngs[plot.name]
    files[MARKDOWN] = _encoded(report_markdown(_TITLE, preface, sections))
    files[PAGE] = _encoded(report_page(_TITLE, preface, sections, pngs))
    return files


def _encoded(text: str) -> bytes:
    # A folder's name need not be valid UTF-8.
    return text.encode(errors="replace")


def _with_file_names(sections: Sequence[Section]) -> list[Section]:
    """The sections, with names that are safe on any file system and taken once."""
    taken: set[tuple[str, str]] = set()

    def unique(folder: str, name: str) -> str:
        candidate = stem = re.sub(r"[^a-z0-9_-]+", "_", name.lower())[:100]
        copies = 1
        while (folder, candidate) in taken:
            copies += 1
            candidate = f"{stem}-{copies}"
        taken.add((folder, candidate))
        return candidate

    return [
        replace(
            section,
            tables=[replace(table, name=unique("tables", table.name)) for table in section.tables],
            plots=[replace(plot, name=unique("figures", plot.name)) for plot in section.plots],
        )
        for section in sections
    ]


@styled()
def _png_and_pdf(name: str, figure: Figure) -> tuple[bytes, bytes]:
    png, pdf = io.BytesIO(), io.BytesIO()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        figure.savefig(png, format="png")
        # The layout is settled now, and costs as much as the drawing.
        figure.set_layout_engine("none")
        figure.savefig(pdf, format="pdf", dpi=300, metadata={"CreationDate": None})
    no_glyph = "no installed font has some of its characters. Install one, such as Noto Sans CJK."
    for message in dict.fromkeys(no_glyph if "Glyph" in str(w.message) else str(w.message) for w in caught):
        console.warn(f"figures/{name}: {message}")
    return png.getvalue(), pdf.getvalue()
