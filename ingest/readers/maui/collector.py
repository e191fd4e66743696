"""The read-only commands of Maui, and Moab's names for them."""

import os
import shutil
from pathlib import Path

from serfboard.ingest.live.commands import Collector, Listing, Runner

_HOMES = ("/usr/local/maui", "/var/spool/maui", "/opt/maui", "/opt/moab")


def _diagnose(runner: Runner, *options: str) -> bytes:
    return runner.run("mdiag" if runner.has("mdiag") else "diagnose", *options)


def _plan(runner: Runner) -> bytes:
    """As one listing, so that hosts, owners and waiting jobs share a moment."""
    return b"\n".join((runner.run("showres", "-n"), _diagnose(runner, "-r"), runner.run("showq")))


def _home_at(folder: Path) -> dict[str, str] | None:
    # os.path.isfile, because Path.is_file raises without permission.
    is_home = any(os.path.isfile(folder / name) for name in ("maui.cfg", "etc/moab.cfg"))  # noqa: PTH113
    return {} if is_home else None


def _sources_here() -> list[dict[str, str]]:
    homes = (os.environ.get("MAUIHOMEDIR"), os.environ.get("MOABHOMEDIR"), *_HOMES)
    home = next((home for home in homes if home and _home_at(Path(home)) is not None), None)
    collecting = {"collect": "maui", "every": "60s"} if shutil.which("showres") else {}
    return [{"path": home} | collecting] if home else []


COLLECTOR = Collector(
    "maui",
    "showres",
    (
        Listing("showres", "maui-plan", _plan),
        # Without -v it cuts names to 20 characters.
        Listing("diagnose -n", "maui-nodes", lambda runner: _diagnose(runner, "-n", "-v")),
        Listing("diagnose -f", "maui-diagnose-f", lambda runner: _diagnose(runner, "-f"), 600),
    ),
    "Check that the scheduler is up, and that this user is at least its ADMIN3",
    environment_at=_home_at,
    sources_here=_sources_here,
    preferences="(MAUI|MOAB)PARTITION",
)
