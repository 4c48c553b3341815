#!/usr/bin/env python3
"""Cuts each user's clicks into sessions, by secondary sort: the reducer keeps no click in memory.

It reads lines of "SECONDS USER PAGE", and writes each session's user, start, end and clicks.

shuffled run stream --file sessions.py -i clicks -o sessions --param gap=1800 \\
    --mapper 'sessions.py map' --reducer 'sessions.py reduce' \\
    --partition-fields 1 --sort 1,1 --sort 2,2n
"""

import os
import sys
from itertools import groupby


def emit_clicks() -> None:
    for line in sys.stdin:
        match line.split():
            case [seconds, user, _] if seconds.isdecimal():
                print(user, seconds, sep="\t")
            case _:
                print("reporter:counter:clicks,malformed,1", file=sys.stderr)


def cut_sessions() -> None:
    gap = int(os.environ.get("SHUFFLED_PARAM_GAP", "1800"))
    pairs = (line.split("\t") for line in sys.stdin)
    for user, group in groupby(pairs, key=lambda pair: pair[0]):
        times = (int(seconds) for _, seconds in group)
        start = end = next(times)
        clicks = 1
        for time in times:
            if time - end > gap:
                print(user, start, end, clicks, sep="\t")
                start, clicks = time, 0
            end, clicks = time, clicks + 1
        print(user, start, end, clicks, sep="\t")


if __name__ == "__main__":
    {"map": emit_clicks, "reduce": cut_sessions}[sys.argv[1]]()
