"""The sections of a report. To add one, write a function of a `ResultGroup` and list it in `SECTIONS`."""

from collections.abc import Callable, Iterator, Mapping

from memrepro.core.results import Row
from memrepro.report import comparison, judges, methods, rankings, tables
from memrepro.report.blocks import Block, Bullets, Figures, Section, Table, Text
from memrepro.report.charts import Bar, Chart, IntervalChart, Plot, Point, Series
from memrepro.report.claims import describe_claim
from memrepro.report.groups import ResultGroup
from memrepro.report.requirements import requirement_blocks
from memrepro.results.assessment import Assessment
from memrepro.results.audit import AuditedResult
from memrepro.results.changes import changes
from memrepro.results.compare import compare_arms
from memrepro.scoring import wording
from memrepro.scoring.intervals import Estimate, score_interval
from memrepro.scoring.summary import ArmSummary, Scores, recall_at, summarise

_CUTOFFS = (1, 2, 3, 5, 10, 20, 30, 50, 100, 200)


def build_sections(group: ResultGroup) -> list[Section]:
    sections = (Section(title, build(group)) for title, build in SECTIONS.items())
    return [section for section in sections if section.blocks]


def _scores(group: ResultGroup) -> list[Block]:
    arms = {arm.name: arm for arm in group.summaries}
    charts = [
        _interval_chart(group, wording.metric_title(metric), metric, arms)
        for metric in tables.measured_metrics(group.summaries)
    ]
    blocks = [
        Figures(rankings.curves(group.summaries, group.styles) or charts),
        *tables.scores(group.summaries),
        *requirement_blocks(group.result),
    ]
    caveats = wording.caveats(group.result, group.summaries)
    return [*blocks, Bullets("Caveats", caveats)] if caveats else blocks


def _categories(group: ResultGroup) -> list[Block]:
    names = tables.category_names(group.summaries)
    table = tables.categories(group.summaries)
    if len(names) < 2 or not table:
        return []
    charts = [
        _interval_chart(
            group,
            f"{wording.metric_title(group.metric)}: {name}",
            group.metric,
            {arm.name: arm.categories[name] for arm in group.summaries if name in arm.categories},
        )
        for name in names
    ]
    blocks = [Figures(charts), *table]
    for name in names if rankings.is_ranked(group.summaries) else ():
        arms = {wording.arm_label(a): a.categories[name] for a in group.summaries if name in a.categories}
        blocks += [Text(name, "strong"), *rankings.tables(arms)]
    return blocks


def _interval_chart(group: ResultGroup, title: str, metric: str, arms: Mapping[str, Scores]) -> Chart:
    labels = {arm.name: wording.arm_label(arm) for arm in group.summaries}
    bars = []
    for name, scores in arms.items():
        if (value := scores.metrics.get(metric)) is not None:
            interval = scores.intervals.get(metric)
            caption = f"{wording.percent(value, 1)} {wording.span(interval)}"
            bars.append(Bar(labels[name], group.styles[name], value, interval, caption))
    return IntervalChart(title, bars)


def _differences(group: ResultGroup) -> list[Block]:
    found = compare_arms(group.result, group.metric)
    if not found.pairs:
        return []
    first, *others = group.rows.values()
    against_first = [moved for other in others if (moved := changes(first, other, group.changes_metric))]
    return [
        *comparison.describe(found.model_copy(update={"notes": []})),
        *comparison.describe_changes(against_first),
    ]


def _published(group: ResultGroup) -> list[Block]:
    blocks: list[Block] = []
    for member in group.members:
        assessments, provenance = member.audit.assessments, member.result.provenance
        if provenance and len(assessments) < len(provenance.plan.claims):
            remedy = "A claim's file is read only for the run's own folder."
            blocks.append(Text(f"{member.label} targets a claim that cannot be read here. {remedy}", "alarm"))
        for assessment in assessments:
            headline, meaning, *rest = describe_claim(assessment, summarise(member.result))
            whose = group.whose(member, "Measured by")
            blocks += [headline, meaning, *whose, *_beside(group, member, assessment), *rest]
    return blocks


def _beside(group: ResultGroup, member: AuditedResult, assessment: Assessment) -> list[Block]:
    """Only comparable figures share an axis."""
    bars = [
        Bar(
            check.arms[0],
            group.styles[group.arm_label(member, check.arms[0])],
            check.measured,
            check.interval,
            f"{wording.percent(check.measured, 1)}, published {wording.percent(check.published, 1)}",
            check.published,
        )
        for check in assessment.checks
        if check.measured is not None and not check.is_gap and check.conclusion != "not-comparable"
    ]
    chart = IntervalChart("Measured, with the published score as an upright line", bars)
    return [Figures([chart])] if bars else []


def _costs(group: ResultGroup) -> list[Block]:
    table = tables.costs(group.summaries)
    dollars = [arm.usage.usd for arm in group.summaries]
    if None not in dollars and any(dollars):
        spending = _against(group, "cost", "US dollars, all stages", lambda arm: arm.usage.usd)
    else:
        spending = _against(group, "tokens", "Tokens in and out, all stages", _tokens)
    waiting = _against(group, "latency", "Median seconds to answer", _median_seconds)
    return [Figures([*spending, *waiting]), *table, *tables.resources(group.result)] if table else []


