"""The XML that Grid Engine's commands print, with the line of each element."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element, ParseError, TreeBuilder
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from serfboard.ingest.reader import Batch, Chunk
from serfboard.ingest.readers.gridengine.listings import ListingLine, numbered


@dataclass(frozen=True)
class Document:
    root: Element
    lines: dict[Element, ListingLine]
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


def _parse(body: str, lines: list[ListingLine]) -> Document:
    places: dict[Element, ListingLine] = {}

    def element(tag: str, attributes: dict[str, str]) -> Element:
        made = Element(tag.rpartition("}")[2], attributes)
        places[made] = lines[parser.parser.CurrentLineNumber - 1]
        return made

    parser = DefusedXMLParser(target=TreeBuilder(element))
    parser.feed(body)
    return Document(parser.close(), places)


def value_of(element: Element, tag: str) -> str | None:
    return (element.findtext(tag) or "").strip() or None
