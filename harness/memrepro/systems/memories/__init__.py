"""One memory a module, each exporting `MEMORY`. The module's name is the arm's `memory`."""
