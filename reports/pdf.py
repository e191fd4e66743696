"""Typesets PDFs. Templates get their content as JSON, which Typst never reads as markup."""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typst import Fonts

TEMPLATES = Path(__file__).parent / "templates"
MEDIA_TYPE = "application/pdf"


def typeset(template: str, content: Mapping[str, object], made: int) -> bytes:
    import typst

    compiler = typst.Compiler(TEMPLATES / f"{template}.typ", font_paths=_fonts())
    document = compiler.compile(format="pdf", sys_inputs={"content": json.dumps(content)}, timestamp=made)
    assert isinstance(document, bytes)
    return document


def unprintable(names: Iterable[str]) -> list[str]:
    """The names with a letter that no installed font has. A PDF shows a box in its place."""
    unusual = [name for name in names if not name.isascii()]
    missing = {char for name in unusual for char in name if char.isalnum()}
    if missing:
        from matplotlib.ft2font import FT2Font

        for path in {font.path for font in _fonts().fonts() if font.path and "LastResort" not in font.path}:
            try:
                face = FT2Font(path)
            except (OSError, RuntimeError):
                continue
            if not (missing := {char for char in missing if not face.get_char_index(ord(char))}):
                break
    return [name for name in unusual if not missing.isdisjoint(name)]


@cache
def _fonts() -> "Fonts":
    """Matplotlib brings DejaVu Sans to a machine with no fonts; the machine's own cover further scripts."""
    import typst

    matplotlib = find_spec("matplotlib")
    assert matplotlib and matplotlib.origin  # noqa: PT018
    return typst.Fonts(font_paths=[Path(matplotlib.origin).parent / "mpl-data/fonts/ttf"])
