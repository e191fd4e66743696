"""`alert`: messages when something is wrong."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from serfboard.cli.options import ConfigOption, FormatOption, OutputOption, StoreOption, open_store
from serfboard.cli.output import emit, say

if TYPE_CHECKING:
    from serfboard.reports.alerts.runner import Round

alert = typer.Typer(
    no_args_is_help=True,
    help="""Send and list the alerts that the settings describe.

    \b
    serfboard alert test ops
    serfboard alert list
    """,
)


@alert.command()
def due(store: StoreOption = None, config: ConfigOption = None) -> None:
    """Send what has begun or ended since the last time. Loads the configured sources first. Silent if all is well.

    \b
    */5 * * * *  serfboard alert due
    """
    from serfboard.ingest.loading.targets import configured_targets, load
    from serfboard.reports.alerts.runner import send_due
    from serfboard.store.problems import post_problems

    opened = open_store(store, config)
    if not opened.settings.alert:
        return
    targets = configured_targets(opened.settings)
    post_problems(opened.folder, [str(error) for error in load(opened, targets).errors] if targets else [])
    try:
        _tell(send_due(opened))
    finally:
        post_problems(opened.folder, [])


@alert.command("list")
def list_alerts(
    format: FormatOption = None, output: OutputOption = None, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """List what is firing, or about to.

    \b
    serfboard alert list
    """
    from serfboard.reports.alerts.runner import alert_list, problem_of
    from serfboard.reports.alerts.state import read_state

    snapshot = open_store(store, config).snapshot()
    emit([alert_list(snapshot, int(time.time()))], format, output)
    say(*(f"warning: {problem_of(one)}" for one in read_state(snapshot.folder).channels.values() if one.error))


@alert.command("test")
def trial(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Of an [[alert]] in the settings.")],
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Send a trial message to each channel of an alert.

    \b
    serfboard alert test ops
    """
    from serfboard.reports.alerts.runner import send_trial

    _tell(send_trial(open_store(store, config), name))


def _tell(done: "Round") -> None:
    say(*done.sent, *(f"serfboard: {problem}" for problem in done.problems))
    if done.problems:
        raise typer.Exit(1)
