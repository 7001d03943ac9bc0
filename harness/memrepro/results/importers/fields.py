"""Working out which field holds what: by its name, by its values, and by looking it up in the dataset."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memrepro.benchmarks.question_index import QuestionIndex, fingerprint
from memrepro.core.errors import InputError, unknown_name
from memrepro.results.importers.records import KEY, Fields, all_paths, own_paths
from memrepro.results.importers.vocabulary import NAMES, is_blank, is_named, rank, score_of, text_of
from memrepro.scoring.f1 import locomo_f1

MAPPABLE = ("question", "gold", "prediction", "verdict", "id", "case", "category", "arm", "recall")
_BY_NAME_ALONE = ("position", "f1", "recall", "evidence", "retrieved", "asked_on", "judge_model", "rerun")
_SAMPLE_SIZE = 200

# The paths that hold each role. Several verdicts are repeats of one judgement; "echo" restates it.
Roles = dict[str, list[str]]


@dataclass(frozen=True)
class Columns:
    records: list[Fields]
    source: Path

    def values(self, path: str) -> list[Any]:
        return [record[path] for record in self.records if record.get(path) not in (None, "", [])]

    def share(self, path: str, test: Callable[[Any], object]) -> float:
        values = _spread(self.values(path))
        return sum(bool(test(value)) for value in values) / len(values) if values else 0.0

    def ambiguous(self, role: str, paths: Iterable[str]) -> InputError:
        choices = list(paths)
        return InputError(
            f"the {role} could be any of {', '.join(choices)}",
            file=self.source,
            remedy=f"Say which, as in --map {role}={choices[0]}",
        )


def check_mapping(mapping: Mapping[str, str], columns: Columns) -> None:
    paths = all_paths(columns.records)
    for role, path in mapping.items():
        if role not in MAPPABLE:
            raise unknown_name("role in --map", role, MAPPABLE)
        if path and not _under(path, paths):
            error = unknown_name("field", path, paths)
            raise InputError(error.cause, file=columns.source, place=f"--map {role}", remedy=error.remedy)


def find_questions(
    columns: Columns, indexes: Sequence[QuestionIndex], mapping: Mapping[str, str]
) -> tuple[list[str], QuestionIndex | None]:
    """The question's field, and the first dataset that most of its values belong to."""
    paths = own_paths(columns.records)
    paths = _under(mapping["question"], paths) if "question" in mapping else paths
    named = best_named("question", paths)
    for index in indexes:
        for path in dict.fromkeys([*named, *paths]):
            if columns.share(path, _known_to(index)) >= 0.5:
                return [path], index
    asked = [path for path in paths if columns.share(path, lambda v: text_of(v).rstrip().endswith("?")) > 0.5]
    return (paths if "question" in mapping else named or asked)[:1], None


def _known_to(index: QuestionIndex) -> Callable[[Any], object]:
    return lambda value: isinstance(value, str) and 0 < len(value) < 1000 and index.find(value)


def variants(columns: Columns) -> dict[str, list[str]]:
    """Where each record holds several systems' answers, each system's name and the paths that are for it."""
    paths = own_paths(columns.records)
    answers = best_named("prediction", paths)
    stems = [re.split(r"(?<=[._])(?=(?:generated_|predicted_)?[a-z]+$)", path)[0] for path in answers]
    endings = {path.removeprefix(stem) for path, stem in zip(answers, stems, strict=True)}
    if len(answers) < 2 or len(endings) > 1 or "" in endings:
        return {"": paths}
    outer = stems[0][: stems[0][:-1].rfind(".") + 1]
    common = outer if all(stem.startswith(outer) for stem in stems) else ""
    owners = {path: max((s for s in stems if path.startswith(s)), key=len, default="") for path in paths}
    return {
        stem.removeprefix(common)[:-1]: [path for path in paths if owners[path] in ("", stem)]
        for stem in stems
    }


