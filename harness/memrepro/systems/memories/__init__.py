"""The built-in memories. Each is a function, named as the arm's `memory` with `_` for `-`."""

# By module, so that a run imports and hashes only the one that it uses.
MODULES = {
    "baselines": ["none", "oracle", "full-context", "bm25", "dense"],
    "notes": ["observations", "summaries", "new-observations", "new-summaries"],
    "libraries": ["cognee", "graphiti", "langmem", "mem0"],
    "hindsight": ["hindsight"],
    "openviking": ["openviking", "openviking-resources", "openviking-server"],
    "hosted": ["http", "mem0-platform", "supermemory", "zep"],
    "mcp": ["mcp", "verbative"],
}
