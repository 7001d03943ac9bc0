"""Result files of no known dataset, whose ids are their row numbers."""

from pathlib import Path

from support.foreign import write
from support.judges import command


def rows(order=range(20), *, text="What is item {}?", ids=None, **more):
    """Numbered by row. The even items are answered rightly, whatever the order."""
    return [
        {"id": ids[place] if ids else place}
        | ({"question": text.format(n)} if text else {})
        | {"gold": f"thing {n}.", "prediction": "Dunno" if n % 2 else f"thing {n}.", "correct": not n % 2}
        | more
        for place, n in enumerate(order)
    ]


def paired(a, b, *more, expect=0):
    """The number of questions, and their gap in accuracy."""
    body = command("compare", a, b, "--json", *more, expect=expect).body
    assert body["comparable"] == (not expect)
    return [(pair["questions"], pair["delta"]) for pair in body["pairs"] if pair["metric"] == "accuracy"]


def files(a, b):
    return write(Path("a.json"), a), write(Path("b.json"), b)