def infer_roles(columns: Columns, paths: list[str], given: Roles, index: QuestionIndex | None) -> Roles:
    """Fill in every role that is not `given`."""
    roles = dict(given)
    outer = [path for path in all_paths(columns.records) if path.startswith("@")]

    def free() -> list[str]:
        return [path for path in paths if not any(path in taken for taken in roles.values())]

    for role in _BY_NAME_ALONE:
        roles.setdefault(role, [path for path in best_named(role, free()) if columns.values(path)][:1])
    roles.setdefault("id", best_named("id", free())[:1] or [path for path in outer if path == KEY])
    roles.setdefault("case", (best_named("case", free()) or best_named("case", outer))[:1])
    roles.setdefault("category", best_named("category", free()) or best_named("category", outer))
    if "verdict" not in roles:
        roles["verdict"] = _verdict(columns, free())
        roles["unreadable"] = [] if roles["verdict"] else best_named("verdict", _scalar(free()))
    roles["echo"] = _echoes(columns, roles["verdict"], free())
    roles["rubric"] = [
        path for path in free() if "[]" in path and not is_named(path.split("[")[0], "context")
    ]
    for role in ("error", "judge_reply"):
        roles[role] = [path for path in free() if is_named(path, role) and not is_named(path, "prediction")]
    if "gold" not in roles:
        roles["gold"] = _gold(columns, free(), roles, index)
    if "prediction" not in roles:
        roles["prediction"] = _prediction(columns, free(), roles, index)
    return roles


def mapped_roles(mapping: Mapping[str, str], columns: Columns) -> Roles:
    roles = {role: _under(path, all_paths(columns.records)) for role, path in mapping.items()}
    if paths := roles.get("verdict"):
        roles["verdict"] = [path for path in paths if _holds_verdicts(columns, path)]
        if not roles["verdict"]:
            raise InputError(
                "does not hold verdicts",
                file=columns.source,
                place=mapping["verdict"],
                remedy="A verdict is true or false, a word such as CORRECT, or a number from 0 to 1.",
            )
    return roles


def best_named(role: str, paths: Iterable[str]) -> list[str]:
    ranks = {path: tier for path in paths if (tier := rank(role, path)) is not None}
    return [path for path, tier in ranks.items() if tier == min(ranks.values())]


def _under(prefix: str, paths: list[str]) -> list[str]:
    return [prefix] if prefix in paths else [path for path in paths if path.startswith(f"{prefix}.")]


def _scalar(paths: list[str]) -> list[str]:
    return [path for path in paths if "[]" not in path]


