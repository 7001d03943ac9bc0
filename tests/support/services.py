"""Finding the processes and containers that a run has started."""

import subprocess

import psutil


def services_of(process):
    return [
        child
        for child in running(psutil.Process(process.pid).children())
        if "environments" in str(child.cmdline())
    ]


def containers(folder):
    listed = [
        "docker",
        "ps",
        "--all",
        "--format={{.Names}}",
        f"--filter=label=memrepro.run={folder / 'run'}",
    ]
    return set(subprocess.run(listed, capture_output=True, text=True, check=True).stdout.split())


def running(processes):
    return [process for process in processes if process.is_running() and process.status() != "zombie"]
