"""Scores as terminal tables."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from memrepro.cli.terminal import out
from memrepro.core.results import Finding, Result
from memrepro.report import tables
from memrepro.report.blocks import Block, Bullets, Table, Text
from memrepro.report.requirements import requirement_blocks
from memrepro.scoring import wording
from memrepro.scoring.summary import ArmSummary, summarise

_SEVERITY_STYLES = {"error": "red", "warning": "yellow", "info": ""}
_TONE_STYLES = {"plain": "", "strong": "bold", "aside": "dim", "alarm": "red"}


def say(text: str, style: str = "", console: Console = out) -> None:
    console.print(text, style=style)


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[str]], *, labels: int = 1, console: Console = out
) -> None:
    """The first `labels` columns are words; the rest are figures."""
    table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, header in enumerate(headers):
        table.add_column(header, justify="left" if index < labels else "right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console.print()
    console.print(table, soft_wrap=False)


def print_blocks(blocks: Iterable[Block], console: Console = out) -> None:
    for block in blocks:
        match block:
            case Text(text, tone):
                say(text, _TONE_STYLES[tone], console)
            case Bullets(title, lines):
                say("\n  - ".join([f"{title}:", *lines]), console=console)
            case Table(headers, rows, labels):
                print_table(headers, rows, labels=labels, console=console)


def print_arms(result: Result, *, brief: bool = False) -> None:
    summaries = summarise(result)
    say(wording.headline(result), "bold")
    print_scores(summaries)
    print_blocks(requirement_blocks(result))
    if not brief:
        print_blocks([*tables.categories(summaries), *tables.causes(result), *tables.costs(summaries)])
    if caveats := wording.caveats(result, summaries):
        say("\n".join(["", *caveats]))


def print_scores(summaries: list[ArmSummary]) -> None:
    print_blocks(tables.scores(summaries))


def print_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        say(f"{finding.severity} [{finding.code}] {finding.message}", _SEVERITY_STYLES[finding.severity])
