import csv
import html
import io
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from labelwise.data.images.own_pictures import REPORT_RECORD as RECORD
from labelwise.drawing.style import new_figure
from labelwise.errors import LabelwiseError
from labelwise.report.section import Footnote, Number, Plot, Section, Table
from labelwise.report.writers.csv_file import table_csv
from labelwise.report.writers.files import report_files
from labelwise.report.writers.folder import write_report
from labelwise.report.writers.latex import table_latex
from labelwise.report.writers.markdown import report_markdown

NAMES = ["[tag] *a*", r"50% & $5_#{x}~^\y", "<b>bold</b> | -- é", "=1+1"]


def table_of(names):
    rows = [
        {"Label": name, "Mine: AP ↑": Number(-0.5, 2, 0.125), "Mine: N": 1200, "Mark": Footnote(name)}
        for name in names
    ]
    return Table("names", "Table 1. Evidence₂ ↑", rows, names, blocks=names)


def test_csv_keeps_numbers_as_numbers_and_names_as_text():
    assert list(csv.reader(io.StringIO(table_csv(table_of(['=A1,"x"']))))) == [
        ["Label", "Mine: AP", "Mine: AP sd", "Mine: N", "Mark"],
        ['\'=A1,"x"', "-0.5", "0.125", "1200", '\'=A1,"x"'],
    ]


@given(st.text(r"a1_*`[]()<>|\~&#$!-+=.; ", min_size=1).map(lambda text: " ".join(text.split())).filter(bool))
def test_markdown_shows_any_name_as_it_is(name):
    markdown = report_markdown("Title", [name], [Section("Part", tables=[table_of([name])])])
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)
    for tag in ("p", "td"):
        assert html.unescape(re.search(f"<{tag}>([^<]*)</{tag}>", page)[1]) == name


def test_the_page_shows_any_name_as_it_is():
    page = report_files(NAMES, [Section(NAMES[2], NAMES[2], NAMES, [table_of(NAMES)])])["index.html"].decode()
    assert "<b>" not in page
    assert set(NAMES) <= {
        html.unescape(cell) for cell in re.findall("<td[^>]*><div>([^<]*)</div></td>", page)
    }


def test_latex_escapes_names():
    latex = table_latex(table_of(NAMES))
    assert (
        r"50\% \& \$5\_\#\{x\}\textasciitilde{}\textasciicircum{}\textbackslash{}y & $-$0.50 $\pm$" in latex
    )
    assert "\n{[}tag{]} {*}a{*} & " in latex
    assert r"\cmidrule(lr){2-3}" in latex


def test_latex_has_plain_headings_and_a_line_between_blocks():
    latex = table_latex(Table("t", "", [{"A": k, "B": "x"} for k in range(3)], blocks="aab"))
    lines = [r"A & B \\", r"\midrule", r"0 & x \\", r"1 & x \\", r"\midrule", r"2 & x \\", r"\bottomrule"]
    assert "\n".join(lines) in latex


def test_a_long_latex_table_breaks_across_pages_and_keeps_every_row():
    with pd.option_context("styler.render.max_elements", 10):
        latex = table_latex(table_of([f"name {k}" for k in range(46)]))
    assert r"\begin{longtable}" in latex
    assert re.findall(r"^name (\d+) &", latex, re.MULTILINE) == [str(k) for k in range(46)]


@pytest.mark.skipif(
    not shutil.which("pdflatex") and os.environ.get("CI") != "true", reason="pdflatex is not installed"
)
def test_short_and_long_latex_tables_compile(tmp_path):
    body = table_latex(table_of(NAMES)) + table_latex(table_of(NAMES * 20))
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx,longtable}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\\end{{document}}", "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "paper.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout


def test_a_figures_pdf_has_truetype_fonts():
    files = report_files([], [Section("Part", plots=[Plot("empty", "", new_figure()[0])])])
    assert b"/FontFile2" in files["figures/empty.pdf"]
    assert b"/Type3" not in files["figures/empty.pdf"]


def test_file_names_are_safe_and_never_shared():
    tables = [Table(name, "", [{"A": 1}]) for name in ("t-timm/Net", "T-timm:net")]
    files = report_files([], [Section("Part", tables=tables)])
    assert {"tables/t-timm_net.csv", "tables/t-timm_net-2.csv"} <= files.keys()


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != RECORD]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_a_new_report_replaces_the_earlier_one_and_nothing_else(tmp_path):
    first = {"index.html": b"1", "figures/stale.png": b"1", "tables/edited.tex": b"1"}
    write_report(tmp_path, first, [], overwrite=False)
    mine = {"figures/mine.png": b"mine", "tables/edited.tex": b"mine"}
    for name, content in mine.items():
        (tmp_path / name).write_bytes(content)
    write_report(tmp_path, {"index.html": b"2"}, [], overwrite=False)
    assert contents(tmp_path) == {"index.html": b"2"} | mine


@pytest.mark.parametrize("after_a_report", [False, True])
def test_a_users_file_is_replaced_only_on_request(tmp_path, after_a_report):
    files = {"report.md": b"new", "index.html": b"new"}
    if after_a_report:
        write_report(tmp_path, {"index.html": b"old"}, [], overwrite=False)
    (tmp_path / "index.html").write_bytes(b"mine")
    with pytest.raises(LabelwiseError, match=r"index\.html.*--overwrite"):
        write_report(tmp_path, files, [], overwrite=False)
    assert contents(tmp_path) == {"index.html": b"mine"}
    write_report(tmp_path, files, [], overwrite=True)
    assert contents(tmp_path) == files


def test_a_report_that_failed_halfway_can_be_written_again(tmp_path):
    write_report(tmp_path, {"a": b"1", "b": b"1"}, [], overwrite=False)
    (tmp_path / "figures").write_bytes(b"in the way")
    files = {"a": b"2", "figures/c": b"2", "b": b"2"}
    with pytest.raises(LabelwiseError, match="Cannot write"):
        write_report(tmp_path, files, [], overwrite=False)
    (tmp_path / "figures").unlink()
    write_report(tmp_path, files, [], overwrite=False)
    assert contents(tmp_path) == files
