"""Which runtime a run uses."""

from memrepro.core.errors import InputError, unknown_name
from memrepro.runtime.docker import DockerRuntime, docker_problem
from memrepro.runtime.engine import Engine
from memrepro.runtime.process import ProcessRuntime
from memrepro.runtime.stack import Runtime

RUNTIMES = ("auto", "docker", "process")


async def choose_runtime(wanted: str) -> Runtime:
    if wanted not in RUNTIMES:
        raise unknown_name("runtime", wanted, RUNTIMES)
    if wanted == "process":
        return ProcessRuntime()
    problem = await docker_problem()
    if problem and wanted == "docker":
        raise InputError(
            problem, place="the docker runtime", remedy="Start Docker, or use --runtime process."
        )
    return ProcessRuntime(problem) if problem else DockerRuntime(await Engine.connect())
