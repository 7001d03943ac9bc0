"""From the name of a system to the experiment and arm that run it."""

from typing import Any

from memrepro.core.errors import unknown_name
from memrepro.core.manifests import bundled, read_manifest
from memrepro.systems.catalog import names
from memrepro.systems.installed import installed

MEMORY_EXPERIMENT = "locomo_baselines"


def find_subject(system: str) -> tuple[str, str, list[str]]:
    """The experiment, the arm, and the assignments that add the arm where no experiment has it."""
    experiment, colon, arm = system.rpartition(":")
    if colon:
        return experiment, arm, []
    memories = [*names("memories"), *installed()]
    if system in memories:
        return (
            MEMORY_EXPERIMENT,
            system,
            [f'arms.{system}.agent="reader"', f'arms.{system}.memory="{system}"'],
        )
    known: dict[str, tuple[str, str, list[str]]] = {}
    for experiment in bundled("experiment"):
        arms: dict[str, dict[str, Any]] = read_manifest("experiment", experiment)["arms"]
        for arm, spec in arms.items():
            if spec["agent"] != "reader" and spec["memory"] != "none":
                for name in (spec["agent"], f"{spec['agent']}+{spec['memory']}"):
                    known.setdefault(name, (experiment, arm, []))
    if system not in known:
        raise unknown_name("system", system, [*memories, *known])
    return known[system]
