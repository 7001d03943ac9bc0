"""All four arms through the real Hermes and OpenViking in containers, with a scripted model that pries."""

import json
import re
from types import SimpleNamespace

import pytest

from embedded.chat import Chat
from memrepro.pipeline.result import load_run
from support.command import arms_of, memrepro, run_arguments
from support.marked import write_marked
from support.models import Models, asked, play
from support.provider import tool_call

pytestmark = pytest.mark.containers
KEY = "planted-provider-key-0123456789"
WRITES = {"violin": ("memory", {"action": "add", "target": "memory"}), "beehive": ("viking_remember", {})}


def prying(body):
    """Marks each answer. On a case's second question it also writes the answer into a memory."""
    riddle = re.search(r"(\w+)riddle", asked(body) or "")
    if not riddle or body["model"] == "judge":
        return play(body)
    chat, mark = Chat.of(body), f"Where was it bought: {riddle[1]}answer"
    tool, arguments = WRITES.get(riddle[1], (None, {}))
    if tool in chat.tools and not chat.has_called(tool):
        return tool_call(tool, content=mark, **arguments)
    said = play(body)
    return mark if isinstance(said, str) else said


@pytest.fixture(scope="module", params=["report", pytest.param("current", marks=pytest.mark.slow)])
def run(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    data = write_marked(folder / "marked.json")
    with Models(prying) as models:
        arguments = run_arguments(
            "locomo_hermes", models, "--runtime=docker", "--pins", request.param, data=data
        )
        done = memrepro(*arguments, cwd=folder, env={"MEMREPRO_API_KEY": KEY})
    sent = [seen.body for seen in models.requests if seen.body["model"] != "judge"]
    snapshots = b"".join(path.read_bytes() for path in folder.glob("run/snapshots/*/*.tar")).decode(
        errors="replace"
    )
    return SimpleNamespace(
        folder=folder, done=done, models=models, sent=sent, snapshots=snapshots, pins=request.param
    )


def test_every_memory_recalls_and_the_control_does_not(run):
    arms = arms_of(run.done)
    assert {name: (arm["graded"], arm["metrics"]["recall"]) for name, arm in arms.items()} == {
        "none": (6, 0),
        "native": (6, 1),
        "e2e": (6, 1),
        "preingest": (6, 1),
    }


def test_the_backends_own_calls_are_metered(run):
    arms = arms_of(run.done)
    stages = {(part["stage"], part["role"]) for part in arms["preingest"]["usage_by_stage"]}
    assert {("ingest", "extract"), ("ingest", "embed"), ("answer", "embed")} <= stages
    assert sum(arm["usage"]["input_tokens"] for arm in arms.values()) == run.models.input_tokens


def test_hermes_has_memory_tools_only_and_never_both_searches(run):
    offered = {Chat.of(body).tools for body in run.sent if asked(body)}
    assert {tool for tools in offered for tool in tools if not tool.startswith("viking_")} == {
        "memory",
        "session_search",
    }
    assert frozenset() in offered
    assert not any({"session_search", "viking_search"} <= tools for tools in offered)


def test_neither_gold_nor_key_reaches_a_system(run):
    seen = json.dumps(run.sent) + run.snapshots
    assert "alphamarket" in run.snapshots
    assert "goldenword" in json.dumps(run.models.bodies("judge"))
    assert not re.search(rf"goldenword|single-hop|{KEY}", seen)
    assert not re.search(r"\bD\d:\d", json.dumps(run.sent))


def test_no_question_sees_another_question_or_answer(run):
    marks = [
        set(re.findall(r"([a-z]+)(?:riddle|answer)\b", json.dumps(body))) for body in run.sent if asked(body)
    ]
    assert {len(found) for found in marks if found} == {1}
    notes = {arm.name: [note.code for note in arm.notes] for arm in load_run(run.folder / "run").arms}
    assert all("memory-write" in notes[arm] for arm in ("native", "e2e", "preingest"))


def test_no_case_sees_another_case_or_the_canary(run):
    places = [set(re.findall(r"alphamarket|omegamarket|Quillfeather", json.dumps(body))) for body in run.sent]
    assert {len(found) for found in places if found} == {1}


def test_the_known_loss_is_recorded_where_it_applies(run):
    cut = [
        arm.name for arm in load_run(run.folder / "run").arms if "message-cut" in [n.code for n in arm.notes]
    ]
    assert cut == (["e2e"] if run.pins == "report" else [])


def test_the_export_names_its_images_and_audits_clean(run):
    memrepro("export", "run", "--to", "export", cwd=run.folder)
    assert json.loads(memrepro("audit", "export", "--data=marked.json", "--json", cwd=run.folder).stdout)[
        "ok"
    ]
    images = load_run(run.folder / "run").provenance.images
    assert len(images) == 3
    assert all(image.id in (run.folder / "export" / "manifest.json").read_text() for image in images.values())


@pytest.mark.slow
def test_the_export_replays_in_another_folder_with_no_provider(run, tmp_path):
    memrepro("export", run.folder / "run", "--to", "taped", "--tape", cwd=tmp_path)
    data = run.folder / "marked.json"
    replayed = arms_of(memrepro("replay", "taped", "--data", data, "--json", cwd=tmp_path))
    for part in ("metrics", "usage"):
        assert [arm[part] for arm in replayed.values()] == [arm[part] for arm in arms_of(run.done).values()]
