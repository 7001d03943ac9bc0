"""The `memrepro` command. Each subcommand imports what is heavy only when it runs."""

import errno
import gc
import os
import sys
from pathlib import Path

import typer

from memrepro.cli import upkeep
from memrepro.cli.audit import audit
from memrepro.cli.calibrate import calibrate
from memrepro.cli.check import check
from memrepro.cli.compare import compare
from memrepro.cli.estimate import estimate
from memrepro.cli.export import export
from memrepro.cli.generate import generate
from memrepro.cli.merge import merge
from memrepro.cli.rejudge import rejudge
from memrepro.cli.replay import replay
from memrepro.cli.report import report
from memrepro.cli.run import run
from memrepro.cli.terminal import err, printable
from memrepro.core.errors import MemreproError

FREE_SPACE = "Free some space where the run's folder, the cache and temporary files are"

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)


@app.callback()
def memrepro() -> None:
    """Rerun and audit agent-memory benchmark scores."""
    if Path(".env").is_file():
        from memrepro.core.environment import load_dotenv

        load_dotenv(Path(".env"))


app.command()(run)
app.command()(estimate)
app.command()(merge)
app.command()(export)
app.command()(replay)
app.command()(audit)
app.command()(check)
app.command()(compare)
app.command()(report)
app.command()(calibrate)
app.command()(rejudge)
app.command()(generate)
app.command("list")(upkeep.list_manifests)
app.command()(upkeep.fetch)
app.command()(upkeep.doctor)
app.command()(upkeep.clean)
app.command()(upkeep.repair)


def main() -> None:
    # Little here makes cycles, and no array is large enough to repay threads that spin while they wait.
    gc.set_threshold(50_000, 20, 20)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="memrepro")
    except MemreproError as error:
        err.print(printable(f"error: {error}"), style="red")
        sys.exit(error.exit_code)
    except OSError as error:
        remedy = FREE_SPACE if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else "Mend that"
        err.print(printable(f"error: {error}\n{remedy}, and run the same command again."), style="red")
        sys.exit(1)
    finally:
        gc.freeze()  # or the interpreter walks every object on its way out
