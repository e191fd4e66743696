"""What the readers of Grid Engine's commands share: numbered lines, XML documents, stamps and host sizes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, TreeBuilder
from xml.parsers.expat import ErrorString
from zoneinfo import ZoneInfo

import polars as pl
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from serfboard.ingest.delimited import reject_unless
from serfboard.ingest.gridengine.values import LAST_TIME, amount, duration
from serfboard.ingest.reader import Batch, Chunk
from serfboard.store.tables import INT, SMALL, TEXT

MEASURED_SIZES = {"num_proc": "processors", "mem_total": "installed_memory"}
_PROMPT = re.compile(r"\s*(?:(?:\([^)]*\) )?(?:\[[^\]]*\]|\S*@\S*)? ?[$#%>+](?:\s|$)|\S+[$#%>](?:\s|$)|==> .* <==|$)")
_LARGEST = {"cores": 10**7, "processors": 10**7, "gpus": 10**7}


class Line(NamedTuple):
    number: int
    text: str


def numbered(chunk: Chunk) -> list[Line]:
    return [Line(*line) for line in enumerate(chunk.text.split("\n")[:-1], chunk.first_line)]


def is_chatter(text: str) -> bool:
    """A blank line, a comment, or what a shell or `tail` adds to output that is pasted together."""
    return text.lstrip().startswith("#") or bool(_PROMPT.match(text))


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


@lru_cache(4096)
def seconds_in(text: str) -> int | None:
    seconds: int | None = pl.select(duration(pl.lit(text))).item()
    return seconds


def whole_number(text: str | None, what: str) -> int:
    if not re.fullmatch(r"[0-9]{1,10}", text or "") or int(text or 0) > LAST_TIME:
        raise ValueError(f'{what} is "{(text or "")[:40]}", not a number')
    return int(text or 0)


class Size(NamedTuple):
    """A fact about a host's size, with its value as it was written."""

    line: int
    host: str
    queue: str | None
    fact: str
    resource: str
    written: str
    rank: int = 0


def add_sizes(batch: Batch, chunk: Chunk, sizes: list[Size]) -> None:
    schema = dict(zip(Size._fields, (INT, TEXT, TEXT, TEXT, TEXT, TEXT, SMALL), strict=True))
    rows = pl.DataFrame(sizes, schema=schema, orient="row").with_columns(value=amount(pl.col("written")))
    rows = rows.filter(pl.col("written").str.to_uppercase() != "INFINITY").join(chunk.lines(), on="line", how="left")
    sound = pl.col("value").is_between(0, pl.col("fact").replace_strict(_LARGEST, default=2**62))
    reason = pl.format('{} is "{}", not an amount', "resource", pl.col("written").str.head(40))
    rows = reject_unless(batch, rows, sound, reason)
    batch.add(
        "host_facts",
        rows.select("line", "host", "queue", "fact", "value", "rank", text="resource", time=chunk.context.as_of),
    )


@dataclass(frozen=True)
class Document:
    root: Element
    lines: dict[Element, Line]
    """Where each element begins."""


def opens_xml(head: str, root: str) -> bool:
    return f"<{root}" in head and bool(re.search(rf"(?:^|\?>)[ \t]*<{root}[\s>]", head, re.MULTILINE))


def documents(batch: Batch, chunk: Chunk, root: str) -> Iterator[Document]:
    """The XML documents in a file. Text around them is ignored, and a broken one is rejected whole."""
    lines, text = numbered(chunk), chunk.text
    starts = [match.start() for match in re.finditer(r"<\?xml\s", text)] or [max(0, text.find(f"<{root}"))]
    accounted: set[int] = set()
    for start, limit in zip(starts, [*starts[1:], len(text)], strict=True):
        closing = text.rfind(f"</{root}>", start, limit)
        body = text[start : limit if closing < 0 else closing + len(root) + 3].rstrip()
        first = text.count("\n", 0, start)
        own = lines[first : first + body.count("\n") + 1]
        if not own:
            continue
        try:
            document = _parse(body, own)
        except ParseError as error:
            line = own[min(error.position[0], len(own)) - 1]
            reason = f"the XML is broken here ({ErrorString(error.code)}), so this listing was not read; save it again"
        except DefusedXmlException:
            line, reason = own[0], "the XML declares entities, which Grid Engine's never does; it was not read"
        else:
            if document.root.tag == root:
                accounted.update(line.number for line in own)
                yield document
                continue
            line, reason = own[0], f"this XML is <{document.root.tag}>, not <{root}>; save it to a file of its own"
        batch.reject(line.number, line.text, reason)
        accounted.add(line.number)
    batch.ignored += len(lines) - len(accounted)


def _parse(body: str, lines: list[Line]) -> Document:
    places: dict[Element, Line] = {}

    def element(tag: str, attributes: dict[str, str]) -> Element:
        made = Element(tag.rpartition("}")[2], attributes)
        places[made] = lines[parser.parser.CurrentLineNumber - 1]
        return made

    parser = DefusedXMLParser(target=TreeBuilder(element))
    parser.feed(body)
    return Document(parser.close(), places)


def value_of(element: Element, tag: str) -> str | None:
    return (element.findtext(tag) or "").strip() or None
