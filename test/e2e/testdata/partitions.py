"""Exchanges COL=VALUE folders with DuckDB and pyarrow, in both directions. The argument is the shuffled binary."""

import json
import subprocess
import sys

import duckdb
import pyarrow
import pyarrow.dataset

VALUES = ["plain", "a/b", "..", "../..", ".", "x=y", "100%", "%2F", "a b", " a+b ", "é 日本😀", "007", 'q"u,o', "_x", "", None]
ROWS = [{"id": i, "k": value, "n": i % 2} for i, value in enumerate(VALUES * 2)]
HIVE = pyarrow.dataset.partitioning(pyarrow.schema([("k", pyarrow.string()), ("n", pyarrow.int64())]), flavor="hive")


def shuffled(*args: str) -> str:
    return subprocess.run([sys.argv[1], "run", *args], check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def check(what: str, got: object, want: object) -> None:
    if got != want:
        sys.exit(f"{what}:\n got {got}\nwant {want}")


def check_we_read(folder: str, kind: str) -> None:
    printed = shuffled("sort", folder, "--by", "id", "--output-format", "jsonl")
    # CSV cannot tell an empty string from null.
    want = [{**row, "k": row["k"] or None} for row in ROWS] if kind == "csv" else ROWS
    check(f"we read {folder}", [json.loads(line) for line in printed.splitlines()], want)


with open("rows.jsonl", "w", encoding="utf-8") as file:
    file.writelines(json.dumps(row) + "\n" for row in ROWS)
table = pyarrow.Table.from_pylist(ROWS)
database = duckdb.connect(config={"autoinstall_known_extensions": False})
database.register("rows", table)

for kind, theirs in [("csv", "csv"), ("jsonl", "json"), ("parquet", "parquet")]:
    ours = f"ours-{kind}"
    shuffled("copy", "rows.jsonl", "--partition-by", "k,n", "--output-format", kind, "-o", ours)
    check_we_read(ours, kind)
    read = pyarrow.dataset.dataset(ours, format=theirs, partitioning=HIVE).to_table()
    check(f"pyarrow reads {ours}", read.sort_by("id").to_pylist(), ROWS)
    read = database.sql(f"FROM read_{theirs}('{ours}/*/*/*', hive_partitioning = true) ORDER BY id").arrow().read_all()
    check(f"DuckDB reads {ours}", read.to_pylist(), ROWS)

    database.sql(f"COPY rows TO 'duckdb-{kind}' (FORMAT {theirs}, PARTITION_BY (k, n), FILE_EXTENSION '{kind}')")
    check_we_read(f"duckdb-{kind}", kind)
    if kind != "jsonl":  # pyarrow does not write it.
        pyarrow.dataset.write_dataset(table, f"pyarrow-{kind}", format=theirs, partitioning=HIVE)
        check_we_read(f"pyarrow-{kind}", kind)
