"""One DSH process, through its SDK, with a new session for each request."""

import json
import sys
from pathlib import Path
from typing import Any

from shim.server import AgentFailure, Outcome, Request, serve

START_SECONDS = 600


def read_turn(events: list[dict[str, Any]], outcome: Outcome, plugin_tool: str | None) -> None:
    names: dict[str, str] = {}
    for kind, data in ((event["type"], event["data"]) for event in events):
        if kind == "request/header" and plugin_tool:
            if not any(tool["name"].startswith(plugin_tool) for tool in data["header"].get("tools", ())):
                raise AgentFailure("the plugin did not load; check its folder and its settings")
        elif kind == "tool/call":
            names[data["callId"]] = data["name"]
            outcome.tools.append(data["name"])
        elif kind == "tool/result" and data["message"]["isError"]:
            outcome.failed_tools.append(names[data["message"]["toolCallId"]])
        elif kind == "turn/end" and data["reason"]["kind"] not in ("completed", "max-tokens"):
            raise AgentFailure(f"its turn ended with {json.dumps(data['reason'])}")


def main(settings: dict[str, Any]) -> None:
    from deepseek_harness import DeepSeekHarness  # type: ignore[import-not-found]

    state = Path(settings["state"])
    (state / "work").mkdir(exist_ok=True)
    dsh = DeepSeekHarness(
        cwd=str(state / "work"),
        provider="gateway",
        model=settings["model"],
        patches=(str(state / "patch.yml"),),
        initialize_timeout_seconds=START_SECONDS,
    )

    def converse(request: Request) -> Outcome:
        session = dsh.start_session()
        outcome = Outcome(session.id)
        for text in request.messages:
            # The SDK gives a session no system prompt of its own.
            turn = session.run("\n\n".join(filter(None, [request.instructions, text])))
            read_turn(turn.events, outcome, settings["plugin_tool"])
            outcome.reply = turn.final_response
        return outcome

    with dsh:
        serve(converse, settings)


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_bytes()))
