"""The read-only commands of PBS and Torque."""

import os
import pwd
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from serfboard.ingest.live.commands import Collector, Listing, Runner

_HOMES = ("/var/spool/pbs", "/var/spool/torque")
# That nothing is listed is news too, and no output at all would leave the listing before in force.
_NOTHING = b"\n# end\n"


def _jobs(runner: Runner) -> bytes:
    """As text, which both dialects print, and which no environment can make invalid."""
    return runner.run("qstat", "-f", "-t") + _NOTHING


def _nodes(runner: Runner) -> bytes:
    """Only -v shows which of a host's vnodes are offline. Torque, which has no `pbs_rstat`, has no vnodes either."""
    return runner.run("pbsnodes", "-av" if runner.has("pbs_rstat") else "-a", harmless="(?i)no node")


def _finished_jobs(runner: Runner) -> bytes:
    """As a rule only root on the server can read the accounting log. Others get the jobs that the server remembers."""
    home = _home_here(runner.environment)
    if not runner.has("pbs_rstat") or (home and os.access(f"{home}/server_priv/accounting", os.R_OK)):
        return b""
    return runner.run("qstat", "-f", "-t", "-x", harmless="(?i)job history")


def _reservations(runner: Runner) -> bytes:
    """Torque has none."""
    return runner.run("pbs_rstat", "-f", harmless="(?i)no reservation") + _NOTHING if runner.has("pbs_rstat") else b""


def _shares(runner: Runner) -> bytes:
    """With no option `pbsfs` only prints. It runs only as root or the daemons' user, and is seldom on the PATH."""
    settings = _settings(runner.environment)
    with suppress(KeyError):
        if os.geteuid() == 0 or os.geteuid() == pwd.getpwnam(settings["PBS_DAEMON_SERVICE_USER"]).pw_uid:
            programs = ("pbsfs", f"{settings.get('PBS_EXEC', '/opt/pbs')}/sbin/pbsfs")
            for program in filter(runner.has, programs):
                return runner.run(program, harmless="(?i)unable to access")  # as on any host but the scheduler's
    return b""


def _settings(environment: Mapping[str, str]) -> dict[str, str]:
    """Those of `pbs.conf`, unless the environment says otherwise."""
    text = ""
    with suppress(OSError):
        text = Path(environment.get("PBS_CONF_FILE", "/etc/pbs.conf")).read_text(errors="replace")
    return dict(re.findall(r"(?m)^(PBS_\w+)=(\S+)", text)) | dict(environment)


def _home_at(folder: Path) -> dict[str, str] | None:
    # os.path.isdir, because Path.is_dir raises without permission.
    return {} if os.path.isdir(folder / "server_priv") else None  # noqa: PTH112


def _home_here(environment: Mapping[str, str]) -> str | None:
    homes = filter(None, (_settings(environment).get("PBS_HOME"), *_HOMES))
    return next((home for home in homes if _home_at(Path(home)) is not None), None)


def _sources_here() -> list[dict[str, str]]:
    settings, home = _settings(os.environ), _home_here(os.environ)
    names = (f"{one}/server_name" for one in (settings.get("PBS_HOME"), *_HOMES, "/etc/torque") if one)
    has_server = settings.keys() & {"PBS_SERVER", "PBS_DEFAULT"} or any(map(os.path.isfile, names))
    source = {"path": home} if home and os.access(f"{home}/server_priv/accounting", os.R_OK) else {}
    if (has_server or source) and shutil.which("pbsnodes"):
        source |= {"collect": "pbs", "every": "60s"}
    return [source] if source else []


COLLECTOR = Collector(
    "pbs",
    "pbsnodes",
    (
        Listing("qstat", "pbs-qstat", _jobs),
        Listing("pbsnodes", "pbs-nodes", _nodes),
        Listing("pbs_rstat", "pbs-rstat", _reservations),
        Listing("qstat -x", "pbs-qstat", _finished_jobs, 900),
        Listing("pbsfs", "pbs-pbsfs", _shares, 600),
    ),
    "Check that the PBS server is up, and that this user may query all jobs (query_other_jobs)",
    environment_at=_home_at,
    sources_here=_sources_here,
    preferences="PBS_QSTAT_.*|PBS_NO_SERVER_SUFFIX|PBSDEBUG",
)
