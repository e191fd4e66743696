"""What `qquota -xml` prints: the resource quotas that are in use."""

import re

from serfboard.ingest.reader import Batch, Chunk, Format
from serfboard.ingest.readers.gridengine.documents import documents, opens_xml

_AMOUNT = re.compile(r"(\d{1,15}(?:\.\d+)?)([kKmMgGtT]?)")


def read_qquota(chunk: Chunk) -> Batch:
    batch, limits = Batch(), []
    for document in documents(batch, chunk, "qquota_result"):
        for rule in document.root.iterfind("qquota_rule"):
            # A rule for a list of people, or for all, is taken to apply to whoever it holds back.
            named = {key: [(one.text or "").strip() for one in rule.iterfind(f"{key}s")] for key in ("user", "project")}
            row = {key: names[0] for key, names in named.items() if len(names) == 1 and names[0][:1] not in "@*"}
            row |= {"code": "quota", "holder": f"quota {rule.get('name')}"}
            for limit in rule.iterfind("limit"):
                most, used = (_AMOUNT.fullmatch(limit.get(name, "")) for name in ("limit", "value"))
                if most:
                    amounts = {
                        "maximum": float(most[1]),
                        "used": float(used[1]) if used and used[2] == most[2] else None,
                    }
                    place = {"line": document.lines[limit].number, "time": chunk.context.as_of}
                    limits.append(row | amounts | place | {"unit": f"{most[2]} {limit.get('resource')}".strip()})
    batch.add("limits", limits)
    return batch


FORMAT = Format(
    "gridengine-qquota",
    "the output of Grid Engine's qquota -xml",
    lambda head: opens_xml(head, "qquota_result"),
    read_qquota,
    settled=None,
)
