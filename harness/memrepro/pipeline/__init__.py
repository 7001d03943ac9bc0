"""The plan, its stages and the ledger."""
