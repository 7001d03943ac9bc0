"""From settings to a job: the frozen plan, and what is needed to carry it out."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from memrepro.benchmarks.catalog import Source, find_benchmark
from memrepro.core.calls import ModelSpec, Role
from memrepro.core.dataset import Case, DatasetInfo
from memrepro.core.errors import DownloadError, InputError, unknown_name
from memrepro.core.manifests import validate
from memrepro.core.outputs import is_run, require_folder
from memrepro.core.plan import ArmSpec, Plan, Shard
from memrepro.core.protocol import Protocol
from memrepro.gateway.budget import Caps
from memrepro.gateway.endpoint import Endpoint
from memrepro.gateway.profiles import Profile, resolve_profile
from memrepro.plan.pins import how_to_supply, pins_of
from memrepro.plan.protocol import load_protocol, resolve_prompts
from memrepro.plan.sampling import choose_cases, counted, narrow, power_of, stratified
from memrepro.plan.settings import HANG_SECONDS, Request, Settings
from memrepro.run.result import last_start
from memrepro.runtime import process
from memrepro.runtime.service import Service
from memrepro.systems.catalog import check_arm, check_connection, find_agent, memory_names, requirements_of

Announce = Callable[[str], None]


def arms_of(settings: Settings, *, trial: bool = False) -> dict[str, ArmSpec]:
    wanted = settings.arm or (trial and settings.trial.arms) or settings.arms
    arms = {name: arm for name, arm in settings.arms.items() if name in wanted}
    for name in (name for name in wanted if name not in arms):
        # Any memory can join any experiment that has readers, under its own name.
        memories = memory_names() if settings.track in find_agent("reader").tracks else []
        if name not in memories:
            raise unknown_name("arm", name, {*settings.arms, *memories})
        arms[name] = ArmSpec(agent="reader", memory=name)
    for name, arm in arms.items():
        try:
            check_arm(arm, settings.track)
            if not settings.cluster:  # workers have their own programs and keys
                check_connection(arm, settings.connections.get(name, {}))
        except InputError as error:
            raise InputError(error.cause, place=f"arms.{name}", remedy=error.remedy) from None
    return arms


def runnable_arms(settings: Settings, announce: Announce, *, trial: bool) -> dict[str, ArmSpec]:
    """A trial leaves out an arm whose plugin was not supplied. Any other run stops for it."""
    arms = arms_of(settings, trial=trial)
    for name, arm in list(arms.items()) if trial and not settings.arm else ():
        lacking = [plugin for plugin in requirements_of(arm).plugins if plugin.name not in settings.plugins]
        if lacking and len(arms) > 1:
            announce(f"{name} is left out, as it needs a plugin. {how_to_supply(lacking[0])}")
            del arms[name]
    return arms


def choose_protocol(
    request: Request, profile: Profile, last_plan: Plan | None, announce: Announce
) -> Protocol:
    protocol = load_protocol(request.settings.protocol, request.protocol_changes)
    if request.protocol_named or not protocol.alternative:
        return protocol
    if profile.keyless:
        reason = "the keyless model reads only built-in prompts"
    elif last_plan and last_plan.protocol.id == protocol.alternative:
        reason = "this folder's run began with it"
    elif profile.paid or _is_at_hand(protocol):
        return protocol
    else:
        reason = "its prompts could not be downloaded"
    announce(f"The protocol is {protocol.alternative}, not {protocol.id}: {reason}.")
    return load_protocol(protocol.alternative, request.protocol_changes)


def _is_at_hand(protocol: Protocol) -> bool:
    try:
        resolve_prompts(protocol)
    except DownloadError:
        return False
    return True


RUNS = Path("runs")
HOSTED_CONCURRENCY = 8
STACK_BYTES = 1_500_000_000


@dataclass(frozen=True)
class Job:
    plan: Plan
    cases: list[Case]
    data: Path
    profile: Profile
    folder: Path
    concurrency: int
    stacks: int
    caps: Caps
    until: str | None = None
    trial: bool = False
    fresh: bool = False
    checked: bool = True  # by canary and probes, whose calls a tape of version 1 lacks
    copies: int = 1
    hang_seconds: float = HANG_SECONDS
    lenders: Sequence[Path] = ()  # other runs whose snapshots may be taken
    plugins: Mapping[str, Path] = field(default_factory=dict)
    connections: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    notices: Sequence[str] = ()
    shard: Shard | None = None

    @property
    def endpoints(self) -> dict[Role, Endpoint]:
        return {role: self.profile.endpoints[role] for role in self.plan.models}

    @property
    def judging(self) -> bool:
        return "judge" in self.plan.models and self.until in (None, "judge")

    @property
    def categories(self) -> dict[str, str]:
        return {item.id: item.gold.category for case in self.cases for item in case.items}

    @property
    def billed(self) -> bool:
        """Whether a hosted memory will charge for it, which no cap covers."""
        return any(requirements_of(arm).billed for arm in self.plan.arms.values())

    @property
    def has_callers(self) -> bool:
        """Whether anything but the harness calls the gateway."""
        return any(needs.services or needs.package for needs in map(requirements_of, self.plan.arms.values()))

    def services(self, arm: ArmSpec | None = None) -> list[Service]:
        """Those of one arm, or of all."""
        arms = [arm] if arm else self.plan.arms.values()
        names = dict.fromkeys(name for each in arms for name in requirements_of(each).services)
        return [Service.load(name, self.plan.pins[name].version) for name in names]


def make_job(request: Request) -> Job:
    settings, profile = request.settings, profile_of(request)
    notices: list[str] = []
    trial, source = is_trial(settings, profile), source_of(request)
    arms = runnable_arms(settings, notices.append, trial=trial)
    pins = pins_of(settings, arms)
    if settings.out:  # before the dataset is downloaded
        require_folder(settings.out, "run")
    data = source.find(settings.data, may_use_sample=trial)
    dataset = source.load(data)
    pin_set = settings.pins if pins else None
    folder = settings.out or _default_folder(request, profile, pin_set, dataset.info)
    require_folder(folder, "run")
    before = last_start(folder)
    protocol = choose_protocol(request, profile, before.provenance.plan if before else None, notices.append)
    if not protocol.answered and (agents := [name for name, arm in arms.items() if arm.agent != "reader"]):
        cause = f"{agents[0]} makes no search of its own to score, and the protocol asks for no answer"
        raise InputError(cause, place="protocol.answered", remedy="Choose single-turn arms with --arm.")
    models = _models(arms, profile, protocol)
    everything = counted(dataset, protocol)
    cases = _select(everything, settings, trial, data)
    if settings.subset:
        notices.insert(0, power_of(cases))
    fields = {
        "experiment": _slug(request.experiment),
        "dataset": dataset.info,
        "questions": {case.id: [item.id for item in case.items] for case in cases},
        "whole": sum(len(case.items) for case in cases) == sum(len(case.items) for case in everything),
        "protocol": protocol,
        "profile": profile.name,
        "keyless": profile.keyless,
        "models": models,
        "pin_set": pin_set,
        "pins": pins | ({"embedded": process.pin()} if process.is_needed(models) else {}),
        "arms": arms,
        **settings.model_dump(include={"track", "seed", "clock", "claims"}),
    }
    plan = validate(Plan, fields, request.experiment)
    caps = Caps(max_usd=settings.max_usd, tokens=settings.token_budget)
    caps.check({role: profile.endpoints[role] for role in models})
    given = {
        name: getattr(settings, name) for name in ("until", "fresh", "hang_seconds", "plugins", "connections")
    }
    given |= _limits(settings, profile) | {"lenders": _lenders(settings, folder)}
    return Job(plan, cases, data, profile, folder, caps=caps, trial=trial, notices=notices, **given)


def source_of(request: Request) -> Source:
    settings = request.settings
    benchmark = load_protocol(settings.protocol, request.protocol_changes).benchmark
    seeded = "seed" in find_benchmark(benchmark).options.model_fields
    return Source.of(benchmark, ({"seed": settings.seed} if seeded else {}) | settings.dataset)


def profile_of(request: Request) -> Profile:
    named = request.settings.model_dump(include={"base_url", "model", "judge_model", "embed_model"})
    return resolve_profile(
        request.settings.profile,
        **named,
        defaults=request.profile_variables,
        overrides=request.profile_changes,
    )


def is_trial(settings: Settings, profile: Profile) -> bool:
    return profile.keyless and not (settings.full or settings.subset or settings.data or settings.model)


def cores() -> int:
    return min(os.cpu_count() or 1, 8)


def default_stacks(concurrency: int) -> int:
    return max(1, min(concurrency, 2 * cores(), psutil.virtual_memory().available // STACK_BYTES))


def _limits(settings: Settings, profile: Profile) -> dict[str, Any]:
    concurrency = settings.concurrency or (cores() if profile.keyless else HOSTED_CONCURRENCY)
    stacks = settings.stacks or max(default_stacks(concurrency), settings.copies or 1)
    # The keyless model is bound by the processor, so a copy would only add its own start.
    return {
        "concurrency": concurrency,
        "stacks": stacks,
        "copies": settings.copies or (1 if profile.keyless else stacks),
    }


def _lenders(settings: Settings, folder: Path) -> list[Path]:
    if settings.reuse is None:
        return (
            [] if settings.out else [run for run in sorted(RUNS.glob("*")) if run != folder and is_run(run)]
        )
    for run in settings.reuse:
        if not is_run(run):
            raise InputError("not a run's folder", file=run, place="reuse", remedy="Correct the path.")
    return settings.reuse


def _models(arms: Mapping[str, ArmSpec], profile: Profile, protocol: Protocol) -> dict[Role, ModelSpec]:
    used = {
        *["answer"] * protocol.answered,
        *["judge"] * (protocol.answered and protocol.judged),
        *(
            role
            for arm in arms.values()
            for role in (*requirements_of(arm).roles, *requirements_of(arm).answer_roles)
        ),
    }
    return {role: endpoint.spec for role, endpoint in profile.endpoints.items() if role in used}


def _select(everything: list[Case], settings: Settings, trial: bool, data: Path) -> list[Case]:
    chosen = choose_cases(everything, settings.sample) if settings.sample else everything
    cases = [case for case in chosen if case.items]
    if not cases:
        raise InputError(
            "no question is in the protocol's categories", file=data, remedy="Choose other cases."
        )
    if trial and not settings.sample:
        cases = cases[: settings.trial.cases]
    count = settings.count or (settings.trial.count if trial else None)
    cases = [narrow(case, count, settings.seed) for case in cases]
    return stratified(cases, settings.subset, settings.seed) if settings.subset else cases


def _default_folder(request: Request, profile: Profile, pin_set: str | None, data: DatasetInfo) -> Path:
    """The same for the same command, so that it resumes."""
    model = profile.name if profile.keyless else profile.endpoints["answer"].spec.model
    trial = is_trial(request.settings, profile)
    parts = [request.experiment, model, pin_set, "trial" * trial, "sample" * data.sample]
    return RUNS / "-".join(_slug(part) for part in parts if part)


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip("-._")[:64] or "run"
