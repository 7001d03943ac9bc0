"""memory_spec's table: whether each arm meets each requirement, over all its repeats."""

from collections.abc import Sequence
from typing import Any, Literal

from memrepro.benchmarks.loaders.memory_spec import FORGETTING, NAME, REQUIREMENTS
from memrepro.core.results import Arm, Result, Row
from memrepro.report.blocks import Block, Table, Text

METRIC = "right_code"
RequirementStatus = Literal["pass", "fail", "unstable", "unsupported"]


def requirements(result: Result) -> dict[str, dict[str, RequirementStatus | None]]:
    """By arm, then requirement. Empty for any other benchmark."""
    if result.setup.dataset is None or result.setup.dataset.benchmark != NAME:
        return {}
    return {
        arm.name: {name: _status(arm, name, _repeats(result.rows, arm.name, name)) for name in REQUIREMENTS}
        for arm in result.arms
    }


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


def _repeats(rows: Sequence[Row], arm: str, requirement: str) -> list[float | None]:
    """One for each repeat. None where the system failed or never ran, which is not a wrong answer."""
    return [row.scores.get(METRIC) for row in rows if (row.arm, row.category) == (arm, requirement)]


def _status(arm: Arm, requirement: str, repeats: Sequence[float | None]) -> RequirementStatus | None:
    """None where the repeats cannot tell: one is missing, or there is only one."""
    if requirement == FORGETTING and any(note.code == "unsupported" for note in arm.notes):
        return "unsupported"
    if 0 in repeats and 1 in repeats:
        return "unstable"
    if None in repeats or len(repeats) < 2:
        return None
    return "pass" if all(repeats) else "fail"


def _cell(result: Result, arm: str, requirement: str, status: str | None) -> str:
    repeats = _repeats(result.rows, arm, requirement)
    return f"unstable {repeats.count(1)}/{len(repeats)}" if status == "unstable" else status or "-"
