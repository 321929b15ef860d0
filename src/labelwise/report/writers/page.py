"""The whole report as one HTML file, with its pictures, style and script inside it."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from hashlib import sha256
from importlib import resources

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from labelwise.report.section import Cell, Number, Section, Share, Table
from labelwise.report.writers.csv_file import table_csv
from labelwise.report.writers.grid import Grid
from labelwise.report.writers.latex import table_latex

_ALBUMS_OPEN = 4
_LARGEST_PDF = 200_000  # Bytes. A gallery's would double the page.
_TEMPLATES = Environment(
    loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_TEMPLATES.filters["base64"] = lambda content: b64encode(content).decode()
_TEMPLATES.filters["csv"] = lambda table: table_csv(table).encode(errors="replace")
_TEMPLATES.filters["latex"] = lambda table: table_latex(table).encode(errors="replace")
_TEMPLATES.tests["table"] = lambda figure: isinstance(figure, Table)
_TEMPLATES.tests["share"] = lambda cell: isinstance(cell, Share)


def report_page(
    title: str, preface: Sequence[str], sections: Sequence[Section], files: Mapping[str, bytes]
) -> str:
    """`files` holds each plot's PNG and PDF. Each link's file is inside the page, so it can be sent alone."""
    style, script = (
        resources.files(__package__).joinpath(f"page.{end}").read_text("utf-8") for end in ("css", "js")
    )
    albums = [(section.model, album) for section in sections for album in section.albums]
    return _TEMPLATES.get_template("page.html").render(
        title=title,
        preface=preface,
        sections=sections,
        files=files,
        style=Markup(style),
        script=Markup(script),
        script_digest=sha256(script.encode()).digest(),
        album_ids={(model, album.name): f"album-{i}" for i, (model, album) in enumerate(albums)},
        albums_open=_ALBUMS_OPEN,
        largest_pdf=_LARGEST_PDF,
        Grid=Grid,
        sort_key=_sort_key,
    )


def _sort_key(cell: Cell) -> float | str:
    """Of a cell in a column of numbers. An empty one sorts last, either way."""
    if isinstance(cell, Number):
        return cell.value if cell.value is not None and cell.is_defined else ""
    return cell if isinstance(cell, int) else ""
