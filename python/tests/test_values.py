"""Values keep their types between steps, and in each format as far as it has them."""

import datetime as dt
import enum
import json
import random
import subprocess
import uuid
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow
import pyarrow.parquet
import pytest
from conftest import jsonl, lines

import shuffled
from shuffled import _binary

UTC = dt.timezone.utc
LOOKALIKES = ["\ufdd0bytes:00", "\ufdd0date:2026-01-31", "\ufdd0\ufdd0date:x"]
VALUES: list[Any] = [
    *(*LOOKALIKES, ["\ufdd0tuple:", 1], {"\ufdd0key:7": 1}),
    *(None, True, False, 0, -1, 255, 256, 65536, -(2**31) - 1, 2**63, -(2**63), 10**40, -(10**700)),
    *(1.0, -0.0, 0.1, 1e16, 1e23, 1e300, 1e-7, 5e-324, float("inf"), float("nan")),
    *("", 'é\n"\\\0😀', "\udc80", "\ud800", "\ufdd0", "1.5E+000000", "2026-01-31", "x" * 200_000, b"", b"\0\xff", b"ab" * 200),
    *(Decimal("1.50"), Decimal("-1E+3"), Decimal("1.234567890123456789012345678901234567890E-9"), Decimal(7), Decimal("NaN")),
    *(dt.date(1, 1, 1), dt.time(10, 0), dt.datetime(2026, 1, 31), dt.datetime(1969, 1, 31, 1, 2, 3, 4, UTC)),
    *(dt.timedelta.min, dt.timedelta(seconds=1.5), uuid.UUID(int=5), (), [], {}, set(), frozenset([1]), list(range(2001))),
    {1: "a", "1": "b", (1, dt.date(2026, 1, 1)): None, None: 0, b"k": 1, Decimal("1.0E+3"): 2},
]


def nested(choose: random.Random, depth: int) -> Any:
    if depth == 0 or choose.random() < 0.3:
        return choose.choice([value for value in VALUES if len(repr(value)) < 1000])
    items = [nested(choose, depth - 1) for _ in range(choose.randrange(6))]
    return choose.choice([items, tuple(items), dict(enumerate(items)), {f"k{i}": item for i, item in enumerate(items)}])


def made(rows: list[Any]) -> shuffled.Dataset:
    return shuffled.read(lines("one.txt", "1")).flat_map(lambda _: rows)


def test_values_survive_every_kind_of_step() -> None:
    choose = random.Random(1)
    values = VALUES + [nested(choose, 3) for _ in range(100)]
    rows = made([{"i": i, "v": value} for i, value in enumerate(values)]).shuffle(seed=1).distinct("i")
    rows = rows.group_by("i").map_groups(lambda _, group: group).group_by("i").agg(v="first:v")
    rows = rows.join(shuffled.read(lines("keys.csv", ["i", *range(len(values))])), on="i").sort("i")
    assert [repr(value) for value in rows.map(lambda row: row["v"]).collect()] == [repr(value) for value in values]


def test_subclasses_become_their_built_in_types() -> None:
    class Point(NamedTuple):
        x: int
        y: int

    class Colour(str, enum.Enum):
        RED = "red"

    paris = dt.datetime(2026, 1, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=1)))
    rows = made([Counter("aab"), Point(1, 2), Colour.RED, bytearray(), bytearray(b"a"), paris]).collect()
    assert repr(rows) == repr([{"a": 2, "b": 1}, (1, 2), "red", b"", b"a", dt.datetime(2026, 1, 1, tzinfo=UTC)])


def test_sorts_order_values_as_python_does() -> None:
    columns: list[list[Any]] = [
        [Decimal("10.0"), Decimal("9.99"), Decimal("-1E+2"), 3],
        [dt.timedelta(days=10), dt.timedelta(days=-2), dt.timedelta(days=9), dt.timedelta(days=-1)],
        [b"\xff", b"", b"a", b"\0"],
        [dt.datetime(2026, 1, 1, 0, 0, 0, 1), dt.datetime(2026, 1, 1), dt.datetime(999, 1, 1)],
    ]
    rows = made([{"column": i, "v": value} for i, column in enumerate(columns) for value in column])
    assert [row["v"] for row in rows.sort("column", "v").collect()] == [value for column in columns for value in sorted(column)]


SALES = [{"day": dt.date(2026, 1, 1), "rate": 1.0, "price": Decimal(price), "raw": b"\\\xff"} for price in ("1.50", "2.50")]
TOTALS = "sum:price", "sum:rate", "mean:price", "max:price", "min:raw", "count"


