"""Times `serfboard --help` beside a bare Python that imports the argument library.

python -m benchmarks.start
"""

import sys

from benchmarks.timing import SERFBOARD, compile_sources, median_run, timed


def main() -> None:
    compile_sources()
    rounds = [(timed([sys.executable, "-c", "import typer"]), timed([SERFBOARD, "--help"])) for _ in range(21)]
    peer, ours = (median_run(timings) for timings in zip(*rounds, strict=True))
    if "ingest" not in ours.output:
        sys.exit("The help names no commands.")
    print(
        f"`serfboard --help` takes {ours.wall_seconds * 1000:.0f} ms, "
        f"{ours.wall_seconds / peer.wall_seconds:.1f} times "
        f"the {peer.wall_seconds * 1000:.0f} ms of Python importing Typer."
    )


if __name__ == "__main__":
    main()
