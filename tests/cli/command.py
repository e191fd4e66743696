"""The `serfboard` command within this process, which spares each call a second of imports."""

import csv
from typing import NamedTuple

from typer.testing import CliRunner

from serfboard.cli.main import app
from serfboard.errors import SerfboardError


class Done(NamedTuple):
    stdout: str
    stderr: str

    @property
    def rows(self):
        return list(csv.DictReader(self.stdout.splitlines()))


def call(*arguments, status=0, **options):
    """Any error but our own, which a user would see as a traceback, is raised."""
    result = CliRunner().invoke(app, list(map(str, arguments)), **options)
    error, code, said = result.exception, result.exit_code, result.stderr
    if isinstance(error, SerfboardError):
        code, said = error.exit_status, f"{said}{error}"
    elif error and not isinstance(error, SystemExit):
        raise error
    assert code == status, said
    return Done(result.stdout, said)
