"""The site's logo."""

import io
from pathlib import Path

from serfboard.errors import UsageError

_LARGEST = (1200, 240)


def read_logo(path: Path) -> bytes:
    """As a PNG of a size fit for a mail."""
    from PIL import Image

    out = io.BytesIO()
    try:
        with Image.open(path) as image:
            image.thumbnail(_LARGEST)
            image.convert("RGBA").save(out, "png")
    except (OSError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or "it is no picture that can be printed"
        raise UsageError(f"{path}: cannot read the logo ({cause}); name a PNG or JPEG file") from None
    return out.getvalue()
