"""A whole report, and writing it in the format that a file's suffix names."""

from collections.abc import Callable
from pathlib import Path

from memrepro.benchmarks.errata import Errata
from memrepro.core.errors import InputError
from memrepro.core.outputs import FileKind, replace_file, require_file
from memrepro.report import questions
from memrepro.report.blocks import Part, Report, Text
from memrepro.report.render import is_html_report, is_markdown_report, to_html, to_markdown
from memrepro.report.sections import build_sections
from memrepro.report.subjects import NO_MAPPINGS, Mappings, Subject, group_alike, open_subjects
from memrepro.results.audit import Percentage
from memrepro.results.load import is_foreign
from memrepro.scoring.wording import headline

Renderer = Callable[[list[Subject], bool], str]


def write_report(
    paths: list[Path],
    to: Path,
    data: Path | None = None,
    mappings: Mappings = NO_MAPPINGS,
    errata: Errata | None = None,
    claimed: Percentage | None = None,
) -> list[Subject]:
    """With `data` the report shows the dataset's text, and is not shareable."""
    render = require_target(to, paths, data)
    subjects = open_subjects(paths, data, mappings, errata, claimed)
    replace_file(to, render(subjects, data is None))
    return subjects


def require_target(to: Path, paths: list[Path], *others: Path | None) -> Renderer:
    """`others` are the rest of what the command reads."""
    if (suffix := to.suffix.lower()) not in _FORMATS:
        raise InputError("unknown kind of report", file=to, remedy="End its name in .html, .md or .csv.")
    render, recognises = _FORMATS[suffix]
    read = [*filter(is_foreign, paths), *others]
    # Every table in such a folder is read, so a CSV report there would be an input the next time.
    inputs = [path for path in read if path and (suffix == ".csv" or not path.is_dir())]
    require_file(to, FileKind("a report", recognises), inputs)
    return render


def build_report(subjects: list[Subject], shareable: bool) -> Report:
    groups = group_alike(subjects)
    parts = [
        Part(
            headline(group.result.model_copy(update={"name": _names(group.subjects)})), build_sections(group)
        )
        for group in groups
    ]
    notices = [
        Text(f"{each.label} failed its audit: see Findings.", "alarm")
        for each in subjects
        if not each.audit.ok
    ]
    if not shareable:
        notices.append(Text("Not shareable: this report holds the dataset's questions and answers.", "alarm"))
    if any(each.result.provenance and each.result.provenance.plan.keyless for each in subjects):
        notices.append(Text("A keyless run neither confirms nor refutes a published score."))
    if len(groups) > 1:
        notices.append(
            Text(
                "These results are not known to share their track, data, questions, protocol and judge. "
                "They are shown apart, and cannot be ranked together."
            )
        )
    return Report(_names(subjects), notices, parts)


def _names(subjects: list[Subject]) -> str:
    return ", ".join(subject.label for subject in subjects)


def _html(subjects: list[Subject], shareable: bool) -> str:
    if not shareable:
        answers = "Questions, gold answers and the judge's replies are shown, so keep this file to yourself."
    elif all(subject.audit.dataset for subject in subjects):
        answers = "Questions go by their ids, and quotations of the dataset are cut from answers."
    else:
        answers = "Questions go by their ids. The dataset was not at hand, so an answer may still quote it."
    lines = list(questions.lines(subjects, shareable=shareable))
    return to_html(build_report(subjects, shareable), lines, answers)


def _markdown(subjects: list[Subject], _shareable: bool) -> str:
    return to_markdown(build_report(subjects, shareable=True))  # it shows no question or answer


def _csv(subjects: list[Subject], shareable: bool) -> str:
    return questions.to_csv(list(questions.lines(subjects, shareable=shareable)), shareable=shareable)


_FORMATS: dict[str, tuple[Renderer, Callable[[Path], bool]]] = {
    ".html": (_html, is_html_report),
    ".md": (_markdown, is_markdown_report),
    ".csv": (_csv, questions.is_csv_report),
}
