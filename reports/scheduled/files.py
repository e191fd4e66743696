"""A report in each of its formats, and as the body of a mail."""

import base64
import io
import re
from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from typing import Any

import jinja2
import polars as pl

from serfboard.periods import Period
from serfboard.reports.exports import FORMATS, write_export
from serfboard.reports.pdf import MEDIA_TYPE, TEMPLATES, typeset
from serfboard.reports.phrases import file_name
from serfboard.reports.scheduled.charts import draw
from serfboard.reports.scheduled.content import Chart, Content
from serfboard.reports.spreadsheets import write_workbook
from serfboard.settings.reports import ReportSettings

SUFFIXES = {"pdf": ".pdf", "html": ".html", "csv": ".csv", "excel-csv": ".excel.csv", "xlsx": ".xlsx"}
_MEDIA_TYPES = {format.suffix: format.media_type for format in FORMATS.values()}
_MEDIA_TYPES |= {".pdf": MEDIA_TYPE, ".html": "text/html; charset=utf-8"}


def media_type(name: str) -> str:
    return _MEDIA_TYPES[name[name.rindex(".") :]]


def report_file_name(report: ReportSettings, period: Period, part: str | None, format: str) -> str:
    own = "" if part is None else f"-{file_name(part)}"
    stem = report.name if re.fullmatch(r"\w[\w-]{0,59}", report.name, re.ASCII) else file_name(report.name)
    return f"{stem}-{period.name}{own}{SUFFIXES[format]}"


def report_file(content: Content, format: str) -> bytes:
    if format == "pdf":
        plain = _plain(content, lambda chart: draw(chart, "svg").decode())
        return typeset("report", plain | {"logo": content.logo and list(content.logo)}, content.made)
    if format == "html":
        return _html(content, lambda png: "data:image/png;base64," + base64.b64encode(png).decode())
    out = io.BytesIO()
    if format == "xlsx":
        write_workbook({name: [frame] for name, frame in _sheets(content).items()}, out)
    else:
        write_export([content.usage], format, out)
    return out.getvalue()


def mail_body(content: Content) -> dict[str, bytes]:
    """The subject, the text, the HTML, and the pictures that it names: mail readers do not show `data:` URLs."""
    pictures: dict[str, bytes] = {}

    def attach(png: bytes) -> str:
        pictures[name := f"chart{len(pictures) + 1}.png"] = png
        return f"cid:{name}@serfboard"

    html = _html(content, attach)
    figures = [
        f"{figure.label}: {figure.value}" + (f" ({figure.change})" if figure.change else "")
        for figure in content.figures
    ]
    blocks = [
        [content.subject, *content.scope],
        *([text] for text in _paragraphs(content.text)),
        [content.summary],
        figures,
    ]
    for section in content.sections:
        table = section.table
        rows = (
            [", ".join(map(": ".join, zip(table.header, row, strict=True))) for row in table.rows]
            if table and table.advice
            else []
        )
        blocks.append([section.title, *_paragraphs(section.lead), *rows])
    blocks.append(["About the data", *content.notes])
    text = "\n\n".join("\n".join(block) for block in blocks)
    return {"subject": content.subject.encode(), "text": text.encode(), "html": html, **pictures}


def _plain(content: Content, picture: Callable[[Chart], str]) -> dict[str, Any]:
    texts = ("title", "period", "scope", "subject", "made_text", "provisional", "summary", "notes")
    return {name: getattr(content, name) for name in texts} | {
        "text": _paragraphs(content.text),
        "figures": [asdict(figure) for figure in content.figures],
        "sections": [
            {
                "title": section.title,
                "lead": _paragraphs(section.lead) or [""],
                "picture": section.chart and picture(section.chart),
                "legend": [(one.name, one.color) for one in (*section.chart.series, section.chart.line) if one]
                if section.chart
                else [],
                "table": section.table and asdict(section.table),
            }
            for section in content.sections
        ],
    }


def _paragraphs(text: str) -> list[str]:
    return [" ".join(part.split()) for part in re.split(r"\n\s*\n", text) if part.strip()]


def _html(content: Content, address: Callable[[bytes], str]) -> bytes:
    logo = content.logo and address(content.logo)
    return _template().render(_plain(content, lambda chart: address(draw(chart, "png"))), logo=logo).encode()


@cache
def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(TEMPLATES)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template("report.html")


def _sheets(content: Content) -> dict[str, pl.DataFrame]:
    about = [content.subject, *content.scope, f"made {content.made_text}", *content.notes]
    sheets = {"Usage": content.usage, "Summary": content.totals}
    for name, frame in (section.sheet for section in content.sections if section.sheet):
        taken = name[:31].casefold() in {one[:31].casefold() for one in (*sheets, "About")}
        sheets[f"{len(sheets) + 1} {name}" if taken else name] = frame
    return sheets | {"About": pl.DataFrame({"about": about})}
