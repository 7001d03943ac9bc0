"""How a reader's hits are written into its prompt. A protocol names one as its `reading.layout`."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from memrepro.benchmarks.loaders.locomo import write_time
from memrepro.core.dataset import Question
from memrepro.core.errors import unknown_name
from memrepro.core.interface import Hit, Turn
from memrepro.protocols.templates import Templates
from memrepro.systems.adapter import TurnHit


@dataclass(frozen=True)
class Page:
    hits: Sequence[Hit]
    ranked: bool  # they are a search's results, and not a whole history
    question: Question
    prompts: Templates


Format = Callable[[Page], str]


@dataclass(frozen=True)
class Formatter:
    fields: dict[str, Format]  # by placeholder of the reader's prompt
    prompts: Sequence[str] = ()  # the `reading.prompts` that it needs

    def __call__(self, page: Page) -> dict[str, str]:
        return {name: write(page) for name, write in self.fields.items()}


def header_of(hit: Hit) -> str:
    return hit.header or (f"[Session: {hit.time:%d %B, %Y}]" if hit.time else "")


def sessions(page: Page) -> str:
    """The default: a hit a line, with a header wherever the session changes."""
    lines, last = [], ""
    for hit in page.hits:
        header = header_of(hit)
        lines += [hit.text] if header == last else [header, hit.text]
        last = header
    return "\n".join(filter(None, lines))


def plain(page: Page) -> str:
    return "\n\n".join(hit.text for hit in page.hits)


def dated(page: Page) -> str:
    """As in mem0's memory-benchmarks: a hit a line, after its day in brackets."""
    days = (f"{hit.time:%A, %B %d, %Y}" if hit.time else "unknown date" for hit in page.hits)
    return "\n".join(f"({day}) {hit.text}" for day, hit in zip(days, page.hits, strict=True))


def days(page: Page) -> str:
    """As in mem0's LongMemEval runs: a list of hits under each day."""
    lines = []
    for day, hits in groupby(page.hits, key=lambda hit: hit.time and hit.time.date()):
        lines += [f"\n--- {day:%A, %B %d, %Y} ---"] if day else []
        lines += [f"- {hit.text}" for hit in hits]
    return "\n".join(lines).strip()


def numbered_days(page: Page) -> str:
    """As in mem0's BEAM runs: numbered hits, each after its day in brackets."""
    lines = (f"[{hit.time:%Y-%m-%d}] {hit.text}" if hit.time else hit.text for hit in page.hits)
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))


def numbered_memories(page: Page) -> str:
    """As in MemoryAgentBench's RAG agents: each chunk under its rank."""
    return "\n".join(f"Memory {number}:\n{_bare_text(hit)}\n" for number, hit in enumerate(page.hits, 1))


def numbered_sessions(page: Page) -> str:
    """As in LongMemEval's `nl` format: numbered sessions, each with its date and its turns."""

    def spoken(hit: Hit) -> str:
        return f"{turn.speaker}: {turn.text.strip()}" if (turn := _turn(hit)) else hit.text

    blocks = []
    for number, (time, hits) in enumerate(groupby(page.hits, key=lambda hit: hit.time), 1):
        date = f"{time:%Y/%m/%d (%a) %H:%M}" if time else "unknown"
        said = "".join(f"\n\n{spoken(hit)}" for hit in hits)
        blocks.append(f"\n### Session {number}:\nSession Date: {date}\nSession Content:\n{said}\n")
    return "".join(blocks)


def steps(page: Page) -> str:
    """As in AMA-Bench's retrievers: each step as it was logged, with no speaker."""
    return "\n\n".join(f"{_bare_text(hit)}\n" for hit in page.hits)


def locomo_paper(page: Page) -> str:
    """As in the LoCoMo paper: a search's hits each after their date, or else whole sessions under theirs."""

    def spoken(hit: Hit, after_words: str = "", after_picture: str = "") -> str:
        if not (turn := _turn(hit)):
            return hit.text
        picture = f" and shared {turn.caption}{after_picture}" if turn.caption else ""
        return f'{turn.speaker} said, "{turn.text}"{after_words}{picture}'

    def session(date: str, hits: Iterable[Hit]) -> str:
        return f"DATE: {date}\nCONVERSATION:\n" + "".join(spoken(hit, "\n", ".") + "\n" for hit in hits)

    if page.ranked:
        summaries = all(hit.sources and hit.sources[0].startswith("S") for hit in page.hits)
        lines = (": ".join(filter(None, [_locomo_date(hit), spoken(hit)])) for hit in page.hits)
        return ("\n\n" if summaries else "\n").join(lines)
    blocks = [session(date, hits) for date, hits in groupby(page.hits, key=_locomo_date)]
    return page.prompts.about(page.question, "opening") + "".join(blocks) + "\n\n" * len(blocks)


def one_speaker(*, second: bool) -> Format:
    """As in the mem0 paper: a JSON list of one speaker's dated hits.

    Upstream has a store for each speaker. Here there is one, so a memory goes to whom it opens with.
    """

    def is_about(hit: Hit, speaker: str) -> bool:
        return (
            turn.speaker == speaker if (turn := _turn(hit)) else hit.text.lstrip("[-*# ").startswith(speaker)
        )

    def write(page: Page) -> str:
        name = page.question.details.get("speaker_b", "")
        hits = (hit for hit in page.hits if bool(name and is_about(hit, name)) == second)
        return json.dumps(
            [f"{_locomo_date(hit)}: {hit.text}" if hit.time else hit.text for hit in hits], indent=4
        )

    return write


FORMATTERS = {
    **{
        write.__name__: Formatter({"context": write})
        for write in (
            sessions,
            plain,
            dated,
            days,
            numbered_days,
            numbered_memories,
            numbered_sessions,
            steps,
        )
    },
    "locomo_paper": Formatter({"context": locomo_paper}, prompts=["opening"]),
    "two_speakers": Formatter({"context": one_speaker(second=False), "context_b": one_speaker(second=True)}),
}


def find_formatter(layout: str) -> Formatter:
    if layout not in FORMATTERS:
        raise unknown_name("layout", layout, FORMATTERS)
    return FORMATTERS[layout]


def _turn(hit: Hit) -> Turn | None:
    return hit.turn if isinstance(hit, TurnHit) else None


def _bare_text(hit: Hit) -> str:
    return turn.text if (turn := _turn(hit)) else hit.text


def _locomo_date(hit: Hit) -> str:
    return write_time(hit.time) if hit.time else ""
