"""memory_spec's table, in the terminal and in `--json`."""

from typing import Any

from memrepro.benchmarks.memory_spec import REQUIREMENTS
from memrepro.cli.tables import print_table, say
from memrepro.core.results import Result
from memrepro.scoring.requirements import marks, requirements


def print_requirements(result: Result) -> None:
    """Prints nothing for any other benchmark."""
    if not (table := requirements(result)):
        return
    rows = [[arm, *(_cell(result, arm, *each) for each in row.items())] for arm, row in table.items()]
    print_table(["arm", *REQUIREMENTS], rows, labels=1 + len(REQUIREMENTS))
    say("; ".join(f"{name} {meaning}" for name, meaning in REQUIREMENTS.items()) + ".", "dim")
    if any(None in row.values() for row in table.values()):
        say("A dash: a repeat is missing, or fewer than two were asked.", "dim")


def requirements_json(result: Result) -> dict[str, Any]:
    return {"requirements": table} if (table := requirements(result)) else {}


def _cell(result: Result, arm: str, requirement: str, standing: str | None) -> str:
    repeats = marks(result.rows, arm, requirement)
    return f"unstable {repeats.count(1)}/{len(repeats)}" if standing == "unstable" else standing or "-"
