"""Exchanges Parquet files between shuffled, pyarrow and DuckDB. Usage: parquet_exchange.py BINARY CASE, in an empty folder."""

import datetime as dt
import glob
import json
import os
import random
import subprocess
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq


def run(*args: str, fails: bool = False) -> str:
    """Returns what a job prints: its result, or its error if it is to fail."""
    done = subprocess.run([sys.argv[1], "run", *args], capture_output=True, text=True, check=False)
    assert (done.returncode != 0) == fails, (args, done.stderr)
    return done.stderr if fails else done.stdout


def written(*args: str) -> pa.Table:
    run(*args, "-o", "out", "--overwrite")
    return pq.read_table("out", page_checksum_verification=True)


def same(got: object, want: object) -> None:
    assert got == want, f"got {str(got)[:1500]}\nwant {str(want)[:1500]}"


def refused(words: list[str], *args: str) -> None:
    error = run(*args, fails=True)
    assert all(word in error for word in words) and "goroutine" not in error, error


def every_type() -> pa.Table:
    moment = dt.datetime.fromisoformat("1969-12-31T23:59:59.123")
    columns = {
        "bool": (pa.bool_(), True, False),
        "int8": (pa.int8(), 127, -128),
        "int64": (pa.int64(), 2**63 - 1, -(2**63)),
        "uint32": (pa.uint32(), 2**32 - 1, 1),
        "uint64": (pa.uint64(), 2**64 - 1, 1),
        "float": (pa.float32(), 0.1, -1e30),
        "double": (pa.float64(), float("inf"), 5e-324),
        "money": (pa.decimal128(9, 2), Decimal("1.50"), Decimal("-0.07")),
        "wide": (pa.decimal128(38, 3), Decimal("9" * 35 + ".999"), Decimal("-128.000")),
        "text": (pa.string(), "é\n" * 100, ""),
        "binary": (pa.binary(), b"\xff\\", b""),
        "fixed": (pa.binary(2), b"zz", b"ab"),
        "uuid": (pa.uuid(), uuid.UUID(int=2**127).bytes, uuid.UUID(int=1).bytes),
        "date": (pa.date32(), dt.date(9999, 12, 31), dt.date(1, 1, 1)),
        "time": (pa.time64("us"), dt.time(23, 59, 59, 1), dt.time(0)),
        "local": (pa.timestamp("ms"), moment.replace(year=2026), moment),
        "utc": (pa.timestamp("ns", "UTC"), moment.replace(year=2026), moment),
    }
    arrays = {name: pa.array([high, None, low], kind) for name, (kind, high, low) in columns.items()}
    return pa.table({
        "id": [3, 2, 1], **arrays,
        "zoned": pa.array([1, None, 0], pa.timestamp("us", "Europe/Paris")),
        "nothing": pa.nulls(3),
        "list": [[[1, None], [], None], None, []],
        "map": pa.array([[(1, ["a"]), (2, None)], None, []], pa.map_(pa.int32(), pa.list_(pa.string()))),
        "struct": [{"site": "b", "at": {"x": 1}}, None, {"site": "a", "at": None}],
    })


