"""What is known of a judge, in words and tables."""

from memrepro.core.calls import Usage
from memrepro.report.blocks import Block, Bullets, Table, Text
from memrepro.results.audit import Audit
from memrepro.results.judged import Calibration, Rejudged, SetResult
from memrepro.scoring import wording
from memrepro.scoring.agreement import Agreement, Figure, measure
from memrepro.scoring.judge import judge_name

_INTERVALS = "Rates are percentages of n judged answers, with [95% intervals] clustered by case."
_DEPARTURES = ["Accepts\nwhat they reject", "Rejects\nwhat they accept"]


def found_by(audit: Audit) -> list[Block]:
    if audit.rejudged:
        return rejudging(audit.rejudged)
    return calibration(audit.calibration) if audit.calibration else []


def calibration(record: Calibration) -> list[Block]:
    """Errors against the truth and departures from somebody's verdicts are kept in separate tables."""
    names = [judge_name(judge.model) for judge in record.judges]
    # One judge is named above the tables, which leaves them room on a narrow screen.
    labels = ["Answers", "Judge"] if names[1:] else ["Answers"]
    lines = _side_by_side(record)
    known = [[*label, *_errors(each.figures)] for label, each in lines if each.basis != "verdicts"]
    stated = [[*label, *_against(each.figures)] for label, each in lines if each.basis == "verdicts"]
    blocks: list[Block] = [Text(f"Calibration of {', '.join(names)} under {record.protocol}", "strong")]
    if known:
        blocks.append(Table([*labels, "False accepts", "False rejects"], known, len(labels)))
    if stated:
        headers = ["Verdicts", *labels[1:], "Agreement", "Kappa", *_DEPARTURES]
        blocks.append(Table(headers, stated, len(labels)))
    credits: dict[str, list[str]] = {}
    for each in record.judges[0].sets:
        credits.setdefault(each.credit, []).append(each.name)
    sample = f" Each set is a sample of at most {record.count:,}, seed {record.seed}." if record.count else ""
    return [
        *blocks,
        Text(_INTERVALS + sample, "aside"),
        Bullets("Sources", [f"{', '.join(sets)}: {credit}." for credit, sets in credits.items()]),
    ]


def rejudging(record: Rejudged) -> list[Block]:
    result = record.result
    judge = judge_name(result.rejudged_by) if result.rejudged_by else result.setup.judge
    opening = Text(f"Judged again by {judge} under {result.setup.protocol}.", "strong")
    if not record.against_stored:
        return [opening, Text("There were no stored verdicts to compare with.")]
    rows = []
    for arm, cases in record.against_stored.items():
        figures = measure(cases)
        rows.append([_noting_unjudged(arm, figures), *_against(figures)])
    whose = f"those of {record.stored_judge}" if record.stored_judge else "of a judge that is not named"
    return [
        opening,
        Table(["Stored verdicts", "Agreement", "Kappa", *_DEPARTURES], rows),
        Text(f"The stored verdicts are {whose}. Neither side is the truth. {_INTERVALS}", "aside"),
    ]


def spending(usage: Usage) -> str:
    tokens = usage.input_tokens + usage.output_tokens
    return f"{wording.count(usage.calls, 'call')}, {tokens:,} tokens, cost {wording.cost(usage)}"


def _side_by_side(record: Calibration) -> list[tuple[list[str], SetResult]]:
    by_set: dict[str, list[tuple[list[str], SetResult]]] = {}
    for judge in record.judges:
        for each in judge.sets:
            lines = by_set.setdefault(each.name, [])
            name = "" if lines else each.name
            if record.judges[1:]:
                lines.append(([name, _noting_unjudged(judge_name(judge.model), each.figures)], each))
            else:
                lines.append(([_noting_unjudged(name, each.figures)], each))
    return [line for lines in by_set.values() for line in lines]


def _noting_unjudged(label: str, figures: Agreement) -> str:
    return f"{label}\n{figures.unjudged:,} unjudged" if figures.unjudged else label


def _errors(figures: Agreement) -> list[str]:
    return [_rate(figures.false_accept), _rate(figures.false_reject)]


def _against(figures: Agreement) -> list[str]:
    return [_rate(figures.agreement), _kappa(figures.kappa), *_errors(figures)]


def _rate(rate: Figure | None) -> str:
    return wording.with_interval(rate.value, rate.n, rate.interval) if rate else wording.ABSENT


def _kappa(kappa: Figure | None) -> str:
    if kappa is None:
        return wording.ABSENT
    span = "[{:z.2f}, {:z.2f}]".format(*kappa.interval) if kappa.interval else wording.TOO_FEW
    return f"{kappa.value:z.3f} n={kappa.n:,}\n{span}"
