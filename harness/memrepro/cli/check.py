"""`memrepro check`."""

import os
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from memrepro.cli import options
from memrepro.cli.terminal import JsonFlag, err, out, print_json

STYLES = {"pass": "green", "fail": "red", "unsupported": "yellow"}


def check(
    system: Annotated[str, typer.Argument(help="A memory, an agent, AGENT+MEMORY, or EXPERIMENT:ARM.")],
    profile: options.Profile = None,
    pins: options.Pins = None,
    runtime: options.Runtime = None,
    base_url: options.BaseUrl = None,
    model: options.Model = None,
    embed_model: options.EmbedModel = None,
    max_usd: options.MaxUsd = None,
    token_budget: options.TokenBudget = None,
    assignments: options.Assignments = None,
    yes: options.Yes = False,
    as_json: JsonFlag = False,
) -> None:
    """Put a system through the conformance suite."""
    flags = dict(locals())
    if not (profile or base_url or os.environ.get("MEMREPRO_PROFILE") or os.environ.get("MEMREPRO_BASE_URL")):
        flags["profile"] = "rehearsal"
    from memrepro.benchmarks.loaders.locomo import SAMPLE
    from memrepro.cli.launch import confirm_spending
    from memrepro.cli.progress import Bars, provide
    from memrepro.cli.signals import interruptible
    from memrepro.plan.job import make_job
    from memrepro.plan.settings import find_subject, read_request
    from memrepro.run.conformance import ConformanceCheck, Suite
    from memrepro.run.context import delete_namespaces
    from memrepro.run.downloads import find_missing
    from memrepro.run.runner import open_bench
    from memrepro.runtime.choice import choose_runtime

    def show(found: ConformanceCheck) -> None:
        line = f"{found.result:<13}{found.name}" + (f": {found.detail}" if found.detail else "")
        (err if as_json else out).print(line, style=STYLES[found.result])

    async def examine() -> list[ConformanceCheck]:
        async with open_bench(job, chosen, Bars()) as bench:
            try:
                return await Suite(bench, arm, show).run()
            finally:
                await delete_namespaces(job.folder)

    experiment, arm = find_subject(system)
    with tempfile.TemporaryDirectory(prefix="memrepro-check-") as folder:
        # The suite has its own facts, and prompts that ask an agent to keep them.
        own = {"arm": [arm], "out": Path(folder), "data": SAMPLE, "protocol": "locomo-notes"}
        request = read_request(experiment, flags | own, assignments or ())
        job = make_job(request.without("dataset", "sample", "count", "subset", "reuse", "cluster"))
        confirm_spending(job.profile, job.plan.models, yes=yes, billed=job.billed)
        chosen = interruptible(choose_runtime(request.settings.runtime))
        provide(interruptible(find_missing(job, chosen)))
        checks = interruptible(examine())
    ok = all(found.result != "fail" for found in checks)
    if as_json:
        print_json({"ok": ok, "runtime": chosen.name, "checks": [found.model_dump() for found in checks]})
    raise typer.Exit(0 if ok else 1)
