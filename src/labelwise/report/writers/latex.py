"""A table to `\\input` into a paper."""

import re
from itertools import accumulate
from typing import Any

import pandas as pd

from labelwise.report.section import Table
from labelwise.report.writers.grid import Grid

# pandas' own escaping knows no symbols, and lets brackets and dashes through.
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
    # After \\ or a rule, these would be read as its options.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
    | {"–": "--", "…": r"\dots{}"}
    | {"±": r"$\pm$", "−": "$-$", "×": r"$\times$", "≥": r"$\geq$", "≤": r"$\leq$"}
    | {"↓": r"$\downarrow$", "↑": r"$\uparrow$", "→": r"$\to$", "₁": "$_1$", "₂": "$_2$"}
    | {"α": r"$\alpha$", "ρ": r"$\rho$", "μ": r"$\mu$", "σ": r"$\sigma$", "ε": r"$\varepsilon$"}
)


def escaped(text: str) -> str:
    return re.sub("-(?=-)", "-{}", " ".join(text.split())).translate(_ESCAPES)


def table_latex(table: Table) -> str:
    grid = Grid(table)
    caption, label = escaped(re.sub(r"^Table \d+\. ", "", table.caption)), f"tab:{table.name}"
    notes = [rf"\par\noindent{{\footnotesize {escaped(note)}\par}}" for note in grid.notes]
    # A float cannot break across pages.
    if grid.is_long:
        body = _tabular(grid, environment="longtable", caption=caption, label=label)
        lines = [r"% Needs \usepackage{booktabs,longtable}.", rf"{{\footnotesize{body}}}", *notes]
    else:
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}.",
            *(r"\begin{table*}", rf"\caption{{{caption}}}\label{{{label}}}", r"\smallskip"),
            r"\centerline{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *(_tabular(grid) + "}}", r"\smallskip", *notes, r"\end{table*}"),
        ]
    return "\n".join(lines) + "\n"


def _tabular(grid: Grid, **options: Any) -> str:
    frame = pd.DataFrame(grid.rows).map(escaped)
    groups, headings = [*map(escaped, grid.groups)], [*map(escaped, grid.headings)]
    # pandas draws no rules inside a table, so they go before the first cell of the row below them.
    frame.loc[grid.rules, 0] = "\\midrule\n" + frame.loc[grid.rules, 0]
    if grid.spans:
        ends = zip(grid.spans, accumulate(span for _, span in grid.spans), strict=True)
        rules = [rf"\cmidrule(lr){{{end - span + 1}-{end}}}" for (group, span), end in ends if group]
        headings[0] = f"{' '.join(rules)}\n{headings[0]}"
    frame.columns = pd.MultiIndex.from_arrays([groups, headings]) if grid.spans else pd.Index(headings)
    align = "".join("r" if numeric else "l" for numeric in grid.is_numeric)
    with pd.option_context("styler.render.max_elements", frame.size):  # Beyond it, rows are dropped.
        latex = frame.style.hide().to_latex(column_format=align, hrules=True, multicol_align="c", **options)
    return str(latex).strip()
