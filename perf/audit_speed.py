"""Time `memrepro audit` on each published result file, start-up included. The target is 2 s each.

Usage: python perf/audit_speed.py [FOLDER], where FOLDER defaults to MEMREPRO_TEST_DATA.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

TARGET_SECONDS = 2.0
REPEATS = 3


def cpu_seconds(file: Path, environment: dict[str, str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "memrepro", "audit", str(file), "--json"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if not done.stdout:
        sys.exit(f"{file} was not audited: {done.stderr}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    folder = sys.argv[1] if sys.argv[1:] else os.environ.get("MEMREPRO_TEST_DATA")
    if not folder:
        sys.exit(__doc__)
    evidence = Path(folder) / "evidence"
    slowest = 0.0
    with tempfile.TemporaryDirectory() as scratch:
        # An empty cache, and bytecode that is compiled once, as in an ordinary installation.
        environment = {**os.environ, "MEMREPRO_CACHE": scratch, "PYTHONPYCACHEPREFIX": scratch}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        for claim in json.loads((evidence / "claims.json").read_bytes()):
            seconds = min(cpu_seconds(evidence / claim["file"], environment) for _ in range(REPEATS))
            print(f"{seconds:5.2f} s of CPU  {claim['file']}")
            slowest = max(slowest, seconds)
    if slowest >= TARGET_SECONDS:
        sys.exit(f"The slowest took {slowest:.2f} s, and the target is {TARGET_SECONDS:g} s.")


if __name__ == "__main__":
    main()
