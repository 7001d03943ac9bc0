"""Where a result came from, as a table."""

from collections.abc import Callable, Iterator

from memrepro.core.models import ModelSpec
from memrepro.core.plan import ArmSpec
from memrepro.core.results import Provenance
from memrepro.evidence import privacy
from memrepro.report.blocks import Table
from memrepro.report.subjects import Subject
from memrepro.scoring.wording import work

_NOT_STATED = "not stated"


def table(subject: Subject) -> Table:
    setup, provenance = subject.result.setup, subject.result.provenance
    rows = [
        [
            "Dataset",
            f"{setup.dataset.label}\nsha256 {setup.dataset.sha256}" if setup.dataset else _NOT_STATED,
        ],
        ["Track", setup.track or _NOT_STATED],
        ["Protocol", _with_hash(setup.protocol or _NOT_STATED, "sha256", setup.protocol_sha256)],
        ["Judge", setup.judge or ("none" if provenance else _NOT_STATED)],
        *(_run_rows(provenance) if provenance else ()),
    ]
    if subject.audit.seal:
        rows.append(["Seal", subject.audit.seal])
    redact = redactor()
    return Table(["Setting", subject.label], [[name, redact(value)] for name, value in rows], labels=2)


def redactor() -> Callable[[str], str]:
    """A run's folder has not been through an export's checks."""
    return privacy.Scanner((*privacy.local_rules(), *privacy.PATTERNS, privacy.ABSOLUTE_PATH)).redact


def _run_rows(provenance: Provenance) -> Iterator[list[str]]:
    plan = provenance.plan
    yield ["Started", f"{provenance.started:%Y-%m-%d %H:%M %Z}".strip()]
    version = provenance.memrepro + (", with uncommitted changes" if provenance.dirty else "")
    yield ["memrepro", _with_hash(version, "commit", provenance.commit)]
    for start in provenance.starts if provenance.starts[1:] else ():
        made = f"{work(start.work) or 'nothing new'}, by {start.memrepro}"
        made += ", with uncommitted changes" * bool(start.dirty) + f", as shard {start.shard}" * bool(
            start.shard
        )
        yield [f"Start: {start.started:%Y-%m-%d %H:%M:%S}", _with_hash(made, "commit", start.commit)]
    yield ["Runtime", provenance.runtime]
    yield ["Profile", plan.profile + (" (keyless)" if plan.keyless else "")]
    yield ["Seed", str(plan.seed)]
    for role, model in plan.models.items():
        served = sorted({each.model for each in provenance.served if each.role == role and each.model})
        yield [
            f"Model: {role}",
            describe_model(model) + (f"\nserved as {', '.join(served)}" if served else ""),
        ]
    for name, pin in plan.pins.items():
        yield [f"Pin: {name}", _with_hash(pin.version, "lock", pin.lock_sha256)]
    for name, image in provenance.images.items():
        yield [f"Image: {name}", _with_hash(image.id, "from", image.base)]
    for name, arm in plan.arms.items():
        yield [f"Arm: {name}", describe_arm(arm)]


def _with_hash(text: str, kind: str, value: str | None) -> str:
    return f"{text}\n{kind} {value}" if value else text


def describe_model(model: ModelSpec) -> str:
    return f"{model.model} ({', '.join(filter(None, (model.provider, model.host)))})"


def describe_arm(arm: ArmSpec) -> str:
    agent = "a single-turn reader" if arm.agent == "reader" else f"the {arm.agent} agent"
    if arm.memory == "oracle":
        return f"{agent} handed the gold evidence"
    if arm.memory == "none":
        return f"{agent} with no memory"
    details = [f"{agent} with {arm.memory} memory"]
    if arm.agent == "reader" and arm.memory != "full-context":
        details.append(f"top {arm.top_k}")
    if arm.agent != "reader":
        details.append("ingested through the agent" if arm.ingest == "agent" else "ingested directly")
    if arm.agent == "hermes":
        details.append(f"transcript search {'on' if arm.session_search else 'off'}")
    details += [
        option.replace("_", " ")
        for option in ("shared_store", "keep_questions", "stock_tools")
        if getattr(arm, option)
    ]
    return ", ".join(details)