def types() -> None:
    table = every_type()
    pq.write_table(table, "in.parquet", row_group_size=2)
    table = pq.read_table("in.parquet")
    for codec in ["snappy", "zstd", "gzip", "lz4"]:
        same(written("copy", "in.parquet", "--compress", codec), table)
    same(duckdb.execute("SELECT count(*) FROM (FROM 'in.parquet' EXCEPT ALL FROM 'out/*.parquet')").fetchall(), [(0,)])
    same(written("distinct", "in.parquet", "in.parquet"), table)
    same(written("shuffle", "in.parquet").sort_by("id"), table.sort_by("id"))
    same(written("sort", "in.parquet", "--by", "struct.site,id"), table.take([2, 0, 1]))
    scalars = table.column_names[1:-5]
    for name in ["int8", "uint64", "date", "utc"]:
        same(written("sort", "in.parquet", "--by", name), table.take([2, 0, 1]))
        same(written("sort", "in.parquet", "--by", name + ":desc"), table.take([0, 2, 1]))
    by = ",".join(scalars)
    same(written("group", "in.parquet", "--by", by), table.select(scalars).take([2, 0, 1]))
    smallest = written("group", "in.parquet", "--agg", ",".join(f"{name}=min:{name}" for name in scalars))
    same(smallest, table.select(scalars).take([2]))
    same(json.loads(run("copy", "in.parquet", "--where", "id == 3", "--select", "uint64,binary,date,time,utc,list,map,struct.at.x")), {
        "uint64": 2**64 - 1, "binary": "\\xFF\\x5C", "date": "9999-12-31", "time": "23:59:59.000001", "utc": "2026-12-31T23:59:59.123000000Z",
        "list": [[1, None], [], None], "map": {"1": ["a"], "2": None}, "struct.at.x": 1,
    })
    same(run("sort", "in.parquet", "--by", "money", "--select", "money,local", "--output-format", "csv").splitlines()[:3],
         ["money,local", "-0.07,1969-12-31T23:59:59.123", "1.50,2026-12-31T23:59:59.123"])
    pq.write_table(table.select(["local"]), "int96.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    same(written("group", "int96.parquet", "--by", "local"), pq.read_table("int96.parquet").take([2, 0, 1]))


def from_duckdb() -> None:
    duckdb.execute("""COPY (SELECT i, i % 7 AS k, (i / 8)::DECIMAL(12, 3) AS d, DATE '2020-01-01' + (i // 100)::INT AS day, INTERVAL (i) SECOND AS span,
        'row ' || i AS s, range(i % 4) AS l, MAP {'a': i} AS m FROM range(30000) t(i)) TO 'in.parquet' (ROW_GROUP_SIZE 4096)""")

    def agrees(query: str, *args: str) -> None:
        run(*args, "-o", "out", "--overwrite", "--split-size", "100KiB")
        same(duckdb.execute("FROM 'out/*.parquet'").fetchall(), duckdb.execute(query.replace("INPUT", "'in.parquet'")).fetchall())

    agrees("FROM INPUT ORDER BY k, d DESC", "sort", "in.parquet", "--by", "k,d:desc")
    agrees("SELECT k, count(*), sum(d), max(day) FROM INPUT GROUP BY k ORDER BY k", "group", "in.parquet", "--by", "k", "--agg", "count,sum:i,max:day",
           "--set", "i=d")
    for where in ["i >= 4095 and i <= 4096", "i > 4095 and 8193 > i", "day == '2020-02-10'", "d < 512.001", "s >= 'row 9999'", "i < 3 or i > 29998"]:
        agrees(f"FROM INPUT WHERE {where}", "copy", "in.parquet", "--where", where)
    # A row group that --where rules out is not even fetched, so damage to it goes unnoticed.
    data = bytearray(Path("in.parquet").read_bytes())
    data[4:200] = bytes(196)
    Path("hole.parquet").write_bytes(data)
    same(run("copy", "hole.parquet", "--where", "i == 20000", "--select", "s"), '{"s":"row 20000"}\n')
    same(run("group", "hole.parquet", "--agg", "max:k"), '{"max_k":6}\n')
    refused(["hole.parquet", "damaged"], "copy", "hole.parquet")


def inferred() -> None:
    rows = "".join(f"{i},{i},{i},2026-01-01,2026-01-01 10:00:00,true,{i},\n" for i in range(20000))
    Path("in.csv").write_text("int,code,late,day,at,flag,big,none\n" + rows + f"-1,007,1.5,,,false,{2**64},\n")
    table = written("copy", "in.csv", "--output-format", "parquet", "--split-size", "200KiB")
    same([str(kind) for kind in table.schema.types], ["int64", "string", "double", "date32[day]", "timestamp[us]", "bool", "decimal128(38, 0)", "string"])
    same(list(table.to_pylist()[-1].values()), [-1, "007", 1.5, None, None, False, 2**64, None])
    same(table["int"].to_pylist(), [*range(20000), -1])
    run("sort", "in.csv", "--by", "int", "--types", "late=decimal(9,2),code=int32", "--output-file", "one.parquet", "--split-size", "200KiB")
    same(duckdb.execute("SELECT late, code, typeof(code), count(*) OVER () FROM 'one.parquet' LIMIT 1").fetchall(), [(Decimal("1.50"), 7, "INTEGER", 20001)])
    refused(["in.csv, line 20002", '"1.5"'], "copy", "in.csv", "--types", "late=int64", "--output-file", "bad.parquet")

    objects = [{"id": 2**62 + i, "meta": {"tags": ["a", None]}, "mixed": i} for i in range(20000)]
    last = {"id": 0, "meta": {"tags": [], "n": 0.5}, "mixed": "7", "new": True}
    Path("in.jsonl").write_text("".join(json.dumps(o) + "\n" for o in [*objects, last]))
    table = written("copy", "in.jsonl", "--output-format", "parquet", "--split-size", "200KiB")
    same(table.to_pylist()[0], {"id": 2**62, "meta": {"tags": ["a", None], "n": None}, "mixed": "0", "new": None})
    same(json.loads(run("copy", "out", "--where", "new")), last)
    same(written("copy", "in.jsonl", "--output-format", "parquet", "--where", "id < 0").num_rows, 0)


def several_outputs() -> None:
    rows = [{"id": i + 0.5 if i == 99 else i, "text": f"document {i % 60} " * 9} for i in range(100)]
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("in.csv").write_text("id,text\n" + "".join(f"{row['id']},{row['text']}\n" for row in rows))
    for name in ["in.jsonl", "in.csv"]:
        for near, added in [([], []), (["--near", "0.9"], ["kept_file", "kept_offset", "similarity"])]:
            kept = written("distinct", name, "--by", "text", *near, "--removed", "gone", "--output-format", "parquet")
            gone = pq.read_table("gone")
            same((kept.to_pylist(), str(kept["id"].type)), (rows[:60], "double"))
            same((gone.select([0, 1]).to_pylist(), gone.column_names[2:]), (rows[60:], added))
        same(set(gone["similarity"].to_pylist()), {1.0})
        run("shuffle", name, "--seed", "1", "--split", "a=1,b=1", "-o", "text", "--overwrite", "--output-format", "jsonl")
        written("shuffle", name, "--seed", "1", "--split", "a=1,b=1", "--output-format", "parquet")
        for folder in "ab":
            same(pq.read_table(f"out/{folder}").to_pylist(), [json.loads(line) for line in run("copy", f"text/{folder}").splitlines()])
    # The type of a folder's column also fits a folder that is named as an input.
    run("copy", "in.csv", "--where", "id > 99", "--partition-by", "id", "--output-format", "parquet", "-o", "late")
    run("copy", "in.csv", "--where", "id < 1", "--partition-by", "id", "--output-format", "parquet", "-o", "early")
    same(written("copy", "early", "late/id=99.5")["id"].to_pylist(), ["0", "99.5"])


def joins() -> None:
    pq.write_table(pa.table({"k": pa.array([1, 2], pa.int32()), "day": [dt.date(2026, 1, 1), None]}), "a.parquet")
    pq.write_table(pa.table({"n": [b"\xff", b"x"], "k": pa.array([2, 3], pa.int32())}), "b.parquet")
    pq.write_table(pa.table({"k": ["x"]}), "clash.parquet")
    Path("c.csv").write_text("k,price\n2,1.5\n4,2\n")
    same(written("copy", "a.parquet", "b.parquet").to_pydict(), {"k": [1, 2, 2, 3], "day": [dt.date(2026, 1, 1), None, None, None], "n": [None, None, b"\xff", b"x"]})
    refused(["a.parquet", "clash.parquet", '"k"'], "copy", "a.parquet", "clash.parquet")
    for left, right in [("a.parquet", "b.parquet"), ("a.parquet", "c.csv"), ("c.csv", "b.parquet")]:
        for how in ["inner", "full"]:
            got = written("join", left, "--with", right, "--on", "k", "--how", how, "--output-format", "parquet").sort_by("k")
            same([tuple(row.values()) for row in got.to_pylist()], duckdb.execute(f"FROM '{left}' {how} JOIN '{right}' USING (k) ORDER BY k").fetchall())
    same(run("join", "c.csv", "--with", "a.parquet", "--on", "k"), "k,price,day\n2,1.5,\n")
    same(run("stream", "-i", "a.parquet", "--format", "parquet", "--mapper", "grep 2026", "--reducers", "0").strip(), '{"k":1,"day":"2026-01-01"}')
    for job in [["sort", "a.parquet", "--by", "k"], ["copy", "c.csv", "--output-format", "parquet"]]:
        assert '{"k":2,' in subprocess.check_output([sys.argv[1], "explain", *job], text=True)
        assert "same in every run" in subprocess.check_output([sys.argv[1], "check", *job], text=True, stderr=subprocess.STDOUT)
    refused(["cannot write Parquet"], "wordcount", "c.csv", "--output-format", "parquet", "-o", "words")


def parts() -> None:
    rng = random.Random(1)
    table = pa.table({"i": range(30000), "s": [rng.randbytes(rng.randrange(40)) for _ in range(30000)]})
    pq.write_table(table, "in.parquet")
    same(written("copy", "in.parquet", "--part-size", "200KiB"), table)
    sizes = [os.path.getsize(name) for name in sorted(glob.glob("out/*.parquet"))]
    assert len(sizes) > 3 and max(sizes) <= 200 << 10 and min(sizes[:-1]) > 150 << 10, sizes
    same(written("copy", "in.parquet", "--part-rows", "14000"), table)
    same([pq.read_metadata(name).num_rows for name in sorted(glob.glob("out/*.parquet"))], [14000, 14000, 2000])
    chunk = pq.read_metadata(max(glob.glob("out/*.parquet"))).row_group(0).column(0)
    same((chunk.statistics.min, chunk.statistics.max, chunk.compression, chunk.has_dictionary_page), (28000, 29999, "SNAPPY", True))
    for memory in ["128MiB", "1GiB"]:
        run("sort", "in.parquet", "--by", "s", "--memory", memory, "--output-file", memory + ".parquet")
    assert Path("128MiB.parquet").read_bytes() == Path("1GiB.parquet").read_bytes()
    Path("cut.parquet").write_bytes(Path("in.parquet").read_bytes()[:-100])
    refused(["cut.parquet"], "copy", "in.parquet", "cut.parquet", "-o", "none")
    same(written("copy", "in.parquet", "cut.parquet", "--skip-bad-files", "1"), table)


{case.__name__: case for case in [types, from_duckdb, inferred, several_outputs, joins, parts]}[sys.argv[2]]()
