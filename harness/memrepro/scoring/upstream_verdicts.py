"""The name under which `run.generation.writer` imports a reader of `scoring.judge`."""

from memrepro.scoring.judge import outermost_object

__all__ = ["outermost_object"]
