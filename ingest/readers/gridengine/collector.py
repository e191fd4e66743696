"""Grid Engine's read-only commands."""

import os
import shutil
from pathlib import Path

from serfboard.ingest.live.commands import Collector, Listing, Runner, if_available, output_of

_NONE_DEFINED = r"no .*(defined|element)|no sharetree"
_OBJECTS = {"-sel": "-se", "-sql": "-sq", "-shgrpl": "-shgrp", "-spl": "-sp", "-sprjl": "-sprj", "-suserl": "-suser"}
_PER_CALL = 200


def _configuration(runner: Runner) -> bytes:
    parts = [runner.run("qconf", option, harmless=_NONE_DEFINED) for option in ("-ssconf", "-sconf", "-sc", "-sstree")]
    for listing, showing in _OBJECTS.items():
        listed = runner.run("qconf", listing, harmless=_NONE_DEFINED).decode(errors="replace").split()
        names = [name for name in listed if not name.startswith("-")]
        for at in range(0, len(names), _PER_CALL):
            parts.append(
                runner.run("qconf", *(word for name in names[at : at + _PER_CALL] for word in (showing, name)))
            )
    return b"\n".join(parts)


def _shares(runner: Runner) -> bytes:
    """`sge_share_mon` is seldom on the PATH, and the share tree is known without it."""
    root = runner.environment.get("SGE_ROOT", os.devnull)
    folders = [runner.environment.get("PATH", ""), *map(str, Path(root).glob("utilbin/*")), "/usr/lib/gridengine"]
    program = shutil.which("sge_share_mon", path=os.pathsep.join(folders))
    return runner.run(program, "-c", "1", "-h", harmless="(?i)no share ?tree") if program else b""


def _cell_at(folder: Path) -> dict[str, str] | None:
    cell = folder.absolute().parent if folder.name == "common" else folder.absolute()
    if not os.path.exists(cell / "common" / "bootstrap"):  # noqa: PTH110  (Path.exists raises without permission)
        return None
    return {"SGE_ROOT": str(cell.parent), "SGE_CELL": cell.name}


def _sources_here() -> list[dict[str, str]]:
    cell = Path(os.environ.get("SGE_ROOT", "/var/lib/gridengine"), os.environ.get("SGE_CELL", "default")).absolute()
    # Debian's packages leave a cell behind whether or not it was ever used.
    if not os.path.exists(cell if "SGE_ROOT" in os.environ else cell / "common/accounting"):  # noqa: PTH110
        return []
    return [{"path": str(cell)} | ({"collect": "gridengine", "every": "60s"} if shutil.which("qstat") else {})]


COLLECTOR = Collector(
    "gridengine",
    "qstat",
    (
        Listing("qstat", "gridengine-qstat", output_of("qstat", "-u", "*", "-f", "-r", "-xml", "-pri")),
        Listing("qstat -j", "gridengine-messages", if_available(output_of("qstat", "-j"))),
        Listing("qquota", "gridengine-qquota", if_available(output_of("qquota", "-u", "*", "-xml"))),
        Listing("qconf", "gridengine-qconf", _configuration, rest_seconds=600),
        Listing("qhost", "gridengine-qhost", output_of("qhost", "-xml"), rest_seconds=600),
        Listing("qrstat", "gridengine-qrstat", output_of("qrstat", "-u", "*", "-xml")),
        Listing("sge_share_mon", "gridengine-share-mon", _shares),
    ),
    "Check that the qmaster is up, that this is a submit host, and that the cell's settings.sh was sourced",
    {"SGE_SINGLE_LINE": "1"},
    _cell_at,
    _sources_here,
    preferences="SGE_(LONG_.*|QSTAT_.*|DEBUG_LEVEL|COMMLIB_DEBUG|ND)|MORE_INFO",
)
