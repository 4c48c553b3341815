#!/usr/bin/env bash
# Starts three nodes, counts the words of a sample on them, prints the counts and stops the nodes.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
work=$(mktemp -d)
# A port of its own keeps the demo clear of a cluster that is already running here.
export LOCAL_CLUSTER_DIR=$work/cluster LOCAL_CLUSTER_PORT=${LOCAL_CLUSTER_PORT:-7480}
trap '"$root/scripts/local-cluster.sh" down; rm -rf "$work"' EXIT

variables=$("$root/scripts/local-cluster.sh" up 3)
eval "$variables"
"$root/bin/shuffled" nodes
"$root/bin/shuffled" submit wordcount -i "$root/examples/sample.txt" -o "$work/counts" -r 2
cat "$work"/counts/part-*
