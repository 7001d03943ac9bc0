"""Another path to these names, until their importers take them from `loaders.locomo`."""

from memrepro.benchmarks.loaders.locomo import AnnotatedSession, Observation

__all__ = ["AnnotatedSession", "Observation"]
