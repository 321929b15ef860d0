"""Every file of a report, by its path in the report's folder."""

import io
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from matplotlib.figure import Figure

from labelwise import console
from labelwise.drawing.style import DPI, styled
from labelwise.report.section import Plot, Section, Table
from labelwise.report.writers.csv_file import table_csv
from labelwise.report.writers.latex import table_latex
from labelwise.report.writers.markdown import report_markdown
from labelwise.report.writers.page import report_page
from labelwise.report.writers.rewording import reworded

PAGE, MARKDOWN = "index.html", "report.md"
_TITLE = "labelwise report"

Part = TypeVar("Part", Table, Plot)


def report_files(
    preface: Sequence[str], sections: Sequence[Section], for_others: Callable[[str], str] = str
) -> dict[str, bytes]:
    """The page and its Markdown are made to be sent on, so their every text goes through `for_others`."""
    tables: dict[str, Table] = {}
    plots: dict[str, Plot] = {}
    sections = [
        replace(
            section,
            tables=_filed(section.tables, tables),
            files=_filed(section.files, tables),
            plots=_filed(section.plots, plots),
        )
        for section in sections
    ]
    preface, shown = (
        reworded(preface, for_others),
        [reworded(it, for_others) for it in sections if it.is_shown],
    )
    files: dict[str, bytes] = {}
    texts: dict[str, str] = {}
    for name, table in tables.items():
        texts |= {f"tables/{name}.csv": table_csv(table), f"tables/{name}.tex": table_latex(table)}
    for name, plot in console.progress(plots.items(), "Drawing", len(plots)):
        files[f"figures/{name}.png"], files[f"figures/{name}.pdf"] = _png_and_pdf(name, plot.figure)
    texts[MARKDOWN] = report_markdown(_TITLE, preface, shown)
    texts[PAGE] = report_page(_TITLE, preface, shown, files)
    # A folder's name need not be valid UTF-8.
    return files | {name: text.encode(errors="replace") for name, text in texts.items()}


def _filed(parts: Sequence[Part], taken: dict[str, Part]) -> list[Part]:
    """Add the parts to `taken`, under names that are new there and safe on any file system."""
    for part in parts:
        name = stem = re.sub(r"[^a-z0-9_-]+", "_", part.name.lower())[:100]
        copies = 1
        while name in taken:
            copies += 1
            name = f"{stem}-{copies}"
        taken[name] = replace(part, name=name)
    return list(taken.values())[len(taken) - len(parts) :]


@styled()
def _png_and_pdf(name: str, figure: Figure) -> tuple[bytes, bytes]:
    png, pdf = io.BytesIO(), io.BytesIO()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        # With a layout engine, even the one called "none", each save would draw the figure twice.
        if layout := figure.get_layout_engine():
            figure.set_dpi(DPI)
            layout.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(png, format="png")
        figure.savefig(pdf, format="pdf", dpi=300, metadata={"CreationDate": None})
    no_glyph = "no installed font has some of its characters. Install one, such as Noto Sans CJK."
    for message in dict.fromkeys(no_glyph if "Glyph" in str(w.message) else str(w.message) for w in caught):
        console.warn(f"figures/{name}: {message}")
    return png.getvalue(), pdf.getvalue()
