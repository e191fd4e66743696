"""What loads have said of files, left where the dashboard can see it. It is no data, so it needs no commit."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from serfboard.files import replacing

FILE = "notes.json"
REFUSED = "refused: "
SKIPPED = "skipped: it is of no known format, or not readable"


def load_notes(store: Path) -> dict[str, list[str]]:
    """By the path of the file."""
    try:
        return dict(json.loads((store / FILE).read_bytes()))
    except (OSError, ValueError):
        return {}


def keep_load_notes(store: Path, notes: Mapping[str, list[str]], swept: list[Path]) -> None:
    """These replace what was said of the same files. Of the other files in `swept`, those that are gone or were
    refused before are forgotten."""
    before = load_notes(store)
    others = (name for name in before.keys() - notes.keys() if any(map(Path(name).is_relative_to, swept)))
    gone = {name for name in others if before[name][0].startswith(REFUSED) or not Path(name).exists()}
    after = {name: said for name, said in {**before, **notes}.items() if said and name not in gone}
    if after != before:
        with suppress(OSError), replacing(store / FILE, private=True) as temporary:
            temporary.write_text(json.dumps(after), encoding="utf-8")
