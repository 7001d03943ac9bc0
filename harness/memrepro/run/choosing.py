"""Which arms and which protocol a run uses. Whatever stands in for what was asked is announced."""

from collections.abc import Callable

from memrepro.benchmarks.protocols import load_protocol, resolve_prompts
from memrepro.core.errors import DownloadError, InputError, unknown_name
from memrepro.core.plan import ArmSpec, Plan
from memrepro.core.protocol import Protocol
from memrepro.gateway.profiles import Profile
from memrepro.run.pins import how_to_supply
from memrepro.run.settings import Request, Settings
from memrepro.systems.catalog import agent_kind, check_arm, check_connection, memory_names, needs_of

Announce = Callable[[str], None]


def arms_of(settings: Settings, *, trial: bool = False) -> dict[str, ArmSpec]:
    wanted = settings.arm or (trial and settings.trial.arms) or settings.arms
    arms = {name: arm for name, arm in settings.arms.items() if name in wanted}
    for name in (name for name in wanted if name not in arms):
        # Any memory can join any experiment that has readers, under its own name.
        memories = memory_names() if settings.track in agent_kind("reader").tracks else []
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
        lacking = [plugin for plugin in needs_of(arm).plugins if plugin.name not in settings.plugins]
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
