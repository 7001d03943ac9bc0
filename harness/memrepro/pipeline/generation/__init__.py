"""New conversations in LoCoMo's format, written and labelled by a model."""
