"""A report as Markdown."""

import re
from pathlib import Path

from memrepro.core.digests import digest
from memrepro.core.outputs import legible, text_of
from memrepro.report.blocks import Block, Bullets, Report, Table, Text

# An underscore inside a word, and brackets that no target follows, mean nothing in Markdown.
_MARKUP = re.compile(r"[\\`*<>|&~#$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(:]|^[-+=](?=[\s=-])|(?<=^\d)[.)](?= )")


def to_markdown(report: Report) -> str:
    chunks = [f"# {_escape(report.title)}", *map(_block, report.notices)]
    for part in report.parts:
        chunks.append(f"## {_escape(part.title)}")
        for section in part.sections:
            if body := list(filter(None, map(_block, section.blocks))):
                chunks += [f"### {_escape(section.title)}", *body]
    return _signed("\n\n".join(chunks))


def is_markdown_report(file: Path) -> bool:
    """One that was edited, or pasted into another page, is the user's."""
    text = text_of(file).replace("\r\n", "\n")
    return text == _signed(text.rpartition("\n\n")[0])


def _signed(body: str) -> str:
    return f"{body}\n\n<!-- memrepro report {digest(body)[:16]} -->\n"


def _block(block: Block) -> str:
    match block:
        case Text(text, "strong" | "alarm"):
            return f"**{_escape(text)}**"
        case Text(text):
            return _escape(text)
        case Bullets(title, lines):
            return f"{_escape(title)}:\n\n" + "\n".join(f"- {_escape(line)}" for line in lines)
        case Table(headers, rows, labels):
            rule = ["---" if index < labels else "---:" for index in range(len(headers))]
            cells = [list(map(_escape, headers)), rule, *(list(map(_escape, row)) for row in rows)]
            return "\n".join(f"| {' | '.join(row)} |" for row in cells)
    return ""


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", legible(" ".join(text.split())))
