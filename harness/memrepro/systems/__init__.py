"""The systems under test: an adapter for each agent and memory, and what adapters share."""
