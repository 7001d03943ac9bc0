"""A report as one HTML file that needs nothing else, and may load nothing else."""

import base64
import hashlib
from pathlib import Path

from memrepro import __version__
from memrepro.core.outputs import begins, legible
from memrepro.report.blocks import Report
from memrepro.report.questions import Line, columns

ASSETS = Path(__file__).with_name("assets")
is_html_report = begins(
    r'\s*<!doctype html>.*</head>\s*<body>\s*<header>\s*<p class="brand">memrepro report</p>'
)


def to_html(report: Report, lines: list[Line], about_answers: str) -> str:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    templates = Environment(
        loader=FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    style, script = ((ASSETS / name).read_text(encoding="utf-8") for name in ("report.css", "browser.js"))
    names = columns(shareable=False)
    page = templates.get_template("report.html").render(
        report=report,
        version=__version__,
        style=style,
        script=script,
        policy=f"default-src 'none'; img-src data:; style-src {_source(style)}; script-src {_source(script)}",
        answers={"columns": names, "rows": [[getattr(line, name) for name in names] for line in lines]},
        about_answers=about_answers,
    )
    return legible(page)


def _source(inline: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"
