"""The tree of accounts and users: with usage from `sshare`, and without from `sacctmgr show association`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import Any

from serfboard.ingest.reader import Batch, Chunk, Format
from serfboard.ingest.readers.slurm.listings import Row, cluster_column, delimiter_of, headed, table_rows
from serfboard.ingest.readers.slurm.values import tres_of

_is_sshare = headed({"Account"}, {"User"}, {"RawShares", "NormShares"}, {"RawUsage"})
_is_associations = headed({"Account"}, {"User"}, {"Share", "Fairshare"})
_MINUTES = "[0-9]{1,15}"


@dataclass
class _Association:
    line: int
    account: str
    user: str | None
    shares: float | None
    """None where it uses its parent's."""
    normalized: float | None
    usage: float | None
    actual: float | None
    children: list["_Association"] = field(default_factory=list)

    def duplicates(self) -> Iterator["_Association"]:
        """Those who divide its part. An account that uses its parent's shares passes its children up."""
        for child in self.children:
            yield from child.duplicates() if child.shares is None else [child]

    def with_all_below(self) -> list["_Association"]:
        found = [self]
        for node in found:
            found.extend(node.children)
        return found


def _amount(row: Row, *names: str) -> float | None:
    text = row.get(*names)
    if text.lower() in ("", "parent"):
        return None
    if not re.fullmatch(r"\d+(\.\d*)?(E[-+]\d\d?)?", text):  # a spreadsheet writes a small share as 2E-06
        raise ValueError(f'{names[0]} is "{text[:40]}", not a number')
    return float(text)


def _latest(rows: list[Row]) -> Iterable[Row]:
    """Of an association that joined listings both have, the later holds. Without -m, sshare does not show what tells
    a user's associations apart, which is their partitions; but it prints them one after the other."""
    grouped = groupby(rows, lambda row: (row.get("Account"), row.get("User"), row.get("Partition")))
    return chain.from_iterable({key: list(alike) for key, alike in grouped}.values())


def _tree(batch: Batch, rows: list[Row]) -> _Association | None:
    """An account's place is given by its parent's name, or by its indentation."""
    accounts: dict[str, _Association] = {}
    users: dict[tuple[str, str], _Association] = {}
    parents: dict[str, str] = {}
    above: dict[int, str] = {}
    for row in _latest(rows):
        with batch.rejecting(row.line, row.text):
            account, user = row.get("Account"), row.get("User")
            depth = len(row.cells["ACCOUNT"]) - len(row.cells["ACCOUNT"].lstrip())
            above[depth] = above.get(depth, "") if user else account
            normalized, usage, actual = (_amount(row, name) for name in ("NormShares", "RawUsage", "NormUsage"))
            shares = _amount(row, "RawShares", "Share", "Fairshare")
            node = _Association(row.line, account, user or None, shares, normalized, usage, actual)
            if not user:
                accounts[account] = node
                parents[account] = row.get("ParentName", "Par_Name") or above.get(depth - 1, "")
            elif (known := users.setdefault((account, user), node)) is not node:  # one for each partition
                for name in ("shares", "normalized", "usage", "actual"):
                    if getattr(node, name) is not None:
                        setattr(known, name, (getattr(known, name) or 0) + getattr(node, name))
    root, nodes = accounts.get("root"), sorted([*accounts.values(), *users.values()], key=lambda node: node.line)
    if nodes and not (root and (len(accounts) == 1 or "root" in parents.values())):
        batch.notes.append(
            "this listing does not show which account is under which, and was not read; "
            "use sshare -a -l -P, or give sacctmgr the option tree or the field ParentName"
        )
        return None
    for node in nodes:
        if node is not root and (parent := accounts.get(node.account if node.user else parents[node.account])):
            parent.children.append(node)
    placed, texts = {node.line for node in root.with_all_below()} if root else (), {row.line: row.text for row in rows}
    for node in nodes:
        if node.line not in placed:
            batch.reject(node.line, texts[node.line], "is under no account that was read")
    return root


def _nodes(root: _Association) -> Iterator[dict[str, Any]]:
    # Fair Tree prints each one's part among its siblings, and 0 for the root. The classic rule prints its part of all.
    classic = root.normalized == 1
    targets: dict[int, float | None] = defaultdict(lambda: None, {id(root): 1.0})
    pending = [("", root)]
    while pending:
        path, node = pending.pop()
        if (target := targets[id(node)]) is not None:
            whole = sum(rival.shares or 0 for rival in node.duplicates())
            for rival in node.duplicates():
                # The printed part also holds where sshare hides some of the siblings.
                part = rival.normalized if rival.normalized is not None else (rival.shares or 0) / (whole or 1)
                targets[id(rival)] = part if classic else part * target
        actual = node.actual if node.actual is not None else (node.usage or 0) / root.usage if root.usage else None
        yield {
            "line": node.line,
            "path": path or "/",
            "user": node.user,
            "project": node.account if path else None,
            "shares": node.shares if path else None,
            "target": target,
            "usage": node.usage,
            "actual": actual,
        }
        taken = {child.account for child in node.children if not child.user}
        for child in reversed(node.children):
            name = f"{child.user} (user)" if child.user in taken else child.user or child.account
            pending.append((f"{path}/{name}", child))


def _is_header(text: str) -> bool:
    return bool(delimiter_of(text)) and (_is_sshare(text) or _is_associations(text))


def _add_limits(batch: Batch, chunk: Chunk, rows: list[Row]) -> None:
    """One row says that this listing has all of them, so that a limit which it lacks is gone."""
    if not (rows and rows[0].has("GrpTRESMins")):
        return
    gpus = f"gres/{(chunk.context.gpu_resource or 'gpu').removeprefix('gres/')}"
    units = {"cpu": "core_hour", gpus: "gpu_hour", "node": "node_hour", "billing": "billing_hour"}
    found = [{"line": rows[0].line, "kind": "grants", "object": "", "name": "listed", "value": ""}]
    for row in rows:
        holder = "/".join(filter(None, (row.get("Account"), row.get("User"))))
        granted, used = (tres_of(row.get(name)) for name in ("GrpTRESMins", "GrpTRESRaw"))
        for name in (name for name in units if re.fullmatch(_MINUTES, granted.get(name, ""))):
            for kind, minutes in (("granted", granted[name]), ("used", used.get(name, ""))):
                if re.fullmatch(_MINUTES, minutes):
                    found.append(
                        {"line": row.line, "kind": kind, "object": holder, "name": units[name], "value": minutes}
                    )
    batch.add("configuration", [row | {"time": chunk.context.as_of} for row in found])


def read_shares(chunk: Chunk) -> Batch:
    batch = Batch()
    rows = list(table_rows(batch, chunk, _is_header))
    if not any(_is_header(f"{text}\n") for text in chunk.text.split("\n")):
        batch.notes.append("a share tree in columns has its names cut, and was not read; add -P")
    _add_limits(batch, chunk, rows)
    if root := _tree(batch, rows):
        batch.add("shares", [node | {"time": chunk.context.as_of} for node in _nodes(root)])
    else:
        batch.ignored = chunk.line_count - batch.frame("rejects").height
    return batch


SSHARE = Format("slurm-sshare", "the output of Slurm's sshare -P", _is_sshare, read_shares, None, undated=True)
ASSOCIATIONS = Format(
    "slurm-associations",
    "the output of Slurm's sacctmgr -P show association",
    _is_associations,
    read_shares,
    settled=None,
    cluster_in=cluster_column,
)
