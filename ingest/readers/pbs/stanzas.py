"""The three forms in which PBS lists jobs and nodes: text, JSON and XML. Each comes down to names and values.

Any line can hold a piece of a user's environment, so what cannot be understood is passed over and never quoted.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from xml.etree.ElementTree import ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from serfboard.ingest.parsing.escapes import without_half_characters
from serfboard.ingest.reader import Batch, Chunk

_ATTRIBUTE = re.compile(r" *([A-Za-z][\w.\-]*) = ?(.*)")
_MEMBER = re.compile(r'( *)"([^"]*)" ?: ?(.*?),?')
_PROSE = ("comment", "note")
"""Elsewhere, a blank at the end of a line is an editor's."""
_BETWEEN_LISTINGS = re.compile(r"</Data>[^<]*(?:<\?xml[^<]*)?<Data>")
_PRIVATE = re.compile(r"<(Variable_List|submit_args)>.*?</\1>", re.DOTALL)


@dataclass
class Stanza:
    line: int
    name: str
    values: dict[str, str] = field(default_factory=dict)
    """Nested names are joined by a dot."""

    def first(self, *names: str) -> str | None:
        return next((self.values[name] for name in names if self.values.get(name)), None)

    def reject(self, batch: Batch, reason: object) -> None:
        batch.reject(self.line, self.name[:200], str(reason))


def from_text(batch: Batch, chunk: Chunk, heading: re.Pattern[str]) -> list[Stanza]:
    """A line that begins with a tab goes on with the value before it, even in mid-word."""
    stanzas: list[Stanza] = []
    key = None
    for line, text in chunk.numbered_lines():
        if opening := heading.fullmatch(text):
            stanzas.append(Stanza(line, opening[1]))
            key = None
        elif key and text.startswith("\t"):
            before = stanzas[-1].values[key]
            stanzas[-1].values[key] = (before if key in _PROSE else before.rstrip()) + text[1:]
        elif stanzas and (attribute := _ATTRIBUTE.fullmatch(text)) and attribute[1] not in stanzas[-1].values:
            key = attribute[1]
            stanzas[-1].values[key] = attribute[2]
        else:
            key = None if text.strip() else key
            batch.ignored += 1
    for stanza in stanzas:
        stanza.values = {name: value.strip() for name, value in stanza.values.items()}
    return stanzas


def from_json(batch: Batch, chunk: Chunk, member: str) -> tuple[int, list[Stanza]] | None:
    """The listing's moment and its stanzas. None if it was cut short."""
    text = without_half_characters(chunk.text)
    stamp = re.search(r'"timestamp" ?: ?(\d{1,10})\b', text)
    try:
        document = json.JSONDecoder(parse_int=str, parse_float=str, strict=False).raw_decode(text, text.index("{"))[0]
        listed = [(name, dict(_flat(values))) for name, values in document.get(member, {}).items()]
    except (ValueError, AttributeError, RecursionError):
        if not re.search(r"^\}\s*$", text, re.MULTILINE):
            batch.reject(chunk.first_line, "", "the JSON is cut short, so this listing was not read; save it again")
            batch.ignored += chunk.line_count - 1
            return None
        listed = _by_indentation(text)
    moment = int(stamp[1]) if stamp else chunk.context.as_of
    return moment, _numbered(chunk, listed, '"{}"')


def _flat(values: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif value is not None:
            yield prefix + name, ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _by_indentation(text: str) -> list[tuple[str, dict[str, str]]]:
    """PBS's JSON can have bad numbers, escapes, quotes and braces. It has one member a line, indented by four."""
    listed: list[tuple[str, dict[str, str]]] = []
    parent = ""
    for line in text.split("\n"):
        if not (member := _MEMBER.fullmatch(line.rstrip())):
            continue
        depth, name, value = len(member[1]) // 4, member[2], member[3]
        if depth == 2 and value == "{":
            listed.append((name, {}))
        elif depth == 3 and value in ("{", "["):
            parent = f"{name}."
        elif depth in (3, 4) and listed:
            plain = re.sub(r"\\(.)", r"\1", value[1:-1]) if value.startswith('"') else value
            listed[-1][1].setdefault(name if depth == 3 else parent + name, plain)
    return listed


def from_xml(batch: Batch, chunk: Chunk, name: str) -> list[Stanza] | None:
    """Torque's `<Data>`, whose children have their names in this element. None if it is broken."""
    text = chunk.text
    try:
        body = text[text.find("<Data") : text.rfind("</Data>") + len("</Data>")]
        root = fromstring(_BETWEEN_LISTINGS.sub("", _PRIVATE.sub("", body)))
    except (ParseError, DefusedXmlException):
        batch.reject(chunk.first_line, "", "the XML is broken or cut short, so it was not read; save it again")
        batch.ignored += chunk.line_count - 1
        return None
    listed = []
    for element in root:
        values = {child.tag: (child.text or "").strip() for child in element}
        values |= {f"{child.tag}.{part.tag}": (part.text or "").strip() for child in element for part in child}
        listed.append((values.get(name) or (element.text or "").strip(), values))
    return _numbered(chunk, listed, ">{}<")


def _numbered(chunk: Chunk, listed: list[tuple[str, dict[str, str]]], written: str) -> list[Stanza]:
    """A run is known by its line, so stanzas must not share one even where the text has no line breaks."""
    stanzas: list[Stanza] = []
    text, position, line = chunk.text, 0, chunk.first_line
    for name, values in listed:
        found = max(position, text.find(written.format(name), position))
        line, position = line + text.count("\n", position, found), found
        stanzas.append(Stanza(max(line, stanzas[-1].line + 1) if stanzas else line, name, values))
    return stanzas
