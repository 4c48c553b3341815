"""python_jobs.py TOOL WORK INPUT OUTPUT: one job of Python functions by one tool, on all cores. OUTPUT is a folder of JSON Lines.

TOOL is shuffled, spark, dask, ray, or loop for a plain Python loop. Every tool is given the same functions.
"""

import json
import operator
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

Row = dict[str, Any]
CORES = len(os.sched_getaffinity(0))
GAP = 1800  # The seconds without a click that end a session.


def words(line: str) -> Iterator[Row]:
    for word in line.split():
        yield {"word": word}


def sessions(user: str, clicks: Iterable[Row]) -> Iterator[Row]:
    """Cuts one user's clicks, which are in order of time, into sessions."""
    start = end = count = 0
    for click in clicks:
        if count and click["time"] - end > GAP:
            yield {"user": user, "start": start, "end": end, "count": count}
            count = 0
        if not count:
            start = click["time"]
        end, count = click["time"], count + 1
    yield {"user": user, "start": start, "end": end, "count": count}


def sort_into_sessions(group: tuple[str, Iterable[Row]]) -> list[Row]:
    return list(sessions(group[0], sorted(group[1], key=operator.itemgetter("time"))))


def unchanged(row: Row) -> Row:
    return row


def count_as_json(pair: tuple[str, int]) -> str:
    return json.dumps({"word": pair[0], "count": pair[1]})


def run_shuffled(work: str, source: str, out: str) -> None:
    import shuffled

    rows = shuffled.read(source)
    if work == "wordcount":
        rows.flat_map(words).group_by("word").agg("count").write(out, format="jsonl")
    elif work == "sessions":
        rows.group_by("user", order_by="time").map_groups(sessions).write(out, format="jsonl")
    elif work == "map":
        rows.map(unchanged).write(out, format="jsonl")
    elif work == "one-key":
        groups = rows.map(lambda row: {**row, "key": 1}).group_by("key", order_by="id")
        groups.map_groups(lambda _, docs: [{"count": sum(1 for _ in docs)}]).write(out, format="jsonl", memory=os.environ["MEMORY"])
    else:
        raise KeyError(work)


def run_loop(work: str, source: str, out: str) -> None:
    os.mkdir(out)
    with open(source) as lines, open(f"{out}/part-0", "w") as part:
        part.writelines(json.dumps(unchanged(json.loads(line))) + "\n" for line in lines)


def run_spark(work: str, source: str, out: str) -> None:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    from pyspark import SparkConf, SparkContext

    settings = [("spark.driver.memory", "4g"), ("spark.driver.host", "127.0.0.1"), ("spark.ui.enabled", "false")]
    with SparkContext(f"local[{CORES}]", work, conf=SparkConf().setAll(settings)) as spark:
        lines = spark.textFile(source, CORES)
        if work == "wordcount":
            result = lines.flatMap(words).map(lambda row: (row["word"], 1)).reduceByKey(operator.add).map(count_as_json)
        else:
            result = lines.map(json.loads).groupBy(operator.itemgetter("user")).flatMap(sort_into_sessions).map(json.dumps)
        result.saveAsTextFile(out)


def run_dask(work: str, source: str, out: str) -> None:
    import dask.bag

    lines = dask.bag.read_text(source, blocksize=os.path.getsize(source) // (4 * CORES) + 1)
    if work == "wordcount":
        result = lines.map(words).flatten().pluck("word").frequencies().map(count_as_json)
    else:
        result = lines.map(json.loads).groupby(operator.itemgetter("user")).map(sort_into_sessions).flatten().map(json.dumps)
    with dask.config.set(num_workers=CORES, chunksize=1):  # By default, one process is given six partitions at once.
        result.to_textfiles(f"{out}/part-*")


def run_ray(work: str, source: str, out: str) -> None:
    with tempfile.TemporaryDirectory(dir="/tmp") as home:  # The paths of Ray's sockets must be short.
        # Even with usage statistics off, Ray asks the clouds' metadata services where it runs, unless this file tells it.
        with open(f"{home}/ray_bootstrap_config.yaml", "w") as config:
            config.write("provider: {type: local}\n")
        os.environ.update(HOME=home, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")  # The last means loopback.
        import pandas
        import ray

        def group_sessions(clicks: pandas.DataFrame) -> pandas.DataFrame:
            return pandas.DataFrame(sort_into_sessions((clicks["user"].iloc[0], clicks.to_dict("records"))))

        with ray.init(address="local", num_cpus=CORES, include_dashboard=False, _temp_dir=home):
            ray.data.DataContext.get_current().enable_progress_bars = False
            if work == "wordcount":
                rows = ray.data.read_text(source).flat_map(lambda row: words(row["text"]))
                result = rows.groupby("word", num_partitions=CORES).aggregate(ray.data.aggregate.Count(alias_name="count"))
            else:
                result = ray.data.read_json(source, lines=True).groupby("user", num_partitions=CORES)
                result = result.map_groups(group_sessions, batch_format="pandas")
            result.write_json(out)


if __name__ == "__main__":
    tools = {"shuffled": run_shuffled, "loop": run_loop, "spark": run_spark, "dask": run_dask, "ray": run_ray}
    tools[sys.argv[1]](*sys.argv[2:])
