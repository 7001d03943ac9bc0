"""memory_spec's table, for the terminal, reports and `--json`."""

from typing import Any

from memrepro.benchmarks.memory_spec import REQUIREMENTS
from memrepro.core.results import Result
from memrepro.report.blocks import Block, Table, Text
from memrepro.scoring.requirements import marks, requirements


def requirement_blocks(result: Result) -> list[Block]:
    """Empty for any other benchmark."""
    if not (table := requirements(result)):
        return []
    rows = [[arm, *(_cell(result, arm, *each) for each in row.items())] for arm, row in table.items()]
    key = "; ".join(f"{name} {meaning}" for name, meaning in REQUIREMENTS.items()) + "."
    if any(None in row.values() for row in table.values()):
        key += " A dash: a repeat is missing, or fewer than two were asked."
    return [Table(["Arm", *REQUIREMENTS], rows, labels=1 + len(REQUIREMENTS)), Text(key, "aside")]


def requirements_json(result: Result) -> dict[str, Any]:
    return {"requirements": table} if (table := requirements(result)) else {}


def _cell(result: Result, arm: str, requirement: str, standing: str | None) -> str:
    repeats = marks(result.rows, arm, requirement)
    return f"unstable {repeats.count(1)}/{len(repeats)}" if standing == "unstable" else standing or "-"
