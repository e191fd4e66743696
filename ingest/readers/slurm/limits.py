"""What `scontrol show assoc_mgr` prints: each limit of an association or a QOS, and how much of it is used."""

import re
from collections.abc import Iterator
from typing import Any

from serfboard.ingest.reader import Batch, Chunk, Format

_RECORD = re.compile(r"^(?=ClusterName=|QOS=)", re.MULTILINE)
_ASSOCIATION = re.compile(r"Account=(\S*) UserName=([^\s(]*)(?:\((\d+)\))?")
_LIMIT = re.compile(r"\b(Grp|Max|Min)(Jobs|Wall|TRES)(Run)?(Mins)?(P[JUAN])?=([^\s}]+)")
_AMOUNT = re.compile(r"(?:([^=,]+)=)?(\d{1,18})(?:\((\d{1,18}(?:\.\d+)?)\))?")
_MEMBER = re.compile(r"([^\s{}=]+?)(?:\(\d+\))?(?:=\{|\s+)(MaxJobsP([UA])=.*?MaxTRESP[UA]=[^\s}]*)", re.DOTALL)
_PER = {"": "", "PJ": "job", "PU": "user", "PA": "account", "PN": "node"}
_UNITS = {"cpu": "CPU", "mem": "MB", "node": "node", "billing": "billing unit", "Jobs": "running job", "Wall": "minute"}


def _limits(text: str, family: str) -> Iterator[dict[str, Any]]:
    """The `code` is the reason that Slurm gives a job for the limit, in lower case and without its filler words."""
    for bound, kind, run, minutes, per, amounts in _LIMIT.findall(text):
        for found in filter(None, map(_AMOUNT.fullmatch, amounts.split(","))):
            resource, each = found[1] or kind, f"per{_PER[per]}" if per and bound != "Min" else ""
            code = (
                f"{'' if per == 'PA' else family}{bound}{resource.partition('/')[0]}{run}{minutes and 'minutes'}{each}"
            )
            unit = _UNITS.get(resource, resource.removeprefix("gres/").replace("gpu", "GPU"))
            unit = f"{unit}-minutes" if minutes else unit if unit == "MB" or found[2] == "1" else f"{unit}s"
            unit += (" still to run" if run else "") + (" at least" if bound == "Min" else "")
            yield {
                "code": code.lower(),
                "unit": unit + (f" per {_PER[per]}" if per else ""),
                "maximum": float(found[2]),
                "used": float(found[3]) if found[3] else None,
            }


def read_limits(chunk: Chunk) -> Batch:
    batch, line = Batch(), chunk.first_line
    rows: list[dict[str, Any]] = []
    of_accounts: list[dict[str, Any]] = []
    parents: dict[str, str | None] = {}
    names: dict[str, str] = {}
    for record in _RECORD.split(chunk.text):
        place: dict[str, Any] = {"line": line, "time": chunk.context.as_of}
        line += record.count("\n")
        if qos := re.match(r"QOS=([^\s(]+)", record):
            place |= {"qos": qos[1], "holder": f"QOS {qos[1]}"}
            rows += [place | limit for limit in _limits(record.partition("Account Limits")[0], "QOS")]
            for member, text, kind in _MEMBER.findall(record):
                whose = {"user": names.get(member, member)} if kind == "U" else {"account": member}
                rows += [place | whose | limit for limit in _limits(text, "QOS")]
        elif record.startswith("ClusterName=") and (found := _ASSOCIATION.search(record)):
            account, user, uid = found.groups()
            names[uid] = user
            holder = f"user {user}" if user else f"account {account}"
            own = [place | {"account": account, "holder": holder} | limit for limit in _limits(record, "Assoc")]
            if user:
                rows += [row | {"user": user} for row in own]
            else:
                of_accounts += [row for row in own if row["code"].startswith("assocgrp")]  # users inherit the others
                parents[account] = parent[1] if (parent := re.search(r"ParentAccount=([^\s(]+)", record)) else None
        else:
            batch.ignored += record.count("\n")
    for account in parents:
        above = _lineage(account, parents)
        rows += [row | {"account": account} for row in of_accounts if row["account"] in above]
    batch.add("limits", rows)
    return batch


def _lineage(account: str | None, parents: dict[str, str | None]) -> set[str]:
    found = set()
    while account and account not in found:
        found.add(account)
        account = parents.get(account)
    return found


FORMAT = Format(
    "slurm-limits",
    "the output of Slurm's scontrol show assoc_mgr",
    lambda head: bool(re.search(r"Current Association Manager state.*\n", head)),
    read_limits,
    settled=None,
)
