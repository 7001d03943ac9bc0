"""Arms beside each other, in words and tables."""

import json
from collections.abc import Sequence
from itertools import takewhile

from memrepro.report.blocks import Block, Table, Text
from memrepro.results.changes import Changes
from memrepro.results.compare import Comparison, Difference, Pair
from memrepro.scoring import wording
from memrepro.scoring.intervals import MIN_CASES

_EXCERPT = 48
_LEGEND = (
    "B - A is in points, over the n questions that both have a score for, with its 95% interval. "
    "p is never below the exact test's, and is Holm-corrected over a metric's pairs; the interval is widened "
    "to match. Detectable is the smallest true gap that this sample would call about four times in five."
)


def describe(comparison: Comparison) -> list[Block]:
    blocks: list[Block] = []
    if comparison.differences:
        rows = [[each.field, *_values(each), each.effect] for each in comparison.differences]
        blocks.append(Table(["Field", "A", "B", "Effect"], rows, labels=4))
    if refused := [each.field for each in comparison.differences if each.effect == "refused"]:
        refusal = "Not comparable: scores on unlike tracks, data, protocols or judges mean different things."
        if any(field.startswith("judge") for field in refused):
            refusal += " `memrepro rejudge` has one judge grade both."
        return [*blocks, Text(refusal, "alarm")]
    if comparison.pairs:
        blocks += [_pairs_table(comparison.pairs), Text(_LEGEND, "aside")]
        if all(pair.p is None for pair in comparison.pairs):
            blocks.append(Text(f"No gap can be called: that takes {MIN_CASES} cases."))
    else:
        refusal = "Not comparable: no two valid arms have a score for what is known to be the same question."
        blocks.append(Text(refusal, "alarm"))
    return blocks + [Text(note) for note in comparison.notes]


def describe_changes(found: Sequence[Changes], listed: int = 0) -> list[Block]:
    """With the `listed` questions that moved most each way."""
    if not found:
        return []
    rows = []
    for each in found:
        tallies = {name: [tally.better, tally.worse, tally.same] for name, tally in each.categories.items()}
        tallies |= {"all": list(map(sum, zip(*tallies.values(), strict=True)))} if len(tallies) > 1 else {}
        for place, (name, numbers) in enumerate(tallies.items()):
            rows.append([*(("", "") if place else (each.a, each.b)), name, *(f"{n:,}" for n in numbers)])
    blocks: list[Block] = [
        Table(["A", "B", "Category", "Better", "Worse", "Same"], rows, labels=3),
        Text(f"Questions on which B's {found[0].metric} is higher, lower or the same.", "aside"),
    ]
    for each in found if listed else ():
        moved = {"Worse": each.worse, "Better": each.better}
        whose = f" in {each.b} than in {each.a}" if found[1:] else ""
        blocks += [Text(f"{word}{whose}: {wording.some(ids, listed)}") for word, ids in moved.items() if ids]
    return blocks


def _pairs_table(pairs: list[Pair]) -> Table:
    rows = []
    for index, pair in enumerate(pairs):
        opens_metric = index == 0 or pairs[index - 1].metric != pair.metric
        rows.append(
            [
                wording.metric_title(pair.metric) if opens_metric else "",
                pair.a,
                pair.b,
                wording.gap_with_interval(pair.delta, pair.questions, pair.interval),
                _outcome(pair),
                wording.percent(pair.detectable, 1),
            ]
        )
    return Table(["Metric", "A", "B", "B - A", "Outcome", "Detectable"], rows, labels=3)


def _outcome(pair: Pair) -> str:
    words = pair.outcome.capitalize() if pair.outcome.endswith("higher") else pair.outcome
    if pair.p is None or pair.outcome == "no common judge":
        return words
    return f"{words}\np<0.001" if pair.p < 0.001 else f"{words}\np={pair.p:.3f}"


def _values(difference: Difference) -> list[str]:
    """Of two long texts, show where they part."""
    absent = "not stated" if difference.effect == "unknown" else "none"
    texts = [
        absent if value is None else value if isinstance(value, str) else json.dumps(value)
        for value in (difference.a, difference.b)
    ]
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(*texts, strict=False))))
    start = max(0, shared - 16) if max(map(len, texts)) > _EXCERPT else 0
    end = start + _EXCERPT
    return [f"{'...' * bool(start)}{text[start:end]}{'...' * (len(text) > end)}" for text in texts]