def _median_seconds(arm: ArmSummary) -> float | None:
    return arm.latency.p50 if arm.latency else None


def _tokens(arm: ArmSummary) -> float | None:
    return arm.usage.input_tokens + arm.usage.output_tokens if arm.usage.calls else None


def _against(
    group: ResultGroup, what: str, x_title: str, measure: Callable[[ArmSummary], float | None]
) -> list[Chart]:
    series = [
        Series(wording.arm_label(arm), group.styles[arm.name], [Point(x, y, arm.intervals.get(group.metric))])
        for arm in group.summaries
        if (x := measure(arm)) is not None and (y := arm.metrics.get(group.metric)) is not None
    ]
    return [Plot(f"{wording.metric_title(group.metric)} against {what}", x_title, series)] if series else []


def _top_k(group: ResultGroup) -> list[Block]:
    if rankings.is_ranked(group.summaries):  # its own tables have every k
        return []
    curves = {name: curve for name, rows in group.rows.items() if (curve := _curve(group, name, rows))}
    charts = list(_top_k_sweep(group))
    if not curves:
        return [Figures(charts)] if charts else []
    series = [
        Series(name, group.styles[name], [Point(k, at.mean, score_interval(at)) for k, at in curve.items()])
        for name, curve in curves.items()
    ]
    rows = [
        [str(k), *(_recall_cell(curve.get(k)) for curve in curves.values())]
        for k in sorted({k for curve in curves.values() for k in curve})
    ]
    plot = Plot("Gold evidence among the first k results", "k", series, whole_x=True)
    return [Figures([plot, *charts]), Table(["Recall at k", *curves], rows)]


def _curve(group: ResultGroup, arm: str, rows: list[Row]) -> dict[int, Estimate]:
    """Recall at each cut-off, as far as the memory was asked to rank."""
    ranks = [rank for row in rows if row.evidence for rank in row.evidence.ranks or ()]
    if not ranks:
        return {}
    spec = group.specs.get(arm)
    found = max(ranks)
    asked = spec.top_k if spec and spec.agent == "reader" else 0
    deepest = asked if asked >= found else next((k for k in _CUTOFFS if k >= found), found)
    cutoffs = [*(k for k in _CUTOFFS if k < deepest), deepest]
    return {k: recall for k in cutoffs if (recall := recall_at(rows, k))}


def _recall_cell(recall: Estimate | None) -> str:
    if recall is None:
        return wording.ABSENT
    return wording.with_interval(recall.mean, recall.count, score_interval(recall))


def _top_k_sweep(group: ResultGroup) -> Iterator[Chart]:
    """The score against top-k, where one run has arms that differ in nothing else."""
    summaries = {arm.name: arm for arm in group.summaries}
    sweeps: dict[tuple[str, str], list[tuple[str, Point]]] = {}
    for member in group.members:
        for arm in member.result.arms:
            name = group.arm_label(member, arm.name)
            if (spec := group.specs.get(name)) and (
                y := summaries[name].metrics.get(group.metric)
            ) is not None:
                rest = spec.model_dump_json(exclude={"top_k", "description"})
                point = Point(spec.top_k, y, summaries[name].intervals.get(group.metric))
                sweeps.setdefault((group.arm_label(member, spec.memory), rest), []).append((name, point))
    series = [
        Series(label, group.styles[arms[0][0]], sorted((point for _, point in arms), key=lambda p: p.x))
        for (label, _), arms in sweeps.items()
        if len({point.x for _, point in arms}) > 1
    ]
    if series:
        yield Plot(f"{wording.metric_title(group.metric)} against top-k", "k", series, whole_x=True)


def _judge(group: ResultGroup) -> list[Block]:
    blocks: list[Block] = []
    for member in group.members:
        if found := judges.found_by(member.audit):
            blocks += [found[0], *group.whose(member, "From"), *found[1:]]
    return blocks


def _findings(group: ResultGroup) -> list[Block]:
    blocks: list[Block] = []
    for member in group.members:
        outcome = member.audit
        checked = outcome.dataset and not outcome.rejudged
        f1 = "comes from the file's own golds" if outcome.inferred else "is as stored"
        scope = "against the dataset" if checked else f"without the dataset, so any F1 {f1}"
        blocks.append(Text(f"{member.label} {'passed' if outcome.ok else 'failed'} its audit, {scope}."))
        if outcome.findings:
            rows = [[finding.severity, finding.code, finding.message] for finding in outcome.findings]
            blocks.append(Table(["Severity", "Code", "Finding"], rows, labels=3))
    return blocks


SECTIONS: dict[str, Callable[[ResultGroup], list[Block]]] = {
    "Scores": _scores,
    "Differences": _differences,
    "Published and measured": _published,
    "Errata": lambda group: tables.errata(group.result, group.members[0].audit.errata),
    "Judge": _judge,
    "By category": _categories,
    "Cost and latency": _costs,
    "Top-k": _top_k,
    "Why questions failed": lambda group: tables.causes(group.result),
    "Findings": _findings,
    "Methods": lambda group: [Text(methods.methods(member)) for member in group.members],
    "Provenance": lambda group: [methods.table(member) for member in group.members],
}