def _spread(values: list[Any]) -> list[Any]:
    return values[:: len(values) // _SAMPLE_SIZE + 1]


def _holds_verdicts(columns: Columns, path: str) -> bool:
    stated = [value for value in columns.values(path) if not is_blank(value)]
    unread = sum(score_of(value) is None for value in stated)
    words = {text_of(value).strip() for value in stated}
    few_words = len(words) <= 5 and all(word.replace("_", "").isalpha() for word in words)  # PARTIAL, say
    return unread < len(stated) and (few_words or unread <= max(1, len(stated) / 10))


def _verdict(columns: Columns, paths: list[str]) -> list[str]:
    unclaimed = [path for path in paths if is_named(path, "verdict") or not is_named(path, *NAMES)]
    usable = [path for path in unclaimed if _holds_verdicts(columns, path)]
    lists = [path for path in usable if "[]" in path and rank("verdict", path.split("[")[0]) == 0]
    named = best_named("verdict", _scalar(usable)) or best_named("verdict", lists)
    if len({re.sub(r"\d+", "", path) for path in named}) == 1:
        return named
    if not named and (unusable := best_named("verdict", _scalar(paths))):
        # A column that nobody has filled in is the verdict all the same. One on another scale is none.
        return [path for path in unusable if all(map(is_blank, columns.values(path)))][:1]
    candidates = named or _unnamed_verdicts(columns, usable)
    if any(_disagreement(columns, candidates[0], other) for other in candidates[1:]):
        raise columns.ambiguous("verdict", candidates)
    return candidates[:1]


def _unnamed_verdicts(columns: Columns, usable: list[str]) -> list[str]:
    """Fields with no telling name count if they hold both outcomes and nothing between."""
    binary = [path for path in usable if set(map(score_of, columns.values(path))) - {None} == {0, 1}]
    worded = [path for path in binary if columns.share(path, lambda v: text_of(v).lower() == "correct")]
    return worded or binary


def _disagreement(columns: Columns, one: str, other: str) -> float:
    pairs = [(score_of(record.get(one)), score_of(record.get(other))) for record in columns.records]
    both = [a != b for a, b in pairs if a is not None and b is not None]
    return sum(both) / len(both) if both else 1.0


def _echoes(columns: Columns, verdict: list[str], paths: list[str]) -> list[str]:
    """Fields beside the verdict that restate it, such as "score": 1 beside "judgment": "CORRECT"."""
    if len(verdict) != 1:
        return []
    beside = [path for path in paths if path.rpartition(".")[0] == verdict[0].rpartition(".")[0]]
    return [
        path
        for path in beside
        if is_named(path, "verdict")
        and set(map(score_of, columns.values(path))) - {None} <= {0, 1}
        and _disagreement(columns, verdict[0], path) <= (0.05 if rank("verdict", path) else 0)
    ]


def _gold(columns: Columns, paths: list[str], roles: Roles, index: QuestionIndex | None) -> list[str]:
    if named := best_named("gold", paths):
        return named[:1]
    answer = best_named("answer", paths)[:1]
    if answer and (roles.get("prediction") or best_named("prediction", paths)):
        return answer
    if index is None or not roles["question"]:
        return answer if roles["recall"] else []
    others = [path for path in paths if not is_named(path, "prediction")]
    shares = {path: _gold_share(columns, roles["question"][0], path, index) for path in others}
    best = max(shares, key=shares.__getitem__, default="")
    return [best] if shares.get(best, 0) >= 0.9 else []


def _gold_share(columns: Columns, question: str, path: str, index: QuestionIndex) -> float:
    matches = [
        fingerprint(text_of(record.get(path))) == entries[0].gold_hash
        for record in _spread(columns.records)
        if (entries := index.find(text_of(record.get(question)))) and entries[0].category != "adversarial"
    ]
    return sum(matches) / len(matches) if matches else 0.0


def _prediction(columns: Columns, paths: list[str], roles: Roles, index: QuestionIndex | None) -> list[str]:
    named = best_named("prediction", paths)
    if any(columns.values(other) != columns.values(named[0]) for other in named[1:]):
        raise columns.ambiguous("prediction", named)
    if named:
        return named[:1]
    if not roles["gold"] and not (index and roles["question"]):
        return []  # with no gold to rule out, any text could be the gold
    if answer := best_named("answer", paths):
        return answer[:1]
    texts = [path for path in paths if _is_free_text(columns, path)]
    if roles["gold"]:
        overlaps = {path: _overlap(columns, path, roles["gold"][0]) for path in texts}
        texts = [path for path in texts if overlaps[path] > max(0.02, max(overlaps.values()) / 2)]
    if len(texts) > 1:
        raise columns.ambiguous("prediction", texts)
    return texts


def _is_free_text(columns: Columns, path: str) -> bool:
    if is_named(path, *NAMES) and rank("verdict", path) != 1:  # "result" may be a verdict or an answer
        return False
    values = columns.values(path)
    varied = len(set(map(text_of, values))) > len(values) / 4
    return varied and columns.share(path, lambda value: isinstance(value, str) and " " in value.strip()) > 0.2


def _overlap(columns: Columns, path: str, gold: str) -> float:
    pairs = [(text_of(record.get(path)), text_of(record.get(gold))) for record in _spread(columns.records)]
    return sum(locomo_f1(text[:2000], truth, "single-hop") for text, truth in pairs) / len(pairs)
