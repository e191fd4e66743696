"""The style sheet's colors, for charts, which cannot read CSS variables."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from serfboard import assets
from serfboard.store.columns import OTHERS

ASSETS = Path(assets.__file__).parent
HUES = tuple(f"project-{n}" for n in range(1, 6))
OTHER = "project-other"


@dataclass(frozen=True)
class Palette:
    tokens: Mapping[str, str]

    def __getitem__(self, token: str) -> str:
        return self.tokens[token]

    def tint(self, token: str, strength: float) -> str:
        """Mixed with the card's color, and so opaque: patterns and grid lines must not show through."""
        pairs = zip(_channels(self[token]), _channels(self["surface"]), strict=True)
        return "#" + bytes(round(ink * strength + paper * (1 - strength)) for ink, paper in pairs).hex()


def ink_on(color: str) -> str:
    """Black or white, whichever has the higher contrast."""
    red, green, blue = ((channel / 255) ** 2.2 for channel in _channels(color))
    return "#ffffff" if 0.2126 * red + 0.7152 * green + 0.0722 * blue < 0.19 else "#10131a"


@cache
def palette(dark: bool) -> Palette:
    text = (ASSETS / "tokens.css").read_text(encoding="utf-8")
    light, _, overrides = text.partition('[data-theme="dark"] {')
    return Palette(dict(re.findall(r"--([\w-]+): ([^;]+);", light + overrides if dark else light)))


def assign_hues(ranked: Iterable[str], usual: Mapping[str, str] | None = None) -> dict[str, str]:
    """A hue for each of the first five names. Those that have a `usual` one keep it, so that pages agree."""
    names = sorted([name for name in ranked if name != OTHERS][: len(HUES)])
    kept = {name: usual[name] for name in names if usual and name in usual}
    free = (hue for hue in HUES if hue not in kept.values())
    return {name: kept.get(name) or next(free) for name in names}


def _channels(color: str) -> bytes:
    return bytes.fromhex(color[1:])
