#!/usr/bin/env bash
# Says which tests skip themselves here, and why. Go shows that only with -v.
skipped() { echo "skipped: $1, for want of $2"; }
[[ -n ${SHUFFLED_TEST_S3:-} ]] || skipped 'the tests on S3' 'SHUFFLED_TEST_S3 (see scripts/test-stores.sh)'
[[ -n ${SHUFFLED_TEST_HDFS:-} ]] || skipped 'the tests on HDFS' 'SHUFFLED_TEST_HDFS (see scripts/test-stores.sh)'
[[ -n ${TEST_MRJOB_PYTHON:-} ]] || skipped 'the tests of mrjob' 'TEST_MRJOB_PYTHON, a Python that has it'
command -v python3 >/dev/null || skipped 'the Python examples' python3
command -v chromium >/dev/null || skipped 'the tests in a browser' chromium
((EUID == 0)) || skipped 'the tests in network and mount namespaces' root
