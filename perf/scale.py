"""Time and memory of run, export and audit, on LoCoMo and on ten times LoCoMo."""

import sys
import tempfile
from pathlib import Path

from rig import Cost, bm25_run, data_flag, measure, memrepro, model_server, verdict, write_data


def costs(url: str, source: Path | None, times: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as scratch:
        data = write_data(Path(scratch, "data.json"), source, times)
        commands = {
            "run": bm25_run(url, data, "run"),
            "export": memrepro("export", "run", "--to=evidence", "--tape"),
            "audit": memrepro("audit", "evidence", "--data", data),
        }
        return {name: measure(command, Path(scratch)) for name, command in commands.items()}


def main() -> int:
    flags = data_flag(__doc__).parse_args()
    with model_server() as server:
        *small, large = (costs(server.url, flags.data, times) for times in (1, 1, 1, 10))
    targets = {}
    for name, ten in large.items():
        one = sorted((each[name] for each in small), key=lambda cost: cost.wall)[1]  # the median
        time, memory = ten.wall / one.wall, ten.megabytes / one.megabytes
        targets[f"{name}: {one.wall:.1f} s to {ten.wall:.1f} s, {time:.1f} times (at most 11)"] = time <= 11
        targets[
            f"{name}: {one.megabytes:.0f} MB to {ten.megabytes:.0f} MB, {memory:.2f} times (at most 2)"
        ] = memory <= 2
    return verdict(targets)


if __name__ == "__main__":
    sys.exit(main())