def test_aggregates_keep_their_types_from_functions_and_from_parquet() -> None:
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(SALES), "sales.parquet")
    for rows in made(SALES), shuffled.read("sales.parquet"):
        (total,) = rows.group_by("day", "rate").agg(*TOTALS).collect()
        assert repr(list(total.values())) == repr([dt.date(2026, 1, 1), 1.0, Decimal("4.00"), 2.0, 2.0, Decimal("2.50"), b"\\\xff", 2])


def test_a_date_from_a_function_joins_one_from_parquet() -> None:
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(SALES[:1]), "sales.parquet")
    assert made([{"day": dt.date(2026, 1, 1)}]).join(shuffled.read("sales.parquet"), on="day").collect() == SALES[:1]


def test_an_outer_join_fills_in_none_and_keeps_text() -> None:
    zips = shuffled.read(lines("zips.csv", ["id,zip", "2,10115"]), as_text=["zip"])
    rows = made([{"id": 1, "name": "a"}]).join(zips, on="id", how="full").sort("id").collect()
    assert rows == [{"id": 1, "name": "a", "zip": None}, {"id": 2, "name": None, "zip": "10115"}]


def test_strings_have_the_column_line() -> None:
    words = made(["b", "a", "b"]).distinct()
    assert words.join(shuffled.read(lines("known.txt", "b")), on="line").collect() == [{"line": "b"}]
    assert Path(words.write("out.csv").files[0]).read_text() == "line\nb\na\n"


def test_parquet_is_read_and_written_with_its_types() -> None:
    row = {**SALES[0], "at": dt.datetime(2026, 1, 2, 3), "utc": dt.datetime(2026, 1, 2, tzinfo=UTC), "clock": dt.time(1, 2)}
    row |= {
        "text": "2026-01-01",
        "n": 2**62,
        "yes": True,
        "huge": 1e22,
        "nested": {"days": [dt.date(2026, 1, 1), None], "sum": Decimal("0.1")},
    }
    table = pyarrow.Table.from_pylist([row, dict.fromkeys(row)])
    pyarrow.parquet.write_table(table, "in.parquet", coerce_timestamps="ms")
    assert repr(shuffled.read("in.parquet").collect()) == repr([row, dict.fromkeys(row)])
    shuffled.read("in.parquet").map(dict).write("out.parquet")
    written = pyarrow.parquet.read_table("out.parquet").to_pylist()
    assert written == table.to_pylist()
    assert [type(value) for value in written[0].values()] == [type(value) for value in row.values()]


def test_results_are_plain_in_formats_without_types() -> None:
    rows = made([{**SALES[0], "pair": (1, {2: dt.timedelta(minutes=1)})}])
    text = '{"day":"2026-01-01","rate":1.0,"price":1.50,"raw":"\\\\x5C\\\\xFF","pair":[1,{"2":60.0}]}\n'
    assert Path(rows.sort("day").write("out.jsonl").files[0]).read_text() == text
    assert (
        Path(rows.write("out.csv").files[0]).read_text() == 'day,rate,price,raw,pair\n2026-01-01,1.0,1.50,\\x5C\\xFF,"[1,{""2"":60.0}]"\n'
    )
    (part,) = rows.write("days", format="parquet", partition_by="day").files
    assert Path(part).parent.name == "day=2026-01-01"
    assert pyarrow.parquet.ParquetFile(part).read().to_pylist()[0]["price"] == Decimal("1.50")


def test_csv_gives_numbers_text_and_nulls() -> None:
    rows = shuffled.read(lines("in.csv", ["id;zip;n;note", '007;10115;1.5;"a\nb"', "8;20095;2;"]), as_text=["zip"])
    assert rows.map(dict).collect() == [
        {"id": "007", "zip": "10115", "n": 1.5, "note": "a\nb"},
        {"id": "8", "zip": "20095", "n": 2, "note": None},
    ]


def test_lines_keep_their_bytes() -> None:
    Path("in.txt").write_bytes(b'caf\xe9 \xed\xa0\x80\n\n"q" \\\x0b\xc2\x85\n')
    (part,) = shuffled.read("in.txt").map(str).shuffle(seed=1).sort().write("out").files
    assert sorted(Path(part).read_bytes().split(b"\n")) == sorted(Path("in.txt").read_bytes().split(b"\n"))
    Path("paragraphs").write_text("a\nb\n\nc")
    assert shuffled.read("paragraphs", delimiter="\n\n").map(str.splitlines).collect() == [["a", "b"], ["c"]]


