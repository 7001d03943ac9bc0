"""One conversation: two lives' events, and the sessions in which they are told."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import partial

from memrepro.benchmarks.fields import Field
from memrepro.benchmarks.loaders.locomo import write_time
from memrepro.core.dataset import Session, Turn
from memrepro.run.generation.personas import Persona, read_pair
from memrepro.run.generation.writer import Writer

PEOPLE = """\
Invent two people, each with a different first name, who fit these facts. Describe each in one paragraph, \
in the third person, with an age, an occupation, relationships, habits and a goal.

First: {0.summary}
Second: {1.summary}

Reply as {{"people": [{{"name": "...", "persona_summary": "..."}}]}}, with both in the list."""

EVENTS = """\
{persona.name}: {persona.summary}

Invent {count} events in the life of {persona.name}, spread from {first} to {last}. Make each one sentence, \
with particular names, places or numbers. Let later events follow from earlier ones, and let some change \
what was true before.

Reply as {{"events": [{{"date": "YYYY-MM-DD", "event": "..."}}]}}"""

SESSION = """\
Write a text chat of about {turns} turns between two friends on {when:%A %d %B %Y}. They take turns, in one \
to three sentences each, and share no pictures. Each tells their own news below, saying when it happened as \
people do ("last Friday"). They may follow up on earlier chats, and contradict nothing in them.

{people}

Earlier chats:
{earlier}

News:
{news}

Reply as {{"turns": [{{"speaker": "...", "text": "..."}}], "summary": "the facts told, with their dates"}}"""


@dataclass(frozen=True)
class Shape:
    start: date
    days: int
    sessions: int
    turns: int  # of a session
    questions: int
    seed: int


@dataclass(frozen=True)
class Event:
    person: str
    day: date
    text: str


@dataclass(frozen=True)
class Chapter:
    session: Session
    events: Sequence[Event]
    summary: str


async def name_people(writer: Writer, pair: list[Persona]) -> list[Persona]:
    def read(reply: Field) -> list[Persona]:
        if len(people := list(reply["people"])) != 2:
            raise reply["people"].error("must be two people")
        return read_pair(people)

    return pair if pair[0].name else await writer.write("personas", PEOPLE.format(*pair), read)


async def tell(
    writer: Writer, people: list[Persona], shape: Shape, told: Callable[[str], None]
) -> list[Chapter]:
    times = session_times(shape, writer.conversation)
    first, last = shape.start - timedelta(7), times[-1].date()  # so that the first session has news
    untold: list[Event] = []
    for number, persona in enumerate(people, 1):
        prompt = EVENTS.format(persona=persona, count=shape.sessions, first=first, last=last)
        untold += await writer.write(f"events {number}", prompt, partial(_events, persona.name, first, last))
    chapters: list[Chapter] = []
    for number, when in enumerate(times, 1):
        news = sorted((event for event in untold if event.day <= when.date()), key=lambda event: event.day)
        untold = [event for event in untold if event not in news]
        prompt = SESSION.format(
            turns=shape.turns,
            when=when,
            people="\n".join(f"{persona.name}: {persona.summary}" for persona in people),
            earlier="\n".join(f"{each.session.time:%Y-%m-%d}: {each.summary}" for each in chapters)
            or "None.",
            news="\n".join(f"{event.person}, {event.day:%A %Y-%m-%d}: {event.text}" for event in news)
            or "None.",
        )
        turns, summary = await writer.write(f"session {number}", prompt, partial(_session, number, people))
        chapters.append(Chapter(Session(number, when, write_time(when), turns), news, summary))
        told(f"session {number}/{len(times)}")
    return chapters


def session_times(shape: Shape, conversation: str) -> list[datetime]:
    """On different days, the first and the last among them."""
    draw = random.Random(f"{shape.seed} {conversation}")
    between = draw.sample(range(1, shape.days - 1), max(shape.sessions - 2, 0))
    days = sorted({0, *between, shape.days - 1})[-shape.sessions :]
    midnight = datetime.combine(shape.start, time())
    return [midnight + timedelta(days=day, minutes=draw.randrange(8 * 60, 22 * 60)) for day in days]


def _events(person: str, first: date, last: date, reply: Field) -> list[Event]:
    events = []
    for entry in reply["events"]:
        try:
            day = date.fromisoformat(entry["date"].words())
        except ValueError:
            raise entry["date"].error("must be YYYY-MM-DD") from None
        if first <= day <= last:
            events.append(Event(person, day, entry["event"].words()))
    if not events:
        raise reply["events"].error(f"has none from {first} to {last}")
    return events


def _session(number: int, people: list[Persona], reply: Field) -> tuple[tuple[Turn, ...], str]:
    names = {persona.name.casefold(): persona.name for persona in people}
    first_names = {name.split()[0]: full for name, full in names.items()}
    names |= first_names if len(first_names) == 2 else {}
    turns = []
    for position, turn in enumerate(reply["turns"], 1):
        if not (speaker := names.get(turn["speaker"].words().casefold())):
            raise turn["speaker"].error(f"must be {people[0].name} or {people[1].name}")
        turns.append(Turn(f"D{number}:{position}", speaker, " ".join(turn["text"].words().split())))
    if len({turn.speaker for turn in turns}) < 2:
        raise reply["turns"].error("must have both people speak")
    return tuple(turns), reply["summary"].words()
