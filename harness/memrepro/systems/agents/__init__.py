"""One agent a module, each exporting `AGENT`. The module's name is the arm's `agent`."""
