"""What DuckDB's own parser makes of a statement, and what that reads."""

import json
from dataclasses import dataclass
from threading import Lock
from typing import Any

import duckdb
from cachetools import LRUCache, cached

_GENERATORS = ("unnest", "range", "generate_series")


@dataclass(frozen=True)
class References:
    tables: frozenset[tuple[str, bool]]
    """`stored.NAME` or a model's name, and whether it is asked for a period."""
    parameters: frozenset[str]


@cached(LRUCache(2000), key=lambda cursor, sql: sql, lock=Lock())
def references(cursor: duckdb.DuckDBPyConnection, sql: str) -> References:
    """Only a SELECT that reads tables, frames and its own steps passes. One that names a file does not."""
    tables, parameters = set(), set()

    def visit(node: dict[str, Any]) -> dict[str, Any]:
        if (kind := node.get("type")) == "VALUE_PARAMETER":
            parameters.add(node["identifier"])
        elif kind in ("BASE_TABLE", "TABLE_FUNCTION"):
            is_call = kind == "TABLE_FUNCTION"
            match [part.lower() for part in node.get("function", node)["qualified_name"]["path"]]:
                case ["stored", name]:
                    tables.add((f"stored.{name}", is_call))
                case ["derived", name]:
                    tables.add((name, is_call))
                case [name] if name in _GENERATORS or (name.isidentifier() and not is_call):
                    pass
                case path:
                    raise ValueError(f"a query may read only stored and derived tables, not {'.'.join(path)}")
        return node

    ((tree,),) = cursor.execute("SELECT json_serialize_sql($sql::VARCHAR, skip_null := true)", {"sql": sql}).fetchall()
    if (found := json.loads(tree, object_hook=visit))["error"]:
        raise ValueError(f"{found['error_message']} in {sql}")
    return References(frozenset(tables), frozenset(parameters))


@cached(LRUCache(250), key=lambda cursor, sql: sql, lock=Lock())
def parsed(cursor: duckdb.DuckDBPyConnection, sql: str) -> duckdb.Statement:
    """Most statements come again at each commit, and parsing is an eighth of the time of a small one."""
    (statement,) = cursor.extract_statements(sql)
    return statement
