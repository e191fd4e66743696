"""What the readers of Grid Engine's commands share: numbered lines, stamps and numbers."""

import re
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from serfboard.ingest.parsing.columns import parsed
from serfboard.ingest.reader import Chunk
from serfboard.ingest.readers.gridengine.values import LAST_TIME, duration


class ListingLine(NamedTuple):
    number: int
    text: str


def numbered(chunk: Chunk) -> list[ListingLine]:
    return [ListingLine(*line) for line in chunk.numbered_lines()]


def is_comment(text: str) -> bool:
    return text.lstrip()[:1] in ("", "#")


def local_time(text: str, zone: ZoneInfo) -> int:
    """A stamp as the commands print it, in XML or as text. Raises ValueError."""
    american = re.fullmatch(r"(\d\d)/(\d\d)/(\d{4})\s+(\S+)", text)
    try:
        moment = datetime.fromisoformat(american.expand(r"\3-\1-\2T\4") if american else text)
        seconds = int((moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp())
    except (ValueError, OverflowError):
        seconds = -1
    if not 0 <= seconds <= LAST_TIME + 86400:
        raise ValueError(f'"{text[:40]}" is not a time')
    return seconds


def seconds_in(text: str) -> int | None:
    seconds: int | None = parsed(duration, text)
    return seconds


def whole_number(text: str | None, what: str) -> int:
    if not re.fullmatch(r"[0-9]{1,10}", text or "") or int(text or 0) > LAST_TIME:
        raise ValueError(f'{what} is "{(text or "")[:40]}", not a number')
    return int(text or 0)
