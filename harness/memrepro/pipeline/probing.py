"""Whether a memory still has what it was given. One that has lost it would be scored as a poor one."""

from collections.abc import Sequence

from memrepro.core.calls import Origin
from memrepro.core.errors import ServiceError
from memrepro.core.interface import Session
from memrepro.core.plan import ArmSpec
from memrepro.pipeline.cases import CaseGroup
from memrepro.pipeline.context import Instance
from memrepro.pipeline.entries import Probe
from memrepro.scoring.tracing import Vocabulary
from memrepro.scoring.words import search_words
from memrepro.systems.adapter import Unsupported
from memrepro.systems.catalog import requirements_of

QUERY_CHARACTERS = 200
FEWEST_WORDS = 3  # fewer could go missing by chance
STEADY_SHARE = 0.8
KEPT_SHARE = 0.5  # not all: a hosted embedder's vectors vary a little


def needs_probes(arm: ArmSpec) -> bool:
    """A baseline is its snapshot, which is checked by hash."""
    needs = requirements_of(arm)
    return bool(needs.services or needs.unconfined)


async def take_probes(instance: Instance, origin: Origin, group: CaseGroup) -> list[Probe]:
    """Search for the first session, the middle one and the last."""
    if not (sessions := _kept_sessions(group)):
        return []
    vocabulary = Vocabulary([turn for session in sessions for turn in session.turns])
    # A resident's searches are slow, and it counts its memories when it opens them, so one will do.
    resident = requirements_of(instance.run.job.plan.arms[origin.arm]).resident
    probes = []
    try:
        for place in sorted({0, len(sessions) // 2, len(sessions) - 1}, reverse=resident):
            if probe := await _take_probe(instance, origin, sessions[place], vocabulary):
                probes.append(probe)
                if resident:
                    break
    except Unsupported:
        return []
    if not probes:
        raise ServiceError("the memory is empty: its search finds nothing of what it was given")
    return probes


async def _take_probe(
    instance: Instance, origin: Origin, session: Session, vocabulary: Vocabulary
) -> Probe | None:
    """By the start of its longest turn or, for a memory that wants every word to match, by one word."""
    text = max((turn.text for turn in session.turns), key=len)[:QUERY_CHARACTERS]
    for query in (text, max(search_words(text)[:-1], key=len, default=text)):
        probe = Probe(session=session.number, query=query, words=[])
        if (first := await _search(instance, origin, probe)) and (
            second := await _search(instance, origin, probe)
        ):
            words, again = (vocabulary.rare_in(" ".join(found)) for found in (first, second))
            if len(words & again) < max(FEWEST_WORDS, STEADY_SHARE * len(words | again)):
                return probe
            # Most results are of other sessions, and would still be found if this one were lost.
            own = vocabulary.only_in(session.turns) & Vocabulary.words(first[0]) & Vocabulary.words(second[0])
            own_words = sorted(own) if len(own) >= FEWEST_WORDS else []
            return probe.model_copy(update={"words": sorted(words & again), "own_words": own_words})
    return None


async def check_probes(instance: Instance, origin: Origin, probes: Sequence[Probe], when: str) -> None:
    for probe in probes:
        try:
            found = await _search(instance, origin, probe)
        except Unsupported:  # it listed what it held, and now lists nothing
            found = []
        now = Vocabulary.words(" ".join(found))
        if not found or any(
            len(now.intersection(words)) < KEPT_SHARE * len(words) for words in (probe.words, probe.own_words)
        ):
            raise ServiceError(
                f"{when}, the memory no longer finds what it did of session {probe.session}",
                remedy="It must keep its store until the run ends. Once it does, --fresh ingests again.",
            )


async def _search(instance: Instance, origin: Origin, probe: Probe) -> Sequence[str]:
    trace = instance.channel.begin(origin.model_copy(update={"stage": "canary"}))
    return [
        text for text in await instance.do(instance.agent.probe(probe.session, probe.query), trace) if text
    ]


def _kept_sessions(group: CaseGroup) -> list[Session]:
    sessions = [session for history in group.contents() for session in history.sessions]
    forgotten = {session.retracts for session in sessions}
    return [
        session
        for session in sessions
        if session.retracts is None
        and session.number not in forgotten
        and any(turn.text.strip() for turn in session.turns)
    ]
