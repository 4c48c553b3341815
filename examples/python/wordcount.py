#!/usr/bin/env python3
"""Counts words.

shuffled run stream --file wordcount.py -i books -o counts \\
    --mapper 'wordcount.py map' --combiner 'wordcount.py add' --reducer 'wordcount.py add'
"""

import sys
from itertools import groupby


def emit_words() -> None:
    for line in sys.stdin.buffer:
        for word in line.split():
            sys.stdout.buffer.write(word + b"\t1\n")


def add_counts() -> None:
    pairs = (line.split(b"\t") for line in sys.stdin.buffer)
    for word, group in groupby(pairs, key=lambda pair: pair[0]):
        sys.stdout.buffer.write(b"%s\t%d\n" % (word, sum(int(count) for _, count in group)))


if __name__ == "__main__":
    {"map": emit_words, "add": add_counts}[sys.argv[1]]()
