#!/usr/bin/env python3
# /// script
# requires-python = ">=3.10"
# dependencies = ["xxhash==4.1.0"]
# ///
"""A mapper that puts a hash of each line before it. It needs a package with native code."""

import sys

import xxhash

for line in sys.stdin.buffer:
    sys.stdout.buffer.write(xxhash.xxh64_hexdigest(line.rstrip(b"\n")).encode() + b"\t" + line)
