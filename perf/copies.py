"""One conversation through the real Hermes, on one copy of its snapshot and on four, at 1 s a model call."""

import shutil
import sys
import tempfile
from pathlib import Path

from memrepro.pipeline.result import load_run
from rig import data_flag, measure, memrepro, model_server, verdict, write_data


def main() -> int:
    parser = data_flag(__doc__)
    parser.add_argument("--runtime", default="process")
    flags = parser.parse_args()
    seconds, rows = {}, {}
    with tempfile.TemporaryDirectory() as scratch, model_server(latency=1) as server:
        folder = Path(scratch)
        data = write_data(folder / "data.json", flags.data)
        chosen = (
            "--arm=native",
            "--protocol=locomo",
            "--sample=0",
            "--data",
            data,
            "--runtime",
            flags.runtime,
        )
        run = memrepro("run", "locomo_hermes", *chosen, "--base-url", server.url, "--model=reader")
        measure([*run, "--out=ingested", "--until=ingest"], folder)
        for copies in (4, 1):
            shutil.copytree(folder / "ingested", out := folder / f"copies-{copies}")
            seconds[copies] = measure(
                [*run, "--out", out, "--until=answer", f"--set=copies={copies}"], folder
            ).wall
            rows[copies] = [row.model_dump(exclude={"seconds"}) for row in load_run(out).rows]
            print(f"{copies}: {len(rows[copies])} questions in {seconds[copies]:.0f} s, start-up included")
    gain = seconds[1] / seconds[4]
    return verdict({f"{gain:.2f} times as fast (at least 3)": gain >= 3, "the same rows": rows[1] == rows[4]})


if __name__ == "__main__":
    sys.exit(main())
