"""The `memrepro` command. Each subcommand imports what is heavy only when it runs."""

import errno
import gc
import os
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from memrepro import __version__
from memrepro.cli import upkeep
from memrepro.cli.judges import calibrate, generate, rejudge
from memrepro.cli.options import check_variables
from memrepro.cli.reproduce import reproduce
from memrepro.cli.results import audit, compare, export, report
from memrepro.cli.run import check, estimate, merge, replay, run
from memrepro.cli.starting import init, list_all
from memrepro.cli.terminal import err, own_stdout
from memrepro.core.environment import load_dotenv
from memrepro.core.errors import MemreproError

FREE_SPACE = "Free some space where the run's folder, the cache and temporary files are"

app = typer.Typer(
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"memrepro {__version__}")
        raise typer.Exit


@app.callback()
def memrepro(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show it and exit.")
    ] = False,
) -> None:
    """Rerun and audit agent-memory benchmark scores."""
    if Path(".env").is_file():
        load_dotenv(Path(".env"))


def _add(command: Callable[..., None], name: str | None = None) -> None:
    @wraps(command)
    def start(**flags: Any) -> None:
        # With --set comes `read_settings`, which checks them and knows the profile's keys, as `clean` does.
        if "assignments" not in flags and command is not upkeep.clean:
            check_variables()
        with own_stdout():
            command(**{flag: _from_home(value) for flag, value in flags.items()})

    app.command(name or command.__name__)(start)


def _from_home(value: Any) -> Any:
    """A shell leaves the ~ of --to=~/report.html as it is."""
    from memrepro.core.paths import expand_home

    if isinstance(value, list):
        return list(map(_from_home, value))
    return expand_home(value) if isinstance(value, Path) else value


_add(init)
_add(run)
_add(reproduce)
_add(estimate)
_add(merge)
_add(export)
_add(replay)
_add(audit)
_add(check)
_add(compare)
_add(report)
_add(calibrate)
_add(rejudge)
_add(generate)
_add(list_all, "list")
_add(upkeep.fetch)
_add(upkeep.doctor)
_add(upkeep.clean)
_add(upkeep.repair)


def main() -> None:
    # Little here makes cycles, and no array is large enough to repay threads that spin while they wait.
    gc.set_threshold(50_000, 20, 20)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Typer builds every command's options before it reads the first argument.
    named = [each for each in app.registered_commands if each.name in sys.argv[1:2]]
    app.registered_commands = named or app.registered_commands
    try:
        app(prog_name="memrepro")
    except MemreproError as error:
        err.print(f"error: {error}", style="red")
        sys.exit(error.exit_code)
    except OSError as error:
        remedy = FREE_SPACE if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else "Mend that"
        err.print(f"error: {error}\n{remedy}, and run the same command again.", style="red")
        sys.exit(1)
    finally:
        gc.freeze()  # or the interpreter walks every object on its way out
