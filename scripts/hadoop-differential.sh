#!/usr/bin/env bash
# Runs seeded random Streaming jobs on real Hadoop and on shuffled, and compares what they leave.
# Needs Java 17 and Maven, which fetches Hadoop.
#
#   scripts/hadoop-differential.sh [JOBS [FIRST_SEED]]
set -euo pipefail
cd "$(dirname "$0")/.."

jars=$(mktemp -d)
trap 'rm -rf "$jars"' EXIT
mvn -q -B -f internal/cli/hadoop/testdata/peer/pom.xml dependency:copy-dependencies -DoutputDirectory="$jars"
go test ./internal/cli/hadoop -count=1 -timeout 60m -v -run TestAgreesWithHadoop \
  -hadoop-jars "$jars" -jobs "${1:-300}" -seed "${2:-1}"
