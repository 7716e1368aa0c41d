"""Records as rows of a table: CSV, Parquet and SQLite."""

import csv
import errno
import io
import json
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from crawler_project.errors import CrawlError, UsageError, printable
from crawler_project.model.record import FIELDS, Record
from crawler_project.outputs.atomic import is_stream, open_output
from crawler_project.outputs.jsonfiles import encodable

ROW_GROUP_SIZE = 20_000

_INTEGERS = ("depth", "status", "size", "attempts")

Cell = str | int | None


@dataclass(frozen=True, slots=True)
class Columns:
    """A record's fields, then `data_NAME` for each selected field, then `change`."""

    data_fields: Sequence[str]
    changes: bool

    @property
    def names(self) -> list[str]:
        selected = [f"data_{encodable(name)}" for name in self.data_fields]
        return [*FIELDS, *selected, *(["change"] if self.changes else [])]

    def row(self, record: Record) -> list[Cell]:
        values = [getattr(record, name) for name in FIELDS]
        values += map((record.data or {}).get, self.data_fields)
        if self.changes:
            values.append(record.change)
        return list(map(_cell, values))


def _cell(value: Cell | list[str]) -> Cell:
    if isinstance(value, list):
        value = json.dumps(value, ensure_ascii=False)
    return encodable(value) if isinstance(value, str) else value


def write_csv(path: Path, records: Iterable[Record], columns: Columns) -> int:
    count = 0
    with io.TextIOWrapper(open_output(path), encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns.names)
        for record in records:
            writer.writerow(map(_as_text, columns.row(record)))
            count += 1
    return count


def _as_text(cell: Cell) -> Cell:
    """Keep a spreadsheet from running a page's words as a formula."""
    if isinstance(cell, str) and (
        cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
    ):
        return "'" + cell
    return cell


def write_parquet(path: Path, records: Iterable[Record], columns: Columns) -> int:
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.schema(
        (name, pa.int64() if name in _INTEGERS else pa.string()) for name in columns.names
    )
    rows = map(columns.row, records)
    count = 0
    with open_output(path) as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        while group := list(islice(rows, ROW_GROUP_SIZE)):
            writer.write_table(pa.table(list(zip(*group, strict=True)), schema=schema))
            count += len(group)
    return count


def write_sqlite(path: Path, records: Iterable[Record], columns: Columns) -> int:
    import sqlite3  # some builds of Python have none

    definitions = ", ".join(
        '"{}" {}'.format(name.replace('"', '""'), "INTEGER" if name in _INTEGERS else "TEXT")
        for name in columns.names
    )
    insert = f"INSERT INTO records VALUES ({', '.join('?' * len(columns.names))})"
    try:
        with closing(sqlite3.connect(path)) as database:
            # No journal is needed, since a file that fails is thrown away.
            database.execute("PRAGMA journal_mode = OFF")
            database.execute(f"CREATE TABLE records ({definitions})")
            count = database.executemany(insert, map(columns.row, records)).rowcount
            database.execute("CREATE INDEX records_by_url ON records (url)")
            database.commit()
    except sqlite3.OperationalError as error:
        is_full = error.sqlite_errorcode == sqlite3.SQLITE_FULL
        raise OSError(errno.ENOSPC, "") if is_full else OSError(str(error)) from error
    return count


def check_database(path: Path) -> None:
    """Check that a new SQLite file can take the place of `path`."""
    name = printable(str(path))
    if is_stream(path):
        raise UsageError(f"Cannot write SQLite to {name}, a pipe or device. Name a regular file.")
    # SQLite would apply the old database's log to the new one, and so corrupt it.
    for log in (Path(f"{path.resolve()}-wal"), Path(f"{path.resolve()}-journal")):
        if log.exists() and log.stat().st_size:
            raise CrawlError(
                f"Cannot replace {name} while {printable(log.name)} is beside it. "
                "Close the program that uses it, or choose another path."
            )
