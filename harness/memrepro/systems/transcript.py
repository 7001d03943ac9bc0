"""How a conversation is written out for a system. No turn id appears in it."""

from collections.abc import Iterator

from memrepro.core.interface import Session, Turn


def session_header(session: Session) -> str:
    if session.title:
        return f"[Document: {session.title}]"
    return f"[Session: {session.time_as_written or session.number}]"


def turn_lines(turn: Turn) -> list[str]:
    lines = [f"[{turn.speaker}]: {turn.text.strip()}"]
    if not (turn.caption or turn.image_query):
        return lines
    details = {"caption": turn.caption.strip(), "query": turn.image_query.strip()}
    if picture := "; ".join(f"{name}: {value}" for name, value in details.items() if value):
        lines.append(f"[{turn.speaker} visual]: {picture}")
    return lines


def transcript(speakers: tuple[str, ...], session: Session) -> str:
    """One session as one message."""
    return "\n".join(
        [
            f"Record of a past conversation in which {' and '.join(speakers)} took part.",
            "---",
            session_header(session),
            *[f"[Session date: {session.time:%Y-%m-%d %H:%M}]"] * bool(session.time_as_written),
            f"[LoCoMo session: session_{session.number}]",
            *(line for turn in session.turns for line in turn_lines(turn)),
            "---",
        ]
    )


def transcript_parts(session: Session, limit: int) -> Iterator[str]:
    """Pieces of at most `limit` characters, each under the header. Lines stay whole if they fit."""
    part = header = session_header(session)
    room = limit - len(header) - 1
    lines = (line for turn in session.turns for line in turn_lines(turn))
    for piece in (line[start : start + room] for line in lines for start in range(0, len(line), room)):
        if len(part) + len(piece) >= limit:
            yield part
            part = header
        part += f"\n{piece}"
    yield part
