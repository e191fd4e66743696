"""Scripts on the PATH that print what a scheduler's commands would."""

import os
import shlex


def install(folder, monkeypatch, answers):
    """`answers` maps a shell pattern over a whole command to a file. Returns the file in which calls are noted."""
    folder.mkdir()
    cases = "".join(
        f"  {'*'.join(map(shlex.quote, pattern.split('*')))}) cat {shlex.quote(str(file))};;\n"
        for pattern, file in answers.items()
    )
    for program in {"sprio", "qquota", *(pattern.split()[0] for pattern in answers)}:  # never the machine's own
        script = (
            f'#!/bin/sh\necho "{program} $*" >> "{folder}/calls"\ncase "{program} $*" in\n{cases}  *) exit 2;;\nesac\n'
        )
        (folder / program).write_text(script)
        (folder / program).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return folder / "calls"
