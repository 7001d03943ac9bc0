"""One `claude --print` process for each session."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from shim.server import AgentFailure, Outcome, Request, serve

READING_TOOLS = ["Read", "Glob", "Grep"]
WRITING_TOOLS = ["Write", "Edit"]
# OpenViking's other tools write, or fetch a URL.
VIKING_TOOLS = [f"mcp__viking__{name}" for name in ("find", "search", "read", "list", "grep", "glob")]
HOOK_SECONDS = 3600  # at the plugin's own 8 s, a slow search would be dropped without a word


class ClaudeCode:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self._state = Path(settings["state"])
        self._recall_report = self._state / "home/.openviking/state/last-recall.json"
        self._has_plugin = settings["memory"] == "openviking"

    def converse(self, request: Request) -> Outcome:
        outcome, work = Outcome(), self._state / "work"
        work.mkdir(exist_ok=True)
        environment = os.environ | self._settings.get("plugin_environment", {})
        environment["OPENVIKING_AUTO_CAPTURE"] = "0" if request.scratch else "1"
        environment["MEMREPRO_SESSION_TIME"] = request.time or ""
        pipe = subprocess.PIPE
        with subprocess.Popen(
            self.command(request), stdin=pipe, stdout=pipe, cwd=work, env=environment
        ) as claude:
            assert claude.stdin and claude.stdout  # noqa: PT018
            try:
                for text in request.messages:
                    self._recall_report.unlink(missing_ok=True)
                    _send(claude.stdin, text)
                    read_turn(map(json.loads, claude.stdout), outcome)
                    outcome.recall = self._how_recall_ended()
                claude.communicate()  # the session's last hook runs now
            except BaseException:
                claude.kill()
                raise
        if claude.returncode:
            raise AgentFailure(f"claude exited with status {claude.returncode}")
        return outcome

    def command(self, request: Request) -> list[str]:
        settings = self._settings
        # npm's launcher needs an install script, which locks do not run. Only one platform's is installed.
        program = min(
            Path(settings["packages"]).glob("claude-code-*/claude"), key=lambda path: len(str(path))
        )
        own = {"autoMemoryDirectory": settings["store"], "hooks": self._hooks()}
        command = [str(program), "--print", "--verbose", "--include-hook-events"]
        command += ["--input-format=stream-json", "--output-format=stream-json"]
        command += ["--setting-sources=", f"--settings={json.dumps(own)}", "--disable-slash-commands"]
        command += ["--strict-mcp-config", f"--mcp-config={json.dumps({'mcpServers': self._servers()})}"]
        command += [f"--model={settings['model']}", f"--add-dir={settings['store']}"]
        command += [f"--append-system-prompt={request.instructions}"] * bool(request.instructions)
        command += ["--no-session-persistence"] * request.scratch
        if settings["stock_tools"]:
            return [*command, "--dangerously-skip-permissions"]
        tools = (READING_TOOLS + WRITING_TOOLS * (not request.scratch)) * (settings["memory"] == "native")
        command += [f"--allowed-tools={','.join(VIKING_TOOLS)}"] * self._has_plugin
        return [*command, f"--tools={','.join(tools)}", "--permission-mode=dontAsk"]

    def _hooks(self) -> dict[str, Any]:
        """The plugin's own, with time to finish."""
        if not self._has_plugin:
            return {}
        hooks: dict[str, Any] = json.loads((self._state / "plugin/hooks/hooks.json").read_bytes())["hooks"]
        node = f"node --import {shlex.quote((self._state / 'dated.mjs').as_uri())} "
        for hook in (hook for groups in hooks.values() for group in groups for hook in group["hooks"]):
            script = hook["command"].replace("${CLAUDE_PLUGIN_ROOT}", shlex.quote(f"{self._state}/plugin"))
            hook.update(command=script.replace("node ", node, 1), timeout=HOOK_SECONDS)
        return hooks

    def _servers(self) -> dict[str, Any]:
        if not self._has_plugin:
            return {}
        url = self._settings["plugin_environment"]["OPENVIKING_URL"]
        return {"viking": {"type": "http", "url": f"{url}/mcp", "headers": self._settings["viking_headers"]}}

    def _how_recall_ended(self) -> str | None:
        """The hook exits with 0 whatever happened, but leaves a report for the status line."""
        if not self._has_plugin:
            return None
        if not self._recall_report.exists():
            raise AgentFailure("the plugin's recall hook did not finish")
        reason = str(json.loads(self._recall_report.read_bytes())["reason"])
        if reason not in ("ok", "filtered_out", "no_results", "short_query"):
            raise AgentFailure(f"the plugin did not search OpenViking ({reason})")
        return reason


def read_turn(events: Iterator[dict[str, Any]], outcome: Outcome) -> None:
    names: dict[str, str] = {}
    for event in events:
        _check(event)
        content = event.get("message", {}).get("content")
        for block in content if isinstance(content, list) else ():
            if block["type"] == "tool_use":
                names[block["id"]] = block["name"]
                outcome.tools.append(block["name"])
            elif block.get("is_error"):
                outcome.failed_tools.append(names[block["tool_use_id"]])
        if event["type"] == "result":
            outcome.session, outcome.reply = event["session_id"], event["result"]
            return
    raise AgentFailure("claude ended before it had replied")


def _check(event: dict[str, Any]) -> None:
    if event["type"] == "result" and (event["is_error"] or not event["num_turns"]):
        raise AgentFailure(event.get("result") or event["subtype"])
    if event.get("subtype") == "hook_response" and event["outcome"] != "success":
        raise AgentFailure(f"the plugin's {event['hook_event']} hook failed: {event['stderr'][-500:]}")
    for server in event.get("mcp_servers", ()):
        if server["status"] != "connected":
            raise AgentFailure(f"OpenViking's MCP server is {server['status']}")


def _send(stream: IO[bytes], text: str) -> None:
    message = {"role": "user", "content": f" {text}" if text.startswith("/") else text}  # not a command
    stream.write(json.dumps({"type": "user", "message": message}).encode() + b"\n")
    stream.flush()


if __name__ == "__main__":
    given = json.loads(Path(sys.argv[1]).read_bytes())
    serve(ClaudeCode(given).converse, given)
