"""The published set-up of Hermes. Its switches must cause the leaks that the default prevents."""

import re

import pytest

from embedded.chat import Chat
from memrepro.core.manifests import read_manifest
from support.command import arms_of, memrepro, run_arguments
from support.marked import write_marked
from support.models import asked

SWITCHES = dict.fromkeys(("shared_store", "keep_questions", "stock_tools", "session_search"), True)


def test_it_differs_from_locomo_hermes_by_its_switches_alone():
    default, published = (read_manifest("experiment", f"locomo_hermes{end}") for end in ("", "_as_published"))
    assert published["arms"] == {name: default["arms"][name] | SWITCHES for name in published["arms"]}
    assert all(published[key] == default[key] for key in ("protocol", "pins", "pin_sets", "claims"))


@pytest.mark.containers
@pytest.mark.slow
@pytest.mark.parametrize("arm", ["native", "preingest"])
def test_a_question_sees_other_questions_and_a_shell(tmp_path, models, arm):
    more = ("--runtime=docker", f"--arm={arm}")
    data = write_marked(tmp_path / "marked.json")
    done = memrepro(*run_arguments("locomo_hermes_as_published", models, *more, data=data), cwd=tmp_path)
    assert arms_of(done)[arm]["graded"] == 6
    answering = [body for body in models.bodies("reader") if "riddle" in (asked(body) or "")]
    assert any(len(set(re.findall(r"\w+riddle", str(body)))) > 1 for body in answering)
    assert any("alphamarket" in str(body) and "omegamarket" in str(body) for body in answering)
    tools = Chat.of(answering[0]).tools
    assert {"terminal", "session_search"} <= tools
    assert ("viking_search" in tools) == (arm == "preingest")
