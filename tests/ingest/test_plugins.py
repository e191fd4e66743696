import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT, new_store, one, write

FAULTY = """\
from serfboard.ingest.reader import Format
BLIND = Format("blind", "", lambda head: 1 / 0, print)
LAME = Format("lame", "", lambda head: head.startswith("LAME"), lambda chunk: 1 / 0)
TAKEN = Format("swf", "", bool, print)
"""


def test_the_documented_reader_loads_beside_broken_ones(tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/readers.md").read_text(), re.DOTALL)
    write(tmp_path / "site/tally.py", example)
    write(tmp_path / "site/faulty.py", FAULTY)
    points = ["absent = absent:X", "blind = faulty:BLIND", "lame = faulty:LAME", "taken = faulty:TAKEN"]
    points += ["odd = faulty:Format", "tally = tally:FORMAT"]
    write(tmp_path / "site/tally-1.dist-info/METADATA", "Name: tally\nVersion: 1\n")
    write(tmp_path / "site/tally-1.dist-info/entry_points.txt", "[serfboard.formats]\n", "\n".join(points))
    write(tmp_path / "logs/a", "LAME\n")
    write(tmp_path / "logs/b", "TALLY 17 ana 8 1773478800 1773482400\nTALLY 18\n")
    store = new_store(tmp_path)
    done = subprocess.run(
        [Path(sys.executable).with_name("serfboard"), "ingest", tmp_path / "logs", "--store", store.folder],
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
    )
    assert re.findall(r'warning: the reader "(\w+)"', done.stderr) == ["absent", "odd", "taken", "blind"]
    assert (done.returncode, 'the reader "lame" failed' in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert (one(store, "usage")["core_seconds"], one(store, "rejects")["line"]) == (8 * 3600, 2)
