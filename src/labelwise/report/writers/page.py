"""The whole report as one HTML page, with its pictures inside it and no script."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from labelwise.report.section import Section
from labelwise.report.writers.grid import Grid


def report_page(
    title: str, preface: Sequence[str], sections: Sequence[Section], pngs: Mapping[str, bytes]
) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    pictures = {name: b64encode(png).decode() for name, png in pngs.items()}
    return template.render(
        title=title, preface=preface, sections=sections, pictures=pictures, grid_of=Grid.of
    )
