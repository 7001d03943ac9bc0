"""A run's result on stdout, as tables or as JSON."""

from pathlib import Path

from memrepro.cli.claims import print_claims
from memrepro.cli.tables import print_arms
from memrepro.cli.terminal import err, print_json
from memrepro.core.results import Result
from memrepro.report.requirements import requirements_json
from memrepro.results.claims import assess
from memrepro.scoring.wording import arms_json, work


def print_run(result: Result, folder: Path, *, as_json: bool, brief: bool = False) -> None:
    assert result.provenance
    plan, reused = result.provenance.plan, result.provenance.reused
    if any(reused.values()):
        err.print(f"Reused from earlier starts: {work(reused)}. --fresh starts over.")
    if as_json:
        claims = [{"id": each.claim.id, "verdict": each.verdict} for each in assess(result)]
        facts = {"run": str(folder), "status": result.status, "runtime": result.provenance.runtime}
        scores = {"arms": arms_json(result), "claims": claims, **requirements_json(result)}
        print_json({**facts, "dataset": plan.dataset.label, "reused": reused, **scores})
        return
    print_arms(result, brief=brief)
    if not plan.keyless:
        print_claims(result)
