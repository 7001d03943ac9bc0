"""From the name of a system to the experiment and arm that run it."""

from typing import Any

from memrepro.core.errors import unknown_name
from memrepro.core.manifests import bundled, read_manifest
from memrepro.systems.catalog import memory_names

MEMORY_EXPERIMENT = "locomo_baselines"


def find_subject(system: str) -> tuple[str, str]:
    experiment, colon, arm = system.rpartition(":")
    if colon:
        return experiment, arm
    known = {name: (MEMORY_EXPERIMENT, name) for name in memory_names()}
    for experiment in bundled("experiment"):
        arms: dict[str, dict[str, Any]] = read_manifest("experiment", experiment)["arms"]
        for arm, spec in arms.items():
            if spec["agent"] not in ("reader", "stored") and spec["memory"] != "none":
                for name in (spec["agent"], f"{spec['agent']}+{spec['memory']}"):
                    known.setdefault(name, (experiment, arm))
    if system not in known:
        raise unknown_name("system", system, known)
    return known[system]
