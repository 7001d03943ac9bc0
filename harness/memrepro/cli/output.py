"""Results on stdout, as tables or as JSON."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.segment import Segments
from rich.table import Table as RichTable

from memrepro.cli.terminal import err, out, print_json, printable
from memrepro.core.calls import Usage, total_usage
from memrepro.core.plan import Plan
from memrepro.core.results import Finding, Result
from memrepro.report import tables
from memrepro.report.blocks import Block, Bullets, Table, Text
from memrepro.report.claims import describe_best, describe_claim
from memrepro.report.rankings import HEADLINES
from memrepro.report.requirements import requirement_blocks, requirements_json
from memrepro.results.assessment import Assessment, assess, best_reachable
from memrepro.results.claims import published_tokens
from memrepro.scoring import wording
from memrepro.scoring.ranks import is_ranking_metric
from memrepro.scoring.repeats import pooled
from memrepro.scoring.summary import ArmSummary, summarise
from memrepro.scoring.wording import arms_json, work

if TYPE_CHECKING:
    from memrepro.pipeline.estimate import Forecast
    from memrepro.results.compare import Compared

LISTED_QUESTIONS = 20
_SEVERITY_STYLES = {"error": "red", "warning": "yellow", "info": ""}
_TONE_STYLES = {"plain": "", "strong": "bold", "aside": "dim", "alarm": "red"}


def say(text: str, style: str = "", console: Console = out) -> None:
    console.print(text, style=style)


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[str]], *, labels: int = 1, console: Console = out
) -> None:
    """The first `labels` columns are words; the rest are figures."""
    table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    rows = list(rows)
    columns = list(zip(headers, *rows, strict=True))
    words, lines = (
        [
            max((cell_len(printable(part)) for cell in cells for part in cell.split(at)), default=1)
            for cells in columns
        ]
        for at in (None, "\n")
    )
    least = [*words[:labels], *lines[labels:]]  # an interval stays on one line, where there is room
    least = least if sum(least) + 2 * len(least) <= console.width + 2 else words
    for index, header in enumerate(headers):
        side: JustifyMethod = "left" if index < labels else "right"
        table.add_column(header, justify=side, min_width=least[index], no_wrap=least[index] == lines[index])
    for row in rows:
        table.add_row(*row)
    console.print()
    # A name stays whole, so that it can be copied and searched for, even if the table is then too wide.
    room = console.options.update_width(max(console.width, sum(least) + 2 * len(least)))
    console.print(Segments(console.render(table, room)), crop=False)


def print_blocks(blocks: Iterable[Block], console: Console = out) -> None:
    for block in blocks:
        match block:
            case Text(text, tone):
                say(text, _TONE_STYLES[tone], console)
            case Bullets(title, lines):
                say("\n  - ".join([f"{title}:", *lines]), console=console)
            case Table(headers, rows, labels, lists) if lists:  # a terminal has no room for them beside it
                print_table(headers[:-lists], (row[:-lists] for row in rows), labels=labels, console=console)
                for row in rows:
                    listed = (line for cell in row[-lists:] for line in cell.splitlines() if line != "none")
                    say(f"{row[0]}: {'; '.join(listed)}", console=console)
            case Table(headers, rows, labels):
                print_table(headers, rows, labels=labels, console=console)


def print_arms(result: Result, *, brief: bool = False) -> None:
    summaries = summarise(result := pooled(result))
    say(wording.headline(result), "bold")
    print_blocks(tables.scores(summaries, brief=brief))
    print_blocks(requirement_blocks(result))
    if not brief:
        print_blocks([*tables.categories(summaries), *tables.causes(result), *tables.costs(summaries)])
        print_blocks(tables.resources(result))
    if caveats := wording.caveats(result, summaries):
        say("\n".join(["", *caveats]))


def print_scores(summaries: list[ArmSummary]) -> None:
    print_blocks(tables.scores(summaries))


def print_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        say(f"{finding.severity} [{finding.code}] {finding.message}", _SEVERITY_STYLES[finding.severity])


def print_comparison(found: "Compared", *, brief: bool) -> None:
    """`brief` leaves out most of the figures of rankings."""
    from memrepro.report import comparison

    for letter, (name, result) in found.sides.items():
        say(f"{letter} is {name}, " * (len(found.sides) > 1) + wording.headline(result), "bold")
    whole = found.comparison
    pairs = [
        pair
        for pair in whole.pairs
        if not (brief and is_ranking_metric(pair.metric)) or pair.metric in HEADLINES
    ]
    print_blocks(comparison.describe(whole.model_copy(update={"pairs": pairs or whole.pairs})))
    print_blocks(comparison.describe_changes(whole.changes, LISTED_QUESTIONS))
    print_findings(found.findings)


def print_claims(result: Result, assessments: Iterable[Assessment]) -> None:
    for assessment in assessments:
        say("")
        print_blocks(describe_claim(assessment, summarise(result)))


def print_best_reachable(plan: Plan) -> None:
    """On stderr, with the rest of what a run says before it starts."""
    for assessment in best_reachable(plan):
        print_blocks(describe_best(assessment), err)


def print_run(result: Result, folder: Path, *, as_json: bool, brief: bool = False) -> None:
    result = pooled(result)
    assert result.provenance
    plan, reused = result.provenance.plan, result.provenance.reused
    if any(reused.values()):
        err.print(f"Reused from earlier starts: {work(reused)}. --fresh starts over.")
    if as_json:
        claims = [{"id": each.claim.id, "verdict": each.conclusion} for each in assess(result)]
        facts = {"run": str(folder), "status": result.status, "runtime": result.provenance.runtime}
        scores = {"arms": arms_json(result), "claims": claims, **requirements_json(result)}
        print_json({**facts, "dataset": plan.dataset.label, "reused": reused, **scores})
        return
    print_arms(result, brief=brief)
    if not plan.simulated:
        print_claims(result, assess(result))


def print_forecast(forecast: "Forecast", basis: str, *, as_json: bool) -> None:
    from memrepro.gateway.budget import price_of

    def cells(usage: Usage) -> list[str]:
        counts = (usage.calls, usage.input_tokens, usage.output_tokens)
        return [*(f"{number:,}" for number in counts), wording.dollars(usage.usd)]

    plan, arms, answerer = forecast.job.plan, forecast.arms, forecast.job.profile.endpoints["answer"]
    published, questions = published_tokens(plan), arms[0].questions
    if as_json:
        each = [{**arm.model_dump(), "published_input_tokens": published.get(arm.name)} for arm in arms]
        print_json({"basis": basis, "arms": each, "assumptions": forecast.assumptions})
        return
    say(f"{plan.experiment} on {answerer.spec.model}: {questions:,} questions an arm", "bold")
    rows = [[arm.name, *cells(arm.usage), f"{arm.hours:.2f}"] for arm in arms]
    total = ["all", *cells(total_usage(arm.usage for arm in arms)), f"{sum(arm.hours for arm in arms):.2f}"]
    print_table(["Arm", "Calls", "Tokens in", "Tokens out", "Cost", "Hours"], [*rows, total])
    if published:
        rows = [
            [name, f"{tokens:,}", f"{tokens // questions:,}", wording.dollars(price_of(answerer, tokens, 0))]
            for name, tokens in published.items()
        ]
        print_table(["Arm", "Published tokens in", "A question", "At this model's price"], rows)
    say("\n  - ".join(["\nAssumptions:", *forecast.assumptions]))
