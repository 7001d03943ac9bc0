"""Prompts: templates of our own, and those read from other projects' source."""
