"""Whether a comparison should fail a build."""

from collections.abc import Iterator, Mapping

from memrepro.results.changes import TIE, Changes
from memrepro.results.compare import Compared, Pair
from memrepro.scoring.ranks import ONE_SCALE
from memrepro.scoring.wording import count, points


def regressions(found: Compared, margin: float) -> list[str]:
    """Why B must not pass as no worse than A. What could not be measured does not pass."""
    results, pairs = [result for _, result in found.sides.values()], found.comparison.pairs
    reasons = [f"{arm.name} is invalid" for each in results for arm in each.arms if arm.invalid_cases]
    if any(pair.outcome == "no common judge" for pair in pairs):
        reasons.append("the judges may differ")
    names = [{arm.name for arm in result.arms} for result in results]
    shared = set.intersection(*names) if names[1:] else set()

    def are_counterparts(each: Pair | Changes) -> bool:
        return each.a == each.b or shared.isdisjoint((each.a, each.b))

    changed = list(filter(are_counterparts, found.comparison.changes))
    gaps = {(each.a, each.b, each.metric): each.delta for each in changed}
    # Longer hits leave every rank as it was.
    on_the_scale = (pair for pair in pairs if pair.metric == ONE_SCALE and are_counterparts(pair))
    gaps |= {(each.a, each.b, each.metric): each.delta for each in on_the_scale}
    losses = (
        f"{each.b} has no {each.metric} for {count(len(each.lost), 'question')} that A has"
        for each in changed
        if each.lost
    )
    return [*reasons, *["nothing could be compared"] * (not changed), *_falls(gaps, margin), *losses]


def _falls(gaps: Mapping[tuple[str, str, str], float], margin: float) -> Iterator[str]:
    """By the measured gap, since by its test a small sample could never fail. `margin` is in points."""
    beyond = f", beyond the margin of {margin:g}" * bool(margin)
    for (a, b, metric), delta in gaps.items():
        if 100 * delta < -margin - TIE:
            yield f"{b} is worse{f' than {a}' * (a != b)}: {points(delta)} points of {metric}{beyond}"
