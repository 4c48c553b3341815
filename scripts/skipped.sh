#!/usr/bin/env bash
# Says which tests skip themselves here, and why. Go shows that only with -v.
skipped() { echo "skipped: $1, for want of $2"; }
needs() { command -v "$1" >/dev/null || skipped "$2" "$1"; }
[[ -n ${SHUFFLED_TEST_S3:-} ]] || skipped 'the tests on S3' 'SHUFFLED_TEST_S3 (see scripts/test-stores.sh)'
[[ -n ${SHUFFLED_TEST_HDFS:-} ]] || skipped 'the tests on HDFS' 'SHUFFLED_TEST_HDFS (see scripts/test-stores.sh)'
[[ -n ${TEST_MRJOB_PYTHON:-} ]] || skipped 'the tests of mrjob' 'TEST_MRJOB_PYTHON, a Python that has it'
needs python3 'the tests that run Python'
needs uv 'the tests of Python environments and wheels'
needs chromium 'the tests in a browser'
needs strace 'the tests of what is synced before a power cut'
needs setsid 'the test of a command that leaves its process group'
GOPROXY=off go mod tidy -diff &>/dev/null || skipped "the getting-started page's own go mod tidy" 'the modules that go mod tidy downloads'
if ((EUID == 0)); then
	needs ip 'the tests in network namespaces'
	needs unshare 'the tests of folders that only some nodes have'
	[[ -c /dev/fuse ]] || skipped 'the test of a disk that hangs' /dev/fuse
else
	skipped 'the tests in network and mount namespaces' root
fi
