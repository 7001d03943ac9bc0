"""Another path to these names, until their importers take them from `histories`."""

from memrepro.benchmarks.histories import DocumentSession as Filed
from memrepro.benchmarks.histories import heading_of, undated

__all__ = ["Filed", "heading_of", "undated"]
