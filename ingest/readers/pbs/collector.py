"""The read-only commands of PBS and Torque."""

import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from serfboard.ingest.live.commands import Collector, Listing, Runner, output_of

_HOMES = ("/var/spool/pbs", "/var/spool/torque")
# That nothing is listed is news too, and no output at all would leave the listing before in force.
_NOTHING = b"\n# end\n"


def _jobs(runner: Runner, last_taken: float | None) -> bytes:
    """As text, which both dialects print, and which no environment can make invalid."""
    return runner.run("qstat", "-f", "-t") + _NOTHING


def _if_present(*command: str, harmless: str, ending: bytes = b"") -> Callable[[Runner, float | None], bytes]:
    """Torque has no such command."""

    def take(runner: Runner, last_taken: float | None) -> bytes:
        present = shutil.which(command[0], path=runner.environment.get("PATH"))
        return runner.run(*command, harmless=harmless) + ending if present else b""

    return take


def _home_at(folder: Path) -> dict[str, str] | None:
    # os.path.isdir, because Path.is_dir raises without permission.
    return {} if os.path.isdir(folder / "server_priv") else None  # noqa: PTH112


def _sources_here() -> list[dict[str, str]]:
    homes = [os.environ.get("PBS_HOME", "")]
    with suppress(OSError):
        settings = Path(os.environ.get("PBS_CONF_FILE", "/etc/pbs.conf")).read_text(errors="replace")
        homes += re.findall(r"(?m)^PBS_HOME=(\S+)", settings)
    home = next((home for home in (*homes, *_HOMES) if home and _home_at(Path(home)) is not None), None)
    collecting = {"collect": "pbs", "every": "60s"} if shutil.which("pbsnodes") else {}
    source = ({"path": home} if home else {}) | collecting
    return [source] if source else []


COLLECTOR = Collector(
    "pbs",
    "pbsnodes",
    (
        Listing("qstat", "pbs-qstat", _jobs),
        Listing("pbsnodes", "pbs-nodes", output_of("pbsnodes", "-a", harmless="(?i)no node")),
        Listing(
            "pbs_rstat", "pbs-rstat", _if_present("pbs_rstat", "-f", harmless="(?i)no reservation", ending=_NOTHING)
        ),
        # With no option it only prints. It reads sched_priv, which few users may.
        Listing("pbsfs", "pbs-pbsfs", _if_present("pbsfs", harmless="(?i)permission|unable to access|root"), 600),
    ),
    "Check that the PBS server is up, and that this user may query all jobs (query_other_jobs)",
    environment_at=_home_at,
    sources_here=_sources_here,
)
