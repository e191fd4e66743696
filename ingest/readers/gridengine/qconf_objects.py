"""Cuts `qconf` output into its objects, each a list of `name value` lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from serfboard.ingest.reader import Batch, Chunk
from serfboard.ingest.readers.gridengine.listings import ListingLine, is_comment, numbered

# The kind of object that each of these settings shows. It begins one, unless one of that kind still lacks it.
_OPENERS = {
    "qname": "queue",
    "hostname": "host",
    "group_name": "host_group",
    "pe_name": "pe",
    "name": "named",  # a project, a user, a list of users or a quota
    "id": "node",
    "calendar_name": "other",
    "ckpt_name": "other",
    **dict.fromkeys(("algorithm", "schedule_interval"), "scheduler"),
    **dict.fromkeys(("conf_name", "conf_version", "execd_spool_dir", "mailer", "reporting_params"), "cluster"),
}
# Name, shortcut, type, relation, requestable, consumable.
_COMPLEX = r"(\S+)\s+\S+\s+[A-Z_]+\s+(?:[<>=!]=|[<>]|EXCL)\s+(?i:YES|NO|FORCED|Y|N|F)\s+([A-Za-z]+)\s"
_SETTING = re.compile(r"\s*([a-z][a-z_0-9]*)(?:=|\s+|$)(.*)")
_CONFIGURATION_OF = re.compile(r"\s*#?([\w.-]+):\s*")
# `qacct -j` also has lines that begin with qname and hostname, so it takes two settings to tell an object.
_SIGNS = (
    r"qname[ \t]+\S+\s+hostlist\s",
    r"hostname[ \t]+\S+\s+load_scaling\s",
    r"group_name[ \t]+@\S+\s+hostlist\s",
    r"pe_name[ \t]+\S+\s+slots\s",
    r"name[ \t]+\S+\s+(?:oticket[ \t]+\d|type[ \t]+(?:ACL|DEPT))",
    r"\{\s+name[ \t]+\S+\s+(?:description|enabled|limit)\s",
    r"id=\d+\s+name=\S+\s+type=",
    r"schedule_interval[ \t]+[\d:]+\s+maxujobs\s",
    r"execd_spool_dir[ \t]+\S+\s+mailer\s",
    r"reporting_params[ \t]+(?:\w+=|(?i:none)\s)",
    r"#name[ \t]+shortcut[ \t]+type\s",
    _COMPLEX,
)
_SIGN = re.compile(rf"^[ \t]*(?:{'|'.join(_SIGNS)})", re.MULTILINE)


@dataclass
class Object:
    kind: str
    settings: dict[str, ListingLine] = field(default_factory=dict)
    """Each with its value as `text`."""

    def __getitem__(self, name: str) -> str:
        """Empty where it is absent, or NONE."""
        value = self.settings[name].text if name in self.settings else ""
        return "" if value.upper() == "NONE" else value

    @property
    def line(self) -> int:
        return min(setting.number for setting in self.settings.values())

    def reject(self, batch: Batch, name: str, reason: str) -> None:
        line = self.settings.get(name)
        batch.reject(line.number if line else self.line, f"{name} {line.text}" if line else "", reason)


def is_qconf(head: str) -> bool:
    return bool(_SIGN.search(head))


def items(value: str) -> list[str]:
    """Of a list, whether commas or spaces divide it. A resource map's ids, as in `gpu=2(0 1)`, are dropped."""
    return [item for item in re.split(r"[,;\s]+", re.sub(r"\([^()]*\)", "", value)) if item and item.upper() != "NONE"]


def pairs(value: str) -> dict[str, str]:
    return {name: rest for name, _, rest in (item.partition("=") for item in items(value))}


def read_objects(batch: Batch, chunk: Chunk) -> list[Object]:
    objects: list[Object] = []
    current: Object | None = None
    for (number, text), count in _joined(numbered(chunk)):
        setting = _SETTING.fullmatch(text)
        name, value = (setting[1], setting[2].strip()) if setting else ("", "")
        kind = None if text.startswith("name=") else _OPENERS.get(name)  # that name is a share tree node's
        if whose := _CONFIGURATION_OF.fullmatch(text):
            objects.append(current := Object("cluster", {"conf_name": ListingLine(number, whose[1])}))
        elif is_comment(text):
            batch.ignored += count
        elif text.strip() in ("{", "}"):
            current = None
        elif resource := re.match(rf"\s*{_COMPLEX}", text):
            described = {
                "name": ListingLine(number, resource[1]),
                "consumable": ListingLine(number, resource[2].upper()),
            }
            objects.append(current := Object("complex", described))
        elif kind and (not current or current.kind != kind or name in current.settings):
            objects.append(current := Object(kind, {name: ListingLine(number, value)}))
        elif not current:
            batch.ignored += count
        elif name == "limit" and name in current.settings:
            current.settings[name] = ListingLine(current.settings[name].number, f"{current[name]}\n{value}")
        elif name and name not in current.settings and current.kind != "complex":
            current.settings[name] = ListingLine(number, value)
        else:
            # Only the first word is kept, because nothing tells whether the rest is a secret.
            word = re.split(r"[\s=]", text.strip())[0][:40]
            twice = f"{name} is set twice; the first line of an object may be missing above it"
            batch.reject(number, f"{word} …", twice if name in current.settings else "is no line that qconf prints")
            batch.ignored += count - 1
    return objects


def _joined(lines: list[ListingLine]) -> Iterator[tuple[ListingLine, int]]:
    """Each line with its continuations, and how many lines that makes."""
    parts: list[str] = []
    for number, text in lines:
        parts.append(text.strip().removesuffix("\\").rstrip())
        goes_on = text.rstrip().endswith("\\") or (len(parts) > 1 and not text.strip())
        if not goes_on or number == lines[-1].number:
            yield ListingLine(number - len(parts) + 1, " ".join(parts)), len(parts)
            parts = []
