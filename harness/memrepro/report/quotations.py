"""Cutting the dataset's own words out of answers, for a report that is to be shared."""

import re

from memrepro.core.dataset import Dataset
from memrepro.evidence.privacy import public_text
from memrepro.scoring.words import PLAIN_WORD

RUN_WORDS = 8  # this many words in a row are a quotation
WHOLE_WORDS = 4  # so is a whole question or turn, unless it is as short as a stock phrase


class Quotations:
    def __init__(self, dataset: Dataset | None) -> None:
        words = _words(public_text(dataset))
        self._known = {words[start : start + RUN_WORDS] for start in range(len(words))}
        for case in dataset.cases if dataset else ():
            self._known.update(_words(turn.text) for turn in case.history.turns)
            self._known.update(_words(item.question.text) for item in case.items)

    def cut(self, answer: str) -> str:
        words, places = _words(answer), list(re.finditer(PLAIN_WORD, answer))
        pieces: list[str] = []
        position = covered = 0
        for start in range(len(words)):
            ends = range(min(start + RUN_WORDS, len(words)), start + WHOLE_WORDS - 1, -1)
            if end := next((end for end in ends if words[start:end] in self._known), None):
                if start > covered or not pieces:
                    pieces += [answer[position : places[start].start()], "[quotes the dataset]"]
                covered = max(covered, end)
                position = places[covered - 1].end()
        return "".join([*pieces, answer[position:]])


def _words(text: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in re.findall(PLAIN_WORD, text))
