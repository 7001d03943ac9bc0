"""The retrieval track's CPU time, against the same work with no harness. It needs an idle machine."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from uuid import uuid4

import psutil

from memrepro.core.paths import COMPOSE
from memrepro.results.reproduce import settings_for
from memrepro.runtime.images import Build
from memrepro.runtime.service import Service
from rig import measure, memrepro, verdict

RIVALS = Path(__file__).with_name("rivals")
PACKAGED = ("mempalace-locomo", "mcp-memory-service-locomo", "pmb-locomo", "hebb-mind-locomo")
Command = Sequence[object]
Round = tuple[float, float]  # our CPU seconds, and the bare script's


def bm25(data: Path, scratch: Path) -> dict[str, bool]:
    bare = [sys.executable, RIVALS / "bare_bm25.py", data]
    ours = memrepro("run", "locomo_retrieval", "--arm=bm25", "--data", data)
    return compared("bm25", in_turn(ours, bare, lambda command: measure(command, scratch).cpu, 15), 4)


def packaged(claim: str, data: Path, scratch: Path, rounds: int) -> dict[str, bool]:
    name, arm = next(iter(settings_for(claim, {}).arms.items()))
    service = Service.load(arm.memory.replace("-", "_"))
    assert service.recipe.memory
    flags = ("--runtime=docker", "--data", data, f"--arm={name}")
    experiment = settings_for(claim, {}).name
    measure(memrepro("fetch", experiment, *flags), scratch)
    ours = memrepro("run", experiment, *flags)

    variables = service.recipe.environment | {
        "HOME": "/tmp",
        "PYTHONPATH": f"/compose:/compose/{service.name}",
    }
    mounts = {COMPOSE: "/compose", RIVALS: "/rivals", data: "/data.json"}
    options = [f"--env={key}={value}" for key, value in variables.items()]
    options += [f"--volume={source}:{target}:ro" for source, target in mounts.items()]
    defaults = service.recipe.memory.options | service.recipe.memory.search_options
    setup = {"options": defaults | arm.options, "shared_store": arm.shared_store}
    script = ("/opt/venv/bin/python", "/rivals/bare_memory.py", "/data.json", json.dumps(setup))
    bare = ["docker", "run", "--rm", "--network=none", *options, Build.of(service).tag, *script]
    return compared(name, in_turn(ours, bare, partial(machine_cpu, folder=scratch), rounds), 1.25)


def in_turn(ours: Command, bare: Command, cpu: Callable[[Command], float], rounds: int) -> list[Round]:
    """Alternately, since a shared machine's speed drifts."""
    return [(cpu([*ours, f"--out={uuid4()}"]), cpu(bare)) for _ in range(rounds)]


def machine_cpu(command: Command, folder: Path) -> float:
    """Of every process, so that the containers, their relay and the engine all count."""
    before = psutil.cpu_times()
    measure(command, folder)
    after = psutil.cpu_times()
    return float(after.user + after.system - before.user - before.system)


def compared(name: str, rounds: Sequence[Round], most: float) -> dict[str, bool]:
    ours, bare = map(median, zip(*rounds, strict=True))
    ratios = [one / other for one, other in rounds]
    times = f"{median(ratios):.2f} times ({min(ratios):.2f}-{max(ratios):.2f})"
    line = f"{name}: {ours:.2f} s against {bare:.2f} s, {times}; at most {most}"
    print(line, flush=True)
    return {line: median(ratios) <= most}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=lambda text: Path(text).resolve(), required=True, help="LoCoMo")
    parser.add_argument("--only", action="append", choices=("bm25", *PACKAGED))
    parser.add_argument("--rounds", type=int, default=3, help="for each packaged system")
    flags, targets = parser.parse_args(), dict[str, bool]()
    with tempfile.TemporaryDirectory() as scratch:
        for name in flags.only or ("bm25", *PACKAGED):
            where = (flags.data, Path(scratch))
            targets |= bm25(*where) if name == "bm25" else packaged(name, *where, flags.rounds)
    return verdict(targets)


if __name__ == "__main__":
    sys.exit(main())
