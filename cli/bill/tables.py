"""The commands of `bill` that list something."""

from serfboard.cli.audit import record_export
from serfboard.cli.bill.options import Month, Payer, open_month
from serfboard.cli.options import ConfigOption, FormatOption, OutputOption, StoreOption, open_store
from serfboard.cli.output import emit
from serfboard.errors import UsageError, unknown_name


def list_statements(
    format: FormatOption = None, output: OutputOption = None, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """List the closed and the void statements.

    \b
    serfboard bill list
    """
    from serfboard.reports.billing.listings import statement_list

    emit([statement_list(open_store(store, config).snapshot())], format, output)


def list_credits(
    format: FormatOption = None, output: OutputOption = None, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """List the credits, with their authors and reasons.

    \b
    serfboard bill credits -o credits.xlsx
    """
    from serfboard.reports.billing.listings import credit_list

    emit([credit_list(open_store(store, config).snapshot())], format, output)


def list_budgets(
    format: FormatOption = None, output: OutputOption = None, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """Show how much of each budget is used, and when it runs out.

    \b
    serfboard bill budgets
    """
    from serfboard.queries.billing.budgets import budgets

    emit([budgets(open_store(store, config).snapshot())], format, output)


def show_bridge(
    period: Month,
    format: FormatOption = None,
    output: OutputOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Show the steps from usage to the statement. For Grid Engine they start at the figure of qacct.

    \b
    serfboard bill bridge 2026-03
    """
    from serfboard.reports.billing.bridge import bridge

    opened, month = open_month(store, config, period)
    emit([bridge(opened.snapshot(), month)], format, output)


def list_jobs(
    period: Month,
    payer: Payer = None,
    format: FormatOption = None,
    output: OutputOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """List the runs behind a month's charges, with their source lines.

    \b
    serfboard bill jobs 2026-03 --payer astro -o astro.xlsx
    """
    from serfboard.reports.billing.jobs import charged_runs

    opened, month = open_month(store, config, period)
    runs = charged_runs(opened.snapshot(), month)
    if payer is not None and payer not in runs["payer"]:
        hint = "The runs behind an adjustment are listed under the month in which they ran"
        raise UsageError(f"{month}: {unknown_name('payer', payer, runs['payer'].unique().sort())}. {hint}")
    emit([runs if payer is None else runs.filter(payer=payer)], format, output)
    record_export(opened.folder, "bill jobs", month=month, payer=payer)
