"""A run's result on stdout, as tables or as JSON."""

from pathlib import Path

from memrepro.cli.claims import print_claims
from memrepro.cli.tables import print_arms
from memrepro.cli.terminal import print_json
from memrepro.core.results import Result
from memrepro.evidence.verdicts import assess
from memrepro.report.requirements import requirements_json
from memrepro.scoring.summary import summaries_json


def print_run(result: Result, folder: Path, *, as_json: bool, brief: bool = False) -> None:
    assert result.provenance
    plan = result.provenance.plan
    if as_json:
        claims = [{"id": each.claim.id, "verdict": each.verdict} for each in assess(result)]
        facts = {"run": str(folder), "status": result.status, "runtime": result.provenance.runtime}
        scores = {"arms": summaries_json(result), "claims": claims, **requirements_json(result)}
        print_json({**facts, "dataset": plan.dataset.label, **scores})
        return
    print_arms(result, brief=brief)
    if not plan.keyless:
        print_claims(result)
