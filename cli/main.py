"""The `serfboard` command. Each subcommand imports what is heavy when it runs, so that `--help` is quick."""

import gc
import logging
import signal
import sys
from typing import Annotated

import typer

from serfboard.cli import (
    alert,
    audit,
    bill,
    demo,
    doctor,
    export,
    ingest,
    publish,
    repair,
    report,
    serve,
    undo,
    upkeep,
    when,
)
from serfboard.cli.output import say
from serfboard.errors import SerfboardError
from serfboard.process import tune

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
_COMMANDS = (demo.demo, serve.serve, ingest.ingest, export.export, export.sql, when.when, publish.publish, undo.forget)
for command in (*_COMMANDS, upkeep.init, doctor.doctor, repair.repair, upkeep.backup, audit.audit):
    app.command()(command)
app.add_typer(undo.cluster, name="cluster")
app.add_typer(bill.bill, name="bill")
app.add_typer(report.report, name="report")
app.add_typer(alert.alert, name="alert")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"serfboard {version('serfboard')}")
        raise typer.Exit


@app.callback()
def _serfboard(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Schedule visualization and accounting for batch clusters.

    \b
    serfboard demo
    serfboard serve $SGE_ROOT/default
    serfboard export usage --by user --period last-month
    """


def main() -> None:
    tune()
    logging.basicConfig(format="serfboard: %(message)s")
    stopped: list[int] = []

    def stop(number: int, frame: object) -> None:
        """Lets the threads finish. A second signal does not wait for them."""
        signal.signal(number, signal.SIG_DFL)
        is_service = sys.argv[1:2] in (["serve"], ["demo"]) or "--follow" in sys.argv
        stopped.append(0 if is_service else 128 + number)
        sys.exit(stopped[0])

    for number in (signal.SIGTERM, signal.SIGINT):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, stop)
    try:
        app(prog_name="serfboard")
    except Exception as error:
        if stopped:  # in a query, DuckDB puts an error of its own in the place of the exit
            sys.exit(stopped[0])
        if not isinstance(error, SerfboardError):
            raise
        say(f"serfboard: {error}")
        sys.exit(error.exit_status)
    finally:
        say()
        gc.freeze()  # or Python would spend a quarter of a second on tidying memory that it is about to give up
