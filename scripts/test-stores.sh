#!/usr/bin/env bash
# Starts and stops a real S3 server (SeaweedFS) and a real HDFS (Hadoop's MiniDFSCluster) on loopback, for tests.
#
#   eval "$(scripts/test-stores.sh up)" && go test ./internal/data/store ./internal/data/commit
#   scripts/test-stores.sh down
#
#   up [s3|hdfs]   installs what is missing, starts both or one, and prints the variables that the tests read
#   restart s3     kills the S3 server and starts it again with its data
#   down           stops what up started, and removes its data
#
# S3 needs micromamba and curl, and takes eight ports from SHUFFLED_TEST_PORT (7450) on. Its bucket is "test", and its
# key and secret are both "shuffled-test". HDFS needs Maven and a JDK 17.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/shuffled-ci
state=${SHUFFLED_TEST_STATE:-$cache/running}
port=${SHUFFLED_TEST_PORT:-7450}
seaweedfs_version=4.18
hadoop_version=3.4.1
bouncycastle_version=1.79

fail() {
  echo "test-stores: $*" >&2
  exit 1
}

# A server is recognised by the folder in its command line, since a later process may have the same ID.
running() {
  [[ -f $state/$1/pid ]] && [[ $(ps -ww -o args= -p "$(<"$state/$1/pid")") == *"$state/$1"* ]]
}

launch() {
  local name=$1
  shift
  mkdir -p "$state/$name"
  (cd "$state/$name" && exec "$@") >>"$state/$name/log" 2>&1 </dev/null &
  echo $! >"$state/$name/pid"
}

await() {
  local name=$1
  shift
  for _ in $(seq 900); do
    "$@" && return
    sleep 0.2
    running "$name" || break
  done
  tail -n 30 "$state/$name/log" >&2
  stop "$name"
  fail "$name did not start"
}

stop() {
  running "$1" || return 0
  kill -KILL "$(<"$state/$1/pid")"
  while running "$1"; do sleep 0.1; done
}

s3() {
  curl -fsS -o /dev/null --max-time 10 --noproxy '*' --aws-sigv4 aws:amz:us-east-1:s3 --user shuffled-test:shuffled-test \
    -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' -X "$1" "http://127.0.0.1:$port/$2" "${@:3}" 2>/dev/null
}

# The first object of some size makes the server set up its volumes.
s3_ready() {
  s3 PUT test || true
  s3 PUT test/ready --data-binary "@$0" && s3 DELETE test/ready
}

up_s3() {
  local weed=$cache/seaweedfs/bin/weed
  [[ -x $weed ]] || micromamba create -q -y -p "$cache/seaweedfs" -c conda-forge "seaweedfs=$seaweedfs_version" >&2
  if ! running s3; then
    mkdir -p "$state/s3/data"
    cat >"$state/s3/keys.json" <<JSON
{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
  "credentials": [{"accessKey": "shuffled-test", "secretKey": "shuffled-test"}]}]}
JSON
    launch s3 "$weed" server -dir "$state/s3/data" -ip 127.0.0.1 -ip.bind 127.0.0.1 -master.telemetry=false \
      -master.electionTimeout 1s -master.volumeSizeLimitMB 1024 -volume.max 64 -volume.minFreeSpace 0 \
      -s3 -s3.config "$state/s3/keys.json" -s3.ip.bind 127.0.0.1 -s3.port.iceberg 0 \
      -s3.port "$port" -s3.port.grpc $((port + 1)) -master.port $((port + 2)) -master.port.grpc $((port + 3)) \
      -volume.port $((port + 4)) -volume.port.grpc $((port + 5)) -filer.port $((port + 6)) -filer.port.grpc $((port + 7))
  fi
  await s3 s3_ready
  echo "export SHUFFLED_TEST_S3=http://127.0.0.1:$port"
}

install_hdfs() {
  local dependencies='' name
  for name in org.apache.hadoop:hadoop-client-{api,runtime,minicluster}:$hadoop_version \
    junit:junit:4.13.2 org.mockito:mockito-core:4.11.0 org.bouncycastle:bcprov-jdk18on:$bouncycastle_version; do
    IFS=: read -r group artifact version <<<"$name"
    dependencies+="<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId><version>$version</version></dependency>"
  done
  mkdir -p "$cache/hdfs"
  echo "<project><modelVersion>4.0.0</modelVersion><groupId>shuffled</groupId><artifactId>test-hdfs</artifactId>
    <version>1</version><dependencies>$dependencies</dependencies></project>" >"$cache/hdfs/pom.xml"
  rm -rf "$cache/hdfs/new" "$cache/hdfs/jars"
  mvn -q -B -f "$cache/hdfs/pom.xml" org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies \
    -DoutputDirectory="$cache/hdfs/new" >&2
  mv "$cache/hdfs/new" "$cache/hdfs/jars"
}

up_hdfs() {
  local jars=$cache/hdfs/jars
  [[ -f $jars/hadoop-client-minicluster-$hadoop_version.jar && -f $jars/bcprov-jdk18on-$bouncycastle_version.jar ]] || install_hdfs
  if ! running hdfs; then
    rm -rf "$state/hdfs"
    mkdir -p "$state/hdfs/tmp"
    launch hdfs java -Xmx768m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Djava.io.tmpdir="$state/hdfs/tmp" \
      --add-opens java.base/java.lang=ALL-UNNAMED -cp "$jars/*" "$here/TestHDFS.java" "$state/hdfs"
  fi
  await hdfs test -f "$state/hdfs/conf/core-site.xml"
  printf 'export SHUFFLED_TEST_HDFS=%q\n' "$state/hdfs/conf"
}

case "$*" in
  up) up_s3; up_hdfs ;;
  "up s3") up_s3 ;;
  "up hdfs") up_hdfs ;;
  "restart s3") stop s3; up_s3 ;;
  down)
    stop s3
    stop hdfs
    # SeaweedFS puts a socket for each port in /tmp.
    for i in {0..7}; do rm -f /tmp/seaweedfs-*-$((port + i)).sock; done
    rm -rf "$state/s3" "$state/hdfs"
    ;;
  *) fail "usage: $0 up [s3|hdfs] | restart s3 | down" ;;
esac
