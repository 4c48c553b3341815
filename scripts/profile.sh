#!/usr/bin/env bash
# Rewrites cmd/shuffled/default.pgo, the CPU profile from which Go's compiler learns which calls to inline.
# It leaves out the inputs of the benchmark RecordsShapes, which show the speed on files that nothing was tuned to.
set -euo pipefail
cd "$(dirname "$0")/.."
data=${PEERS:-${XDG_CACHE_HOME:-$HOME/.cache}/mapreduce-peers}/data
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The profile names each function's file, and -trimpath keeps this checkout's path out of those names.
CGO_ENABLED=0 go build -buildvcs=false -pgo=off -trimpath -o "$work/shuffled" ./cmd/shuffled

profile() { (cd "$data" && SHUFFLED_WORKER_PROFILES=$work "$work/shuffled" run "$@" -o "$work/out" --overwrite); }

for rows in lineitem.csv lineitem.parquet; do
  profile sort $rows --by l_shipdate,l_extendedprice:desc
  profile group $rows --by l_partkey --agg count,sum:l_quantity,mean:l_extendedprice --output-format csv
done
profile join lineitem.csv --with orders.csv --on l_orderkey=o_orderkey
profile copy lineitem.csv --partition-by l_shipdate
profile distinct docs.jsonl --by text
profile distinct docs-small.jsonl --by text --near 0.8
profile shuffle docs.jsonl --seed 1
profile group docs.jsonl.gz --by meta.site --agg count
profile wordcount prose.txt
profile wordcount code.txt
profile sort lines.txt

go tool pprof -proto -output cmd/shuffled/default.pgo "$work"/worker-*.pprof
