"""A table to `\\input` into a paper."""

import re

from labelwise.report.section import Table
from labelwise.report.writers.grid import Grid

# A float cannot break across pages.
_ROWS_A_PAGE = 45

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
    grid = Grid.of(table)
    alignment = "".join("r" if numeric else "l" for numeric in grid.is_numeric)
    caption = escaped(re.sub(r"^Table \d+\. ", "", table.caption))
    caption = rf"\caption{{{caption}}}\label{{tab:{table.name}}}"
    head = [r"\toprule", *_upper_headings(grid), _row(grid.headings), r"\midrule"]
    body = []
    for i, row in enumerate(grid.rows):
        body += [r"\midrule"] * (i in table.rules) + [_row([cell.text for cell in row])]
    notes = [*(f"({letter}) {text}" for letter, text in grid.footnotes.items()), *table.notes]
    foot = [rf"\par\noindent{{\footnotesize {escaped(note)}\par}}" for note in notes]
    if len(grid.rows) > _ROWS_A_PAGE:
        lines = [
            r"% Needs \usepackage{booktabs,longtable}.",
            rf"{{\footnotesize\begin{{longtable}}{{{alignment}}}",
            *(caption + r" \\", *head, r"\endfirsthead", *head, r"\endhead"),
            *(*body, r"\bottomrule", r"\end{longtable}}", *foot),
        ]
    else:
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}.",
            *(r"\begin{table*}", caption, r"\smallskip"),
            r"\centerline{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *(rf"\begin{{tabular}}{{{alignment}}}", *head, *body, r"\bottomrule", r"\end{tabular}}}"),
            *(r"\smallskip", *foot, r"\end{table*}"),
        ]
    return "\n".join(lines) + "\n"


def _row(cells: list[str]) -> str:
    return " & ".join(map(escaped, cells)) + r" \\"


def _upper_headings(grid: Grid) -> list[str]:
    cells, rules, start = [], [], 1
    for heading, span in grid.spans:
        cells.append(rf"\multicolumn{{{span}}}{{c}}{{{escaped(heading)}}}")
        if heading:
            rules.append(rf"\cmidrule(lr){{{start}-{start + span - 1}}}")
        start += span
    return [" & ".join(cells) + r" \\", " ".join(rules)] if cells else []
