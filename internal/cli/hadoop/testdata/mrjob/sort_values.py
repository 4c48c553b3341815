from collections.abc import Iterator
from typing import ClassVar

from mrjob.job import MRJob  # type: ignore[import-not-found,import-untyped,unused-ignore]


class SortValues(MRJob):  # type: ignore[misc,unused-ignore]
    SORT_VALUES = True
    JOBCONF: ClassVar[dict[str, int]] = {"mapreduce.job.reduces": 2}

    def mapper(self, _: None, line: str) -> Iterator[tuple[str, str]]:
        for word in line.split():
            yield word[0], word

    def reducer(self, letter: str, words: Iterator[str]) -> Iterator[tuple[str, list[str]]]:
        yield letter, list(words)


if __name__ == "__main__":
    SortValues.run()
