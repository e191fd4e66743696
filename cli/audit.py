"""`audit`, and the recording of what the command line exports."""

import os
from contextlib import suppress
from pathlib import Path

from serfboard.access import login_name
from serfboard.cli.options import ConfigOption, FormatOption, OutputOption, StoreOption, open_store
from serfboard.cli.output import emit
from serfboard.errors import StoreError


def audit(
    format: FormatOption = None, output: OutputOption = None, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """List who exported, closed and credited what.

    \b
    serfboard audit
    serfboard audit -o audit.xlsx
    """
    from serfboard.reports.audit import audit_log

    emit([audit_log(open_store(store, config).snapshot())], format, output)


def record_export(store: Path, subject: str, **details: object) -> None:
    """Where it can: someone who may only read the store can read its files unrecorded anyway."""
    from serfboard.store.audit import AUDIT, append_audit

    given = [
        (name, each) for name, value in details.items() for each in (value if isinstance(value, list) else [value])
    ]
    with suppress(StoreError, OSError):
        # A log that root began could not be continued by the service.
        if (store / AUDIT).exists() or store.stat().st_uid == os.getuid():
            detail = "&".join(f"{name}={value}" for name, value in given if value)
            append_audit(store, login_name(), "export", f"serfboard {subject}", detail)
