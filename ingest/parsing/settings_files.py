"""What the readers of a scheduler's small files share."""

import re
from collections.abc import Iterator, Mapping

from serfboard.ingest.reader import Batch, Chunk


def statements(batch: Batch, chunk: Chunk, marks: str = "#") -> Iterator[tuple[int, str]]:
    """Each line's number and text, without what follows a `#`. Blank lines and comments count as ignored."""
    for line, written in chunk.numbered_lines():
        text = written.partition("#")[0].strip()
        if text and text[0] not in marks:
            yield line, text
        else:
            batch.ignored += 1


def amount(text: str, most: float = 1e18) -> float:
    """Raises ValueError."""
    if not re.fullmatch(r"[0-9]+\.?[0-9]*|\.[0-9]+", text) or float(text) > most:
        raise ValueError(f'"{text[:40]}" is not a number' + (f" up to {most:g}" if most < 1e6 else ""))
    return float(text)


def add_settings(batch: Batch, time: int, kind: str, values: Mapping[str, object], of: str = "") -> None:
    rows = [{"name": name, "value": str(value)} for name, value in values.items() if value is not None]
    batch.add("configuration", [row | {"line": 1, "time": time, "kind": kind, "object": of} for row in rows])
