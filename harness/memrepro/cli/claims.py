"""Verdicts on published scores, in the terminal."""

from memrepro.cli.tables import print_blocks, say
from memrepro.cli.terminal import err
from memrepro.core.plan import Plan
from memrepro.core.results import Result
from memrepro.report import comparison
from memrepro.results.claims import assess, best_reachable


def print_claims(result: Result) -> None:
    for assessment in assess(result):
        say("")
        print_blocks(comparison.describe_claim(assessment))


def print_best_reachable(plan: Plan) -> None:
    """On stderr, with the rest of what a run says before it starts."""
    for assessment in best_reachable(plan):
        print_blocks(comparison.describe_best(assessment), err)
