"""How busy a run keeps a provider that takes 1 s a call."""

import sys
import tempfile
from pathlib import Path

from rig import IN_FLIGHT, bm25_run, data_flag, measure, model_server, verdict, write_data

LATENCY = 1.0


def main() -> int:
    flags = data_flag(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch, model_server(LATENCY) as server:
        data = write_data(Path(scratch, "data.json"), flags.data)
        wall = measure(bm25_run(server.url, data, "run"), Path(scratch)).wall
        calls = len(server.take_calls())
    floor = calls * LATENCY / IN_FLIGHT
    print(
        f"{calls:,} calls took {wall:.1f} s, from the command's start to its end; the floor is {floor:.1f} s"
    )
    return verdict({f"{wall / floor:.3f} times the floor (at most 1.1)": wall <= 1.1 * floor})


if __name__ == "__main__":
    sys.exit(main())