def test_no_rows() -> None:
    rows = shuffled.read(jsonl("in.jsonl", [{"a": 1}])).filter(lambda _: False)
    assert rows.group_by("a").map_groups(lambda _, group: group).group_by("a").agg("count").collect() == []


def test_a_sum_has_the_type_of_values_that_the_sample_lacks() -> None:
    def sparse(_: str) -> Any:
        for i in range(60_000):
            yield {
                "k": Decimal("0.5") if i == 30_500 else 1,
                "v": Decimal("0.10") if i == 30_500 else None,
                "f": 1.0 if i == 30_500 else 0,
                "pad": "x" * 200,
            }

    rows = shuffled.read(lines("one.txt", "1")).flat_map(sparse).group_by("k").agg("sum:v", "sum:f").collect()
    assert repr([list(row.values()) for row in rows]) == repr([[Decimal("0.5"), Decimal("0.10"), 1.0], [1, None, 0]])


def test_as_text_finds_its_columns_as_other_options_do() -> None:
    zips = lines("zips.csv", ["id,zip", "1,10115"])
    rows = shuffled.read(zips, as_text="Zip")
    assert rows.collect() == [{"id": 1, "zip": "10115"}]
    assert rows.group_by("id").agg(zip2="first:zip").collect() == [{"id": 1, "zip2": "10115"}]
    assert list(shuffled.read(zips).join(rows, on="id").collect()[0].values()) == [1, 10115, "10115"]
    assert Path(rows.write("out.jsonl").files[0]).read_text() == '{"id":1,"zip":"10115"}\n'
    with pytest.raises(shuffled.JobError, match='no column "zpi"'):
        shuffled.read(zips, as_text=["zpi"]).collect()


@pytest.mark.parametrize("name", ["in.jsonl", "in.csv", "in.parquet"])
def test_values_that_look_like_typed_ones_stay_what_they_are(name: str) -> None:
    rows = [{"k": text, "n": 1.5} for text in LOOKALIKES]
    lines("in.jsonl", [f'{{"k":{json.dumps(text, ensure_ascii=i == 0)},"n":1.5E+000000}}' for i, text in enumerate(LOOKALIKES)])
    lines("in.csv", ["k,n", *(f"{text},1.5" for text in LOOKALIKES)])
    subprocess.run(
        [_binary.find(), "run", "copy", "-i", "in.jsonl", "--output-file=in.parquet", "--output-format=parquet", "--quiet"], check=True
    )
    assert repr(pyarrow.parquet.read_table("in.parquet").to_pylist()) == repr(rows)
    read, keys = shuffled.read(name), made([{"k": text} for text in LOOKALIKES])
    for same in read, read.group_by("k").agg(n="max:n"), keys.join(read, on="k"), read.join(keys, on="k", how="semi"):
        assert repr(same.collect()) == repr(rows)
    assert [row["k"] for row in read.join(read, on="k").collect()] == LOOKALIKES
    assert read.map(dict).group_by("k").agg("count").collect() == [{"k": text, "count": 1} for text in LOOKALIKES]
    assert repr(pyarrow.parquet.read_table(read.map(dict).write("out.parquet").files[0]).to_pylist()) == repr(rows)
    assert Path(read.map(lambda row: row["k"]).write("out.txt").files[0]).read_text().split() == LOOKALIKES


def test_nanoseconds_are_never_cut() -> None:
    pyarrow.parquet.write_table(pyarrow.table({"at": pyarrow.array([1000, 1001], pyarrow.timestamp("ns"))}), "in.parquet")
    rows, texts = shuffled.read("in.parquet"), shuffled.read("in.parquet", as_text="at")
    for cut in rows.map(dict), rows.group_by().agg("max:at"):
        with pytest.raises(shuffled.JobError, match=r"has nanoseconds.*as_text"):
            cut.collect()
    assert rows.map(dict).collect(skip_bad_records=1) == [{"at": dt.datetime(1970, 1, 1, microsecond=1)}]
    assert texts.map(dict).collect()[1] == texts.group_by().agg(at="max:at").collect()[0] == {"at": "1970-01-01T00:00:00.000001001"}


def test_numpys_times_become_pythons() -> None:
    numpy = pytest.importorskip("numpy")
    rows = made([numpy.array(["2026-01-31", "NaT"], "datetime64[ns]"), numpy.timedelta64(1000, "ns")]).collect()
    assert rows == [[dt.datetime(2026, 1, 31), None], dt.timedelta(microseconds=1)]
    with pytest.raises(shuffled.JobError, match="has nanoseconds"):
        made([numpy.datetime64(1, "ns")]).collect()
