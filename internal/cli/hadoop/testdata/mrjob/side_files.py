import os
from collections.abc import Iterator
from pathlib import Path

from mrjob.job import MRJob  # type: ignore[import-not-found,import-untyped,unused-ignore]


class SideFiles(MRJob):  # type: ignore[misc,unused-ignore]
    def mapper(self, _: None, line: str) -> Iterator[tuple[str, int]]:
        from shout import shout

        stop_words = Path("stop.txt").read_text().split()
        for word in line.split():
            if word not in stop_words:
                yield os.environ["MARK"] + shout(word), 1

    def reducer(self, word: str, counts: Iterator[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)


if __name__ == "__main__":
    SideFiles.run()
