"""The commented settings file that `serfboard init` writes."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

_NO_SOURCE = """# [[source]]
# cluster = "alpha"
# path = "/opt/sge/default"
"""


def settings_text(store: Path, zone: str, sources: Sequence[Mapping[str, str]]) -> str:
    tables = [
        "[[source]]\n" + "".join(f"{key} = {_string(value)}\n" for key, value in source.items()) for source in sources
    ]
    template = Path(__file__).with_name("template.toml").read_text(encoding="utf-8")
    filled = {"STORE": _string(str(store)), "ZONE": _string(zone), "SOURCES": "\n".join(tables) or _NO_SOURCE}
    return template.format_map(filled)


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # a JSON string is also a TOML string
