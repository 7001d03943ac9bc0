"""OpenClaw's and VikingBot's configs, rules and failure signs, with neither program running."""

import asyncio
import json
from contextlib import AsyncExitStack
from datetime import datetime
from itertools import product
from types import SimpleNamespace

import pytest

from embedded.chat import Chat
from embedded.steering import steer
from memrepro.core.errors import InputError, ModelError, ServiceError
from memrepro.core.interface import Session, Turn
from memrepro.core.plan import ArmSpec
from memrepro.runtime.service import Service
from memrepro.systems.agents.openclaw import TOOLS, ClawApi, Mem0Recalls
from memrepro.systems.catalog import check_arm, requirements_of
from memrepro.systems.transcript import transcript
from openclaw import rules

MODEL = SimpleNamespace(model='odd "name"', context_window=9000, max_output_tokens=100, dimensions=8)
TURNS = (Turn("1", "Ana", "I bought a kayak."), Turn("2", "Bo", "Enjoy it."))
RECORD = transcript(("Ana", "Bo"), Session(7, datetime(2023, 5, 2, 13), "1:00 pm on 2 May, 2023", TURNS))
FILED = ["[Session: 2023-05-02] [Ana]: I bought a kayak.", "[Session: 2023-05-02] [Bo]: Enjoy it."]
OPENING = "You are a personal assistant running inside OpenClaw."


def config(service, file, memory, **switches):
    values = {
        "clock": "2026-05-29T12:00:00+00:00",
        "gateway": "http://127.0.0.1:4000",
        "memory": memory,
        "models": dict.fromkeys(("answer", "extract", "embed"), MODEL),
        "ports": {service: 1} | ({"openviking": 2} if memory == "openviking" else {}),
        "role": "answer",
        "token": "token",
        "tools": TOOLS[memory],
    }
    launch = Service.load(service).launch(state="/state", programs="/opt/venv/bin", values=values | switches)
    return json.loads(launch.files[file].content)


def chat(system, user, *tools):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    return Chat.of({"messages": messages, "tools": [{"function": {"name": tool}} for tool in tools]})


def check_logs(*logs):
    """The outcome of the last of several looks at a growing log."""

    async def look():
        async def log(_):
            return "".join(shown).encode()

        async def failure(_, cause):
            return ServiceError(cause)

        async with AsyncExitStack() as exits:
            stack = SimpleNamespace(
                url=lambda _: "http://127.0.0.1", log=log, failure=failure, connections=exits
            )
            shown, api = [], ClawApi(stack, "token")
            for text in logs:
                shown.append(text)
                [outcome] = await asyncio.gather(api.check_log(), return_exceptions=True)
        return type(outcome) if outcome else None

    return asyncio.run(look())


@pytest.mark.parametrize(("memory", "keep", "stock"), list(product(TOOLS, [False, True], [False, True])))
def test_openclaw_captures_questions_and_keeps_its_tools_only_when_asked(memory, keep, stock):
    written = config("openclaw", "openclaw.json", memory, keep_questions=keep, stock_tools=stock)
    captures = [entry["config"]["autoCapture"] for entry in written["plugins"].get("entries", {}).values()]
    assert captures == [keep] * (memory in ("mem0", "openviking"))
    assert ("tools" in written) != stock
    if not stock:
        assert written["tools"]["fs"] == {"workspaceOnly": True}
        assert written["tools"].get("deny") == ["*"] or "exec" not in written["tools"]["allow"]


@pytest.mark.parametrize("on", [False, True])
def test_vikingbot_copies_questions_and_has_a_shell_only_when_asked(on):
    bot = config("vikingbot", "ov.conf", "openviking", keep_questions=on, stock_tools=on)["bot"]
    assert bot["agents"]["session_context_enabled"] == on
    assert bot["sandbox"]["backends"]["direct"] == {"allow_exec": on, "restrict_to_workspace": not on}
    assert "server" not in config("vikingbot", "ov.conf", "none", keep_questions=on, stock_tools=on)


@pytest.mark.parametrize(
    ("arm", "cause"),
    [
        ({"agent": "openclaw", "memory": "native"}, 'only by ingest = "agent"'),
        ({"agent": "openclaw", "memory": "mem0", "ingest": "agent"}, 'only by ingest = "direct"'),
        ({"agent": "vikingbot", "memory": "native"}, "one of none, openviking"),
        ({"agent": "vikingbot", "memory": "none", "session_search": True}, "a tool of hermes"),
    ],
)
def test_an_arm_that_cannot_run_is_refused(arm, cause):
    with pytest.raises(InputError, match=cause):
        check_arm(ArmSpec(**arm), "agent")


def test_only_the_openviking_arm_needs_a_supplied_folder():
    arms = [
        ArmSpec(agent="openclaw", memory=memory, ingest="agent" if memory == "native" else "direct")
        for memory in TOOLS
    ]
    assert [arm.memory for arm in arms if requirements_of(arm).plugins] == ["openviking"]


def test_the_rules_file_each_turn_with_its_date():
    [call] = steer(chat(OPENING, f"Save this.\n\n{RECORD}", "write", "memory_search"))["tool_calls"]
    written = json.loads(call["function"]["arguments"])
    assert written == {"path": "memory/session_7.md", "content": "\n".join(FILED)}

    request = f"## Last k Messages\n[Cy]: Older.\n\n## New Messages\n{RECORD}\n\n## Observation Date\n2026"
    extracted = json.loads(steer(chat("# ROLE\n\nYou are a Memory Extractor", request))["content"])
    assert [memory["text"] for memory in extracted["memory"]] == FILED


def test_the_rules_leave_another_agents_request_alone():
    question = "Current date: 2023-05-02\nQuestion: Who has a kayak?"
    assert rules.reply(chat(OPENING, question, "memory_search"))
    assert rules.reply(chat("You are someone else.", question, "memory_search")) is None


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("12:00 [plugins] openclaw-mem0: recall failed: Error", ModelError),
        ("12:00 [plugins] openviking: skipping auto-recall because precheck failed (down)", ModelError),
        ("12:00 [plugins] openviking: auto-recall search failed: Error", ModelError),
        ("12:00 [plugins] openviking failed to load from /state/plugin/index.ts", ServiceError),
        ('12:00 [context-engine] Context engine "openviking" is not registered; falling back', ServiceError),
        ("12:00 Error parsing extraction response: SyntaxError", ServiceError),
        ("12:00 [plugins] openclaw-mem0: injecting 5 memories into context", None),
        ("12:00 She said [plugins] openviking failed to load", None),
    ],
)
def test_a_memory_failure_in_the_log_counts_once(line, error):
    assert check_logs("started\n", f"{line}\n") is error
    assert check_logs(f"{line}\n", "12:01 OK\n") is None


@pytest.mark.parametrize(
    ("turns", "missed"),
    [
        (["found", "timeout found"], [False, False]),  # the first turn's timer, which is never cancelled
        (["found timeout", "found timeout"], [False, False]),
        (["timeout found", "found"], [True, False]),
        (["found", "timeout timeout"], [False, True]),
    ],
)
def test_only_a_turns_own_timeout_before_its_memories_is_a_missed_recall(turns, missed):
    lines = {"found": "injecting 5 memories into context", "timeout": "recall timed out after 8000ms"}
    recalls, seen = Mem0Recalls(), []
    for turn in turns:
        recalls.begin_turn()
        recalls.read("".join(f"12:00 [plugins] openclaw-mem0: {lines[event]}\n" for event in turn.split()))
        seen.append(recalls.found_nothing_in_time)
    assert seen == missed
