"""Measure the peak memory of reading a large LongMemEval file. The target is under 300 MB.

Usage: python perf/longmemeval_memory.py [MEGABYTES | FILE]. The default is a made-up file of 300 MB,
with histories the size of those in S. A process of its own loads the file, then reads every history.
"""

import json
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

TARGET_MB = 300
SESSIONS, TURNS, WORDS = 50, 10, 200
VOCABULARY = ("garden", "train", "naïve", "recipe", "kettle", "Tuesday", "because", "the", "and", "of", "🙂")
READ = """
import sys
from pathlib import Path
from memrepro.benchmarks.catalog import Source
cases = Source.of("longmemeval", {}).load(Path(sys.argv[1])).cases
print(f"{len(cases):,} questions, {sum(len(case.history.turns) for case in cases):,} turns")
"""


def write_made_up(path: Path, megabytes: int) -> None:
    rng = random.Random(0)
    texts = [" ".join(rng.choices(VOCABULARY, k=WORDS)) for _ in range(1000)]
    with path.open("wb") as file:
        number = 0
        while file.tell() < megabytes * 10**6:
            chats = [
                [{"role": "user", "content": rng.choice(texts)} for _ in range(TURNS)]
                for _ in range(SESSIONS)
            ]
            item = {
                "question_id": f"q{number}",
                "question_type": "multi-session",
                "question": "What did I cook?",
                "answer": "Soup",
                "question_date": "2023/06/01 (Thu) 10:00",
                "haystack_dates": ["2023/05/20 (Sat) 09:00"] * SESSIONS,
                "haystack_sessions": chats,
            }
            file.write((b"," if number else b"[") + json.dumps(item, ensure_ascii=False).encode())
            number += 1
        file.write(b"]")


def main() -> None:
    wanted = sys.argv[1] if sys.argv[1:] else "300"
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "made-up.json") if wanted.isdigit() else Path(wanted)
        if wanted.isdigit():
            write_made_up(path, int(wanted))
        if subprocess.run([sys.executable, "-c", READ, str(path)], check=False).returncode:
            sys.exit(f"{path} could not be read.")
        size = path.stat().st_size / 10**6
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit / 10**6
    print(f"{size:,.0f} MB read with a peak of {peak:.0f} MB")
    if peak >= TARGET_MB:
        sys.exit(f"The target is under {TARGET_MB} MB.")


if __name__ == "__main__":
    main()
