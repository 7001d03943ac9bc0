"""One dataset a module, each exporting `BENCHMARK`. The module's name is the protocol's `benchmark`."""
