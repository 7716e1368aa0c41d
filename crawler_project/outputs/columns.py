"""The columns of a table, for records and for items."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from crawler_project.model.record import FIELDS, Record

_TYPES = {
    "depth": int,
    "status": int,
    "size": int,
    "attempts": int,
    "rendered": bool,
    "noindex": bool,
}
_INT64 = range(-(2**63), 2**63)
_EXACT_AS_FLOAT = range(-(2**53), 2**53 + 1)


@dataclass(frozen=True, slots=True)
class Table:
    """`columns` has each column's type: bool, int, float or str. A row has JSON values."""

    name: str
    columns: dict[str, type]
    rows: Iterable[Sequence[Any]]
    index: str | None = None


def record_table(
    records: Iterable[Record], data_fields: Sequence[str], last: Sequence[str]
) -> Table:
    """A record's fields, then `data_NAME` for each selected field, then the optional ones."""
    names = [*FIELDS, *(f"data_{name}" for name in data_fields), *last]

    def row(record: Record) -> list[Any]:
        return [
            *(getattr(record, name) for name in FIELDS),
            *map((record.data or {}).get, data_fields),
            *map(record.exported, last),
        ]

    return Table(
        "records", {name: _TYPES.get(name, str) for name in names}, map(row, records), index="url"
    )


def item_columns(items: Iterable[dict[str, Any]]) -> dict[str, type]:
    """Return every key in the order first seen, with a type that holds all its values exactly."""
    kinds: dict[str, set[str]] = {}
    for item in items:
        for key, value in item.items():
            kinds.setdefault(key, set()).add(_kind_of(value))
    # SQLite has no table without a column.
    return {key: _type_for(seen - {"null"}) for key, seen in kinds.items()} or {"item": str}


def item_table(items: Iterable[dict[str, Any]], columns: dict[str, type]) -> Table:
    return Table("items", columns, (list(map(item.get, columns)) for item in items))


def _kind_of(value: Any) -> str:
    match value:
        case None:
            return "null"
        case bool():
            return "bool"
        case float():
            return "float"
        case int() if value in _INT64:
            return "int" if value in _EXACT_AS_FLOAT else "large int"
    return "text"


def _type_for(kinds: set[str]) -> type:
    if kinds == {"bool"}:
        return bool
    if kinds and kinds <= {"int", "large int"}:
        return int
    return float if kinds and kinds <= {"int", "float"} else str
