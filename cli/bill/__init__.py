"""`bill`: statements, credits and budgets."""

import typer

from serfboard.cli.bill import actions, statements, tables

bill = typer.Typer(
    no_args_is_help=True,
    help="""Price usage by month, and close statements that never change.

    \b
    serfboard bill preview last-month
    serfboard bill close last-month
    serfboard bill show last-month -o statement.pdf
    """,
)

for command in (statements.preview, actions.close, statements.show, actions.void, actions.credit, actions.withdraw):
    bill.command()(command)
bill.command("list")(tables.list_statements)
bill.command("credits")(tables.list_credits)
bill.command("budgets")(tables.list_budgets)
bill.command("bridge")(tables.show_bridge)
bill.command("jobs")(tables.list_jobs)
