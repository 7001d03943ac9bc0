"""CPU and memory of memrepro, Inspect AI and a bare loop, on 1,540 answers and 1,540 verdicts."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from uv import find_uv_bin

from rig import IN_FLIGHT, Cost, bm25_run, data_flag, measure, memrepro, model_server, verdict, write_data

RIVALS = Path(__file__).resolve().parent / "rivals"
LOCK = RIVALS.parents[1] / "lockfiles" / "inspect.txt"


def install_inspect(folder: Path) -> Path:
    uv = [find_uv_bin(), "--quiet"]
    subprocess.run([*uv, "venv", "--no-project", "--python", sys.executable, folder], check=True)
    subprocess.run(
        [*uv, "pip", "sync", "--python", folder, "--require-hashes", "--compile-bytecode", LOCK], check=True
    )
    return folder / "bin" / "python"


def main() -> int:
    parser = data_flag(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    flags = parser.parse_args()
    costs: dict[str, list[Cost]] = {"memrepro": [], "Inspect AI": [], "bare loop": []}
    with tempfile.TemporaryDirectory() as scratch, model_server() as server:
        folder = Path(scratch)
        inspect, data = install_inspect(folder / "inspect"), write_data(folder / "data.json", flags.data)
        starts = [measure(memrepro("--help"), folder).wall for _ in range(9)]
        job = (server.url, "prompts.json", IN_FLIGHT)
        for number in range(flags.rounds):
            costs["memrepro"].append(measure(bm25_run(server.url, data, f"run-{number}"), folder))
            # The others are handed memrepro's prompts, so they do no retrieval. The first was its canary.
            prompts = [call["text"] for call in server.take_calls() if call["model"] == "reader"][1:]
            (folder / "prompts.json").write_text(json.dumps(prompts))
            for name, command in {
                "Inspect AI": [inspect, RIVALS / "inspect_task.py", *job],
                "bare loop": [sys.executable, RIVALS / "bare_loop.py", *job],
            }.items():
                costs[name].append(
                    measure(command, folder, {"XDG_DATA_HOME": scratch, "XDG_CACHE_HOME": scratch})
                )
                if (made := len(server.take_calls())) != 2 * len(prompts):
                    sys.exit(f"{name} made {made} calls, not {2 * len(prompts)}")
    cpu = {name: [1000 * each.cpu / (2 * len(prompts)) for each in runs] for name, runs in costs.items()}
    peak = {name: median(each.megabytes for each in runs) for name, runs in costs.items()}
    print(f"{2 * len(prompts):,} calls, {IN_FLIGHT} in flight, start-up included; medians of {flags.rounds}")
    for name, each in cpu.items():
        print(f"{name:12}{median(each):6.2f} ms a call ({min(each):.2f}-{max(each):.2f}){peak[name]:6.0f} MB")
    cpu_share, memory_share = (
        median(cpu["memrepro"]) / median(cpu["Inspect AI"]),
        peak["memrepro"] / peak["Inspect AI"],
    )
    return verdict(
        {
            f"CPU is {cpu_share:.3f} of Inspect's (at most 0.1)": cpu_share <= 0.1,
            f"memory is {memory_share:.2f} of Inspect's (at most 0.5)": memory_share <= 0.5,
            f"--help takes {median(starts):.2f} s (under 0.3)": median(starts) < 0.3,
        }
    )


if __name__ == "__main__":
    sys.exit(main())
