"""The agents. Each is a function, named as the arm's `agent` with `_` for `-`."""

# By module, so that a run imports and hashes only the one that it uses.
MODULES = {
    "reader": ["reader"],
    "controls": ["echo", "stored"],
    "claude_code": ["claude-code"],
    "dsh": ["dsh"],
    "hermes": ["hermes"],
    "openclaw": ["openclaw"],
    "vikingbot": ["vikingbot"],
}
