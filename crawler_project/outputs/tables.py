"""Writing a table as CSV, Parquet or SQLite."""

import csv
import errno
import io
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from crawler_project.errors import CrawlError, UsageError, printable
from crawler_project.outputs.atomic import is_stream, open_output
from crawler_project.outputs.columns import Table
from crawler_project.outputs.jsonfiles import encodable

ROW_GROUP_SIZE = 20_000
# A group is held in memory, so it ends early if its texts have this many characters.
ROW_GROUP_TEXT = 64_000_000

_SQL_TYPES = {bool: "BOOLEAN", int: "INTEGER", float: "REAL", str: "TEXT"}

Cell = str | int | float | None


def _text(value: Any) -> str:
    return encodable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _typed_rows(table: Table) -> Iterator[list[Cell]]:
    converters = [_text if kind is str else kind for kind in table.columns.values()]
    for row in table.rows:
        yield [
            None if value is None else convert(value)
            for convert, value in zip(converters, row, strict=True)
        ]


def _distinct(names: Iterable[str], fold: Callable[[str], object] = str) -> list[str]:
    """Return names that can be written, with a number after any that `fold` makes a repeat."""
    wanted = [encodable(name).replace("\0", "\ufffd") for name in names]
    reserved, distinct = set(map(fold, wanted)), []
    used: set[object] = set()
    for name in wanted:
        chosen, number = name, 1
        while fold(chosen) in (used if number == 1 else reserved):
            number += 1
            chosen = f"{name}_{number}"
        used.add(fold(chosen))
        reserved.add(fold(chosen))
        distinct.append(chosen)
    return distinct


def write_csv(path: Path, table: Table) -> int:
    count = 0
    with io.TextIOWrapper(open_output(path), encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_csv_cell, _distinct(table.columns)))
        for row in table.rows:
            writer.writerow(map(_csv_cell, row))
            count += 1
    return count


def _csv_cell(value: Any) -> str:
    """Keep a spreadsheet from running a page's words as a formula."""
    if isinstance(value, str) and (
        value.startswith(("\t", "\r")) or value.lstrip().startswith(("=", "+", "-", "@"))
    ):
        value = "'" + value
    return "" if value is None else _text(value)


def write_parquet(path: Path, table: Table) -> int:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
    schema = pa.schema(
        (name, types[kind])
        for name, kind in zip(_distinct(table.columns), table.columns.values(), strict=True)
    )
    count = 0
    with open_output(path) as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for group in _row_groups(_typed_rows(table)):
            writer.write_table(pa.table(list(zip(*group, strict=True)), schema=schema))
            count += len(group)
    return count


def _row_groups(rows: Iterable[list[Cell]]) -> Iterator[list[list[Cell]]]:
    group, size = [], 0
    for row in rows:
        group.append(row)
        size += sum(len(cell) for cell in row if isinstance(cell, str))
        if len(group) == ROW_GROUP_SIZE or size >= ROW_GROUP_TEXT:
            yield group
            group, size = [], 0
    if group:
        yield group


def write_sqlite(path: Path, table: Table) -> int:
    import sqlite3  # some builds of Python have none

    # SQLite ignores the case of ASCII letters in a name.
    names = _distinct(table.columns, lambda name: name.encode().lower())
    definitions = ", ".join(
        '"{}" {}'.format(name.replace('"', '""'), _SQL_TYPES[kind])
        for name, kind in zip(names, table.columns.values(), strict=True)
    )
    insert = f"INSERT INTO {table.name} VALUES ({', '.join('?' * len(names))})"
    try:
        with closing(sqlite3.connect(path)) as database:
            # No journal is needed, since a file that fails is thrown away.
            database.execute("PRAGMA journal_mode = OFF")
            database.execute(f"CREATE TABLE {table.name} ({definitions})")
            count = database.executemany(insert, _typed_rows(table)).rowcount
            if column := table.index:
                database.execute(
                    f"CREATE INDEX {table.name}_by_{column} ON {table.name} ({column})"
                )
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
