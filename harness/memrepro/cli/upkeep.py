"""`memrepro list`, `fetch`, `doctor`, `clean` and `repair`."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from memrepro.cli import options
from memrepro.cli.terminal import out
from memrepro.core.errors import DownloadError


def list_manifests() -> None:
    """List the built-in experiments, profiles, protocols and claims."""
    from memrepro.core.manifests import bundled, read_manifest

    for kind in ("experiment", "profile", "protocol", "claim"):
        out.print(f"{kind.capitalize()}s", style="bold")
        for name in bundled(kind):
            table = read_manifest(kind, name)
            out.print(f"  {name:<32}{table.get('description') or table.get('title', '')}")


def fetch(
    experiment: options.Experiment,
    profile: options.Profile = None,
    protocol: options.Protocol = None,
    pins: options.Pins = None,
    data: Annotated[Path | None, typer.Option(help="Put this copy of the dataset into the cache.")] = None,
    runtime: options.Runtime = None,
    arm: options.Arms = None,
    assignments: options.Assignments = None,
) -> None:
    """Download and build all that an experiment needs, so that it can run offline."""
    flags = dict(locals(), full=True)
    from memrepro.benchmarks.errata import load_errata
    from memrepro.cli.progress import provide
    from memrepro.core.download import Pinned, adopt
    from memrepro.core.outputs import require_outside_exports
    from memrepro.core.paths import cache_dir
    from memrepro.core.tasks import interruptible
    from memrepro.plan.job import make_job, source_of
    from memrepro.plan.protocol import resolve_prompts
    from memrepro.plan.settings import read_request
    from memrepro.run.downloads import find_missing
    from memrepro.runtime.choice import choose_runtime

    request = read_request(experiment, flags, assignments or ())
    require_outside_exports(cache_dir(), "MEMREPRO_CACHE")
    if data and isinstance(release := source_of(request).release, Pinned):
        adopt(release, data)
    with tempfile.TemporaryDirectory(prefix="memrepro-fetch-") as folder:  # it has no use for a run's
        job = make_job(request.without("sample", "max_usd", "reuse", out=Path(folder)))
    resolve_prompts(job.plan.protocol)
    with suppress(DownloadError):  # only audits use them, and can do without
        load_errata()
    chosen = interruptible(choose_runtime(request.settings.runtime))
    provide(interruptible(find_missing(job, chosen)))
    out.print(f"{job.plan.experiment} is ready to run with the {chosen.name} runtime.")


def doctor(
    experiment: options.Experiment = "locomo_hermes",
    profile: options.Profile = None,
    pins: options.Pins = None,
    data: options.Data = None,
    runtime: options.Runtime = None,
    base_url: options.BaseUrl = None,
    model: options.Model = None,
    arm: options.Arms = None,
    assignments: options.Assignments = None,
) -> None:
    """Report everything that a run would lack, at once. It calls no model."""
    flags = dict(locals())
    from memrepro.core.tasks import interruptible
    from memrepro.plan.settings import read_request
    from memrepro.run.doctor import examine

    checks = interruptible(examine(read_request(experiment, flags, assignments or ())))
    for check in checks:
        style = {"ok": "green", "note": "yellow", "missing": "red"}[check.state]
        out.print(f"{check.state:<9}{check.subject}: {check.detail}", style=style)
    if any(check.state == "missing" for check in checks):
        raise typer.Exit(1)


def clean(
    run: Annotated[
        Path | None, typer.Argument(help="Also delete what this run stored in hosted memories.")
    ] = None,
) -> None:
    """Remove the processes, containers and temporary folders that killed runs left. Nothing else."""
    from memrepro.core.tasks import interruptible
    from memrepro.runtime import leases

    keys: list[str] = []
    if run:
        from memrepro.core.outputs import require_folder
        from memrepro.run.ledger import ledger_in, open_ledger
        from memrepro.run.snapshots import delete_namespaces
        from memrepro.systems.remote import FILE_NAME, read_namespace

        ledger_in(run)
        require_folder(run, "run", flag="RUN")
        stores = (read_namespace(file.parent) for file in run.glob(f"snapshots/*/{FILE_NAME}"))
        keys = [name for store in stores if (name := store.connection.key_variable)]
    options.check_variables(keys)
    released = list(map(str, interruptible(leases.clean())))
    if run:
        with open_ledger(run), open_ledger(run, write=True):  # it is a run, and is not running
            released += interruptible(delete_namespaces(run))
    out.print("\n".join(f"Removed {name}" for name in released) or "No run left anything behind.")


def repair(run: Annotated[Path, typer.Argument(help="A run's folder.")]) -> None:
    """Rebuild a damaged ledger from the records that can still be read. The damaged file is kept."""
    from memrepro.run.repair import repair as rebuild

    kept, original = rebuild(run)
    if original is None:
        out.print(f"All {kept:,} records can be read, so nothing was changed.")
        return
    out.print(
        f"Kept {kept:,} records. The damaged file is now {original}.\n"
        "The run's command does again what was lost. A lost call no longer counts against a cap."
    )
