"""Each stage's settings hash. Work is reused exactly when its hash is unchanged."""

from collections.abc import Iterator
from typing import Any

from memrepro.core.digests import digest
from memrepro.core.models import Role
from memrepro.core.plan import Plan
from memrepro.run.entries import Hashes
from memrepro.run.pins import pin_names
from memrepro.scoring.judge import judging_parts
from memrepro.systems.catalog import agent_kind, needs_of

READING = {"top_k", "context_chars", "context_tokens", "rerank"}


def stage_hashes(plan: Plan, name: str, runtime: str) -> Hashes:
    arm, protocol, data = plan.arms[name], plan.protocol, plan.dataset
    needs, prompts = needs_of(arm), protocol.prompts

    def model(role: Role) -> Any:
        spec = plan.models.get(role)
        return [spec, plan.pins["embedded"]] if spec and spec.provider == "embedded" else spec

    pins = [plan.pins[key] for key in pin_names(name, arm)]
    filling = {
        "arm": arm.model_dump(exclude={"description", *READING}),
        "data": [data.sha256, data.options] if data.options else data.sha256,
        "services": [runtime if needs.services else None, plan.clock, pins] if pins else None,
        "models": [model(role) for role in needs.roles],
        "prompt": prompts.ingest if arm.ingest == "agent" else None,
        **({"cases": list(plan.questions)} if arm.shared_store else {}),
    }
    ingest = digest(filling | {"arm": [name, filling["arm"]]})
    asking = (
        [prompts.reader, arm.model_dump(include=READING)]
        if agent_kind(arm.agent).memories is None
        else [prompts.instructions, prompts.question]
    )
    scoring = protocol.model_dump(include={"reading", "metrics"})  # empty, at their defaults
    reranker = [model("embed")] if arm.rerank == "dense" else []
    answer = digest([ingest, model("answer"), asking, *([scoring] if scoring else []), *reranker])
    judge = digest([answer, model("judge"), *judging_parts(protocol)])
    return Hashes(ingest=ingest, answer=answer, judge=judge, memory=digest(filling))


def differences(before: Any, after: Any, path: str = "") -> Iterator[str]:
    """One line for each setting that differs between two JSON values."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key in {**before, **after}:
            yield from differences(before.get(key), after.get(key), f"{path}.{key}" if path else key)
    elif before != after:
        yield f"{path}: {_brief(before)} -> {_brief(after)}"


def _brief(value: Any) -> str:
    text = "unset" if value is None else repr(value)
    return text if len(text) <= 70 else f"{text[:50]}... ({digest(value)[:8]})"
