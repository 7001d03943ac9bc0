"""CPU a model call of this checkout, beside that of an earlier commit. They take turns."""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from rig import bm25_run, data_flag, measure, model_server, verdict, write_data

ROOT = Path(__file__).resolve().parents[1]


def main() -> int:
    parser = data_flag(__doc__)
    parser.add_argument("commit")
    parser.add_argument("--rounds", type=int, default=9)
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, model_server() as server:
        folder = Path(scratch)
        subprocess.run(["git", "clone", "--quiet", ROOT, earlier := folder / "earlier"], check=True)
        subprocess.run(["git", "-C", earlier, "checkout", "--quiet", flags.commit], check=True)
        data = write_data(folder / "data.json", flags.data)
        cpu: dict[Path, list[float]] = {earlier: [], ROOT: []}
        for number in range(flags.rounds + 1):  # the first compiles the imports, and does not count
            for side, (root, costs) in enumerate(cpu.items()):
                environment = {"PYTHONPATH": str(root / "harness"), "PYTHONDONTWRITEBYTECODE": ""}
                cost = measure(bm25_run(server.url, data, f"run-{number}-{side}"), folder, environment)
                costs += [1000 * cost.cpu / len(server.take_calls())] * bool(number)
    for name, costs in zip((flags.commit, "this checkout"), cpu.values(), strict=True):
        print(f"{name:15}{median(costs):6.2f} ms a call ({min(costs):.2f}-{max(costs):.2f})")
    ratio = median(now / before for before, now in zip(*cpu.values(), strict=True))
    return verdict({f"the median round takes {ratio:.2f} times the CPU (at most 1.1)": ratio <= 1.1})


if __name__ == "__main__":
    sys.exit(main())
