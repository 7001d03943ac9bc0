"""All the conversations of one `generate` command, from its settings to LoCoMo's layout."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from memrepro.core.calls import Usage, total_usage
from memrepro.core.errors import InputError, MemreproError, ModelError, RunStopped
from memrepro.core.results import Note
from memrepro.core.tasks import together
from memrepro.gateway.budget import Caps
from memrepro.gateway.profiles import Profile
from memrepro.pipeline.context import metered_gateway
from memrepro.pipeline.events import Progress, open_log
from memrepro.pipeline.generation.personas import Persona, choose_pairs
from memrepro.pipeline.generation.story import (
    MOST_IN_A_CALL,
    GeneratedSession,
    Shape,
    name_people,
    shares,
    write_questions,
    write_sessions,
)
from memrepro.pipeline.generation.writer import Writer
from memrepro.pipeline.ledger import open_side_ledger
from memrepro.pipeline.usage import notes_on_all, passed_caps
from memrepro.plan.job import HOSTED_CONCURRENCY, caps_of, profile_of
from memrepro.plan.settings import Settings

YEARS = range(1900, 3000)
MODEL_LABELLED = "model-labelled"


@dataclass
class Generated:
    conversations: list[dict[str, Any]] = field(default_factory=list)
    dropped: int = 0  # questions
    problems: list[MemreproError] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    notes: list[Note] = field(default_factory=list)


@dataclass(frozen=True)
class GenerateJob:
    pairs: Sequence[list[Persona]]
    shape: Shape
    profile: Profile
    folder: Path
    concurrency: int
    caps: Caps

    @property
    def calls(self) -> int:
        """If every reply is usable and none is in the ledger yet."""
        asking = sum(math.ceil(share / MOST_IN_A_CALL) for share in shares(self.shape.questions).values())
        return sum((not pair[0].name) + len(pair) + self.shape.sessions + asking for pair in self.pairs)

    async def run(self, say: Callable[[str], None]) -> Generated:
        generated, endpoint = Generated(), self.profile.endpoints["answer"]
        with open_side_ledger(self.folder, write=True) as ledger, open_log(self.folder, Progress()) as log:
            gateway = metered_gateway(
                ledger,
                log,
                {"answer": endpoint},
                concurrency=self.concurrency,
                caps=self.caps,
                spent=ledger.calls(),
            )
            async with gateway:
                names = (f"gen-{self.shape.seed}-{number:03d}" for number in range(1, len(self.pairs) + 1))
                await together(
                    self._generate(Writer(name, endpoint, gateway, ledger), pair, generated, say)
                    for name, pair in zip(names, self.pairs, strict=True)
                )
            generated.usage = total_usage(call.usage for call in ledger.calls())
            generated.notes += notes_on_all(ledger.calls())
            generated.notes += passed_caps(ledger.calls(), self.caps.max_usd, self.caps.tokens)
        generated.conversations.sort(key=lambda conversation: conversation["sample_id"])
        return generated

    async def _generate(
        self, writer: Writer, pair: list[Persona], generated: Generated, say: Callable[[str], None]
    ) -> None:
        """One conversation's failure leaves the others running, since their calls are paid for."""
        try:
            people = await name_people(writer, pair)
            sessions = await write_sessions(writer, people, self.shape, say)
            chat = [each.session for each in sessions]
            qa, dropped = await write_questions(writer, chat, self.shape.questions)
        except RunStopped as reason:
            generated.problems.insert(0, reason)
        except ModelError as error:
            remedy = error.remedy or "The same command resumes, and tries that step again."
            generated.problems.append(ModelError(error.cause, place=writer.conversation, remedy=remedy))
        else:
            origin = {
                "labels": MODEL_LABELLED,
                "model": writer.endpoint.spec.model,
                "sample_id": writer.conversation,
            }
            generated.conversations.append({**origin, "qa": qa, **_layout(people, sessions)})
            generated.dropped += dropped


def shape_of(start: date, days: int, sessions: int | None, turns: int, questions: int, seed: int) -> Shape:
    sessions = sessions or min(days, max(2, days // 9))
    if sessions > days:
        raise InputError("--sessions is more than --days", remedy="There is at most one session a day.")
    if start.year not in YEARS:
        raise InputError("--start is out of range", remedy=f"Choose a year from {YEARS[0]} to {YEARS[-1]}.")
    return Shape(start, days, sessions, turns, questions, seed)


def plan_generation(
    settings: Settings, shape: Shape, personas: Path | None, conversations: int, folder: Path
) -> GenerateJob:
    profile = profile_of(settings)
    if profile.keyless:
        raise InputError(
            f"the {profile.name} profile is keyless, so it cannot write conversations",
            remedy="Add --profile openai (see `memrepro list`), or --base-url URL --model MODEL.",
        )
    caps = caps_of(settings, {"answer": profile.endpoints["answer"]})
    pairs = choose_pairs(personas, conversations, shape.seed)
    return GenerateJob(pairs, shape, profile, folder, settings.concurrency or HOSTED_CONCURRENCY, caps)


def _layout(people: list[Persona], sessions: Sequence[GeneratedSession]) -> dict[str, Any]:
    conversation: dict[str, Any] = {"speaker_a": people[0].name, "speaker_b": people[1].name}
    summaries, events = {}, {}
    for written in sessions:
        session, key = written.session, f"session_{written.session.number}"
        conversation[f"{key}_date_time"] = session.time_as_written
        conversation[key] = [
            {"speaker": turn.speaker, "dia_id": turn.id, "text": turn.text} for turn in session.turns
        ]
        summaries[f"{key}_summary"] = written.summary
        told = {
            each.name: [event.text for event in written.events if event.person == each.name]
            for each in people
        }
        events[f"events_{key}"] = {**told, "date": session.time_as_written.partition(" on ")[2]}
    return {
        "conversation": conversation,
        "event_summary": events,
        "session_summary": summaries,
        "personas": [{"name": each.name, "persona_summary": each.summary} for each in people],
    }
