"""The parts of the OpenClaw adapter."""
