"""Fuzzes each parser with atheris: any bytes give rows, rejects or a clear error, never a crash or a hang.

All limits are in CPU time, so a run may be paused or share its machine.
"""

import argparse
import os
import re
import resource
import signal
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["serfboard"] if "--child" in sys.argv else ["nothing"]):
    from serfboard.errors import SerfboardError
    from serfboard.ingest.formats import FORMATS, HEAD_BYTES, head_text, recognize
    from serfboard.queries.billing.payers import read_payers
    from serfboard.settings import Settings, load_settings

from tests.ingest.samples import reads_to_its_end
from tests.ingest.test_damage import NUMBERS, WORDS
from tests.support import ROOT

LONGEST_INPUT = 24_000
HANG_SECONDS = 10
NO_WALL_LIMIT = "-timeout=1000000"  # atheris takes 0 literally
PAYERS = b'project,user,payer,from,until\nsky,,"Physics, Dept. of",2026-01-01,31.12.2026\n,ana,Biology,3 Mar 2026,\n'


def read_format(name, data, _):
    format, head = FORMATS[name], data[:HEAD_BYTES]
    recognize(head)
    if format.cluster_in:
        format.cluster_in(head_text(head))
    assert reads_to_its_end(data, name), "the cursor is stuck, or a line was counted twice"


def read_file(read, data, folder):
    (folder / "input").write_bytes(data)
    read(folder / "input")


def parser_of(format):
    """Formats that share a parser go by the name of the first."""
    return next(name for name, other in FORMATS.items() if other.read is format.read)


PARSERS = {
    "settings": partial(read_file, load_settings),
    "payers": partial(read_file, lambda path: read_payers(path, Settings().calendar)),
    **{parser_of(format): partial(read_format, parser_of(format)) for format in FORMATS.values()},
}


def seeds(folders):
    """Pairs of a parser and an input."""
    yield "payers", PAYERS
    for page in sorted((ROOT / "docs").glob("*.md")):
        yield from (("settings", text) for text in re.findall(rb"(?s)```toml\n(.*?)```", page.read_bytes()))
    for path in sorted(path for folder in folders for path in folder.rglob("*") if path.is_file()):
        data = path.read_bytes()
        if format := recognize(data[:HEAD_BYTES]):
            yield parser_of(format), data if len(data) <= LONGEST_INPUT else data[: data.rfind(b"\n", 0, 8000) + 1]


def hang(*_):
    raise TimeoutError(f"over {HANG_SECONDS} CPU seconds")


def fuzz(name, folder, seconds):
    """Goes on after a fault, and keeps one input for each place that fails."""
    began, runs, faults = time.process_time(), 0, set()

    def try_input(data):
        nonlocal runs
        runs += 1
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        try:
            with suppress(SerfboardError):
                PARSERS[name](data, folder)
        except BaseException as error:  # a panic in Polars is no Exception
            ours = [frame for frame in traceback.extract_tb(error.__traceback__) if "site-packages" not in frame[0]]
            fault = f"fault-{type(error).__name__}-{Path(ours[-1].filename).stem}-{ours[-1].lineno}"
            if fault not in faults:
                faults.add(fault)
                (folder / fault).write_bytes(data)
                (folder / f"{fault}.txt").write_text(traceback.format_exc(), errors="replace")
        signal.setitimer(signal.ITIMER_PROF, 0)
        if (spent := time.process_time() - began) >= seconds:
            print(f"{name}: {spent:.0f} CPU s, {runs} executions, {len(faults)} faults", *sorted(faults), flush=True)
            os._exit(0)

    signal.signal(signal.SIGPROF, hang)
    resource.setrlimit(resource.RLIMIT_CPU, (int(began) + seconds + 60,) * 2)  # for a hang outside Python
    tokens = ("".join(f"\\x{byte:02x}" for byte in token) for token in NUMBERS + WORDS if 0 < len(token) < 64)
    (folder / "tokens").write_text("".join(f'"{token}"\n' for token in tokens))
    flags = [NO_WALL_LIMIT, f"-max_len={LONGEST_INPUT}", f"-dict={folder}/tokens", f"-artifact_prefix={folder}/"]
    atheris.Setup([sys.argv[0], str(folder / "corpus"), *flags], try_input)
    atheris.Fuzz()


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("folder", type=Path, help="for the inputs that were found, and the faults")
    options.add_argument("parsers", nargs="*", default=list(PARSERS))
    options.add_argument("--seconds", type=int, default=120, help="of CPU time for each parser")
    options.add_argument("--seeds", type=Path, action="append", default=[ROOT / "tests/data"], help="a folder")
    options.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    given = options.parse_args()
    if given.child:
        fuzz(given.parsers[0], given.folder / given.parsers[0], given.seconds)
    for number, (name, data) in enumerate(seeds(given.seeds)):
        (given.folder / name / "corpus").mkdir(parents=True, exist_ok=True)
        (given.folder / name / "corpus" / f"seed-{number}").write_bytes(data)
    for name in given.parsers:
        command = [sys.executable, "-m", "tests.fuzz", given.folder, name, f"--seconds={given.seconds}", "--child"]
        with (given.folder / name / "log").open("w") as log:
            if subprocess.run(command, stderr=log, env=os.environ | {"POLARS_MAX_THREADS": "1"}).returncode:
                print(f"{name}: died; see {log.name}", flush=True)


if __name__ == "__main__":
    main()
