"""The real `memrepro` command, in a process of its own."""

import json
import multiprocessing
import os
import runpy
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

HARNESS = Path(__file__).parents[2] / "harness"
SAMPLE = HARNESS / "memrepro" / "benchmarks" / "locomo_sample.json"
os.environ.setdefault("DISABLE_TQDM", "1")  # bm25s reads it on import
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        "aiohttp.web",
        "bm25s",
        "filelock",
        "httpx",
        "jinja2",
        "jsonschema",
        "psutil",
        "pydantic.main",
        "rich.progress",
        "typer",
    ]
)
PASSED_ON = ("MEMREPRO_CACHE", "MEMREPRO_BASE_IMAGE", "MEMREPRO_BUILD_NETWORK")


def _options(cwd, env):
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name in PASSED_ON or not (name.startswith("MEMREPRO_") or name.endswith("_API_KEY"))
    }
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # or every start compiles every import again
    environment = (
        inherited | {"PYTHONPATH": str(HARNESS), "MEMREPRO_OFFLINE": "1", "COLUMNS": "120"} | (env or {})
    )
    return {"cwd": cwd, "env": environment, "stdin": subprocess.DEVNULL, "text": True}


def _argv(arguments):
    return [sys.executable, "-m", "memrepro", *map(str, arguments)]


def _main(argv, options, streams):
    os.chdir(options["cwd"])
    os.environ.clear()
    os.environ.update(options["env"])
    sys.path[:0], sys.argv = options["env"]["PYTHONPATH"].split(":"), argv[2:]
    sys.dont_write_bytecode = False
    for number, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    runpy.run_module("memrepro", run_name="__main__")


def memrepro(*arguments, cwd, env=None, expect=0):
    """Forked from a process that has imported the libraries, and nothing of ours, which halves a start."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdout", "stderr")]
        process = FORKS.Process(target=_main, args=(_argv(arguments), _options(cwd, env), streams))
        process.start()
        process.join(3000)
        process.kill()
        done = subprocess.CompletedProcess(
            arguments, process.exitcode, *(each.read_text() for each in streams)
        )
    assert done.returncode == expect, done.stdout + done.stderr
    assert not any(line.startswith("Traceback") for line in done.stderr.splitlines()), done.stderr
    return done


@contextmanager
def started(*arguments, cwd, env=None):
    """A run that the test will interrupt."""
    with (cwd / "started.log").open("w") as log:
        process = subprocess.Popen(_argv(arguments), stdout=log, stderr=log, **_options(cwd, env))
        try:
            yield process
        finally:
            process.terminate()
            process.wait(120)


def wait_until(condition, process, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process.poll() is None, "the run ended first"
        assert time.monotonic() < deadline
        time.sleep(0.01)


def run_arguments(experiment, provider, *more, data=SAMPLE, out="run"):
    server = [
        "--base-url",
        provider.url,
        "--model",
        "reader",
        "--judge-model",
        "judge",
        "--embed-model",
        "embedder",
    ]
    quick_retries = [f"--set=profile.{role}.backoff=0.001" for role in ("chat", "embed")]
    return ["run", experiment, "--data", data, "--out", out, *server, *quick_retries, "--json", *more]


def baseline(provider, *flags, cwd, env=None, expect=0, **options):
    """Run `locomo_baselines`, and return the command with its first arm's JSON as `arm`."""
    done = memrepro(
        *run_arguments("locomo_baselines", provider, *flags, **options), cwd=cwd, env=env, expect=expect
    )
    done.json = json.loads(done.stdout or "{}")
    done.arm = done.json.get("arms", [{}])[0]
    done.notes = {note["code"]: note["message"] for note in done.arm.get("notes", ())}
    return done


def arms_of(done):
    return {arm["name"]: arm for arm in json.loads(done.stdout)["arms"]}


def entries(folder, kind):
    """The subject of each ledger entry of a kind, repeats included."""
    with closing(sqlite3.connect(folder / "ledger.sqlite")) as ledger:
        return [
            subject for (subject,) in ledger.execute("SELECT subject FROM entries WHERE kind = ?", (kind,))
        ]
