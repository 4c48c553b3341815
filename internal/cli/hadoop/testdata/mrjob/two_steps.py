from collections.abc import Iterator

from mrjob.job import MRJob  # type: ignore[import-not-found,import-untyped,unused-ignore]
from mrjob.step import MRStep  # type: ignore[import-not-found,import-untyped,unused-ignore]


class WordsByCount(MRJob):  # type: ignore[misc,unused-ignore]
    def steps(self) -> list[MRStep]:
        return [
            MRStep(mapper=self.split, combiner=self.add, reducer=self.invert, jobconf={"mapreduce.job.reduces": 3}),
            MRStep(reducer=self.gather),
        ]

    def split(self, _: None, line: str) -> Iterator[tuple[str, int]]:
        self.increment_counter("text", "lines")
        for word in line.split():
            yield word, 1

    def add(self, word: str, counts: Iterator[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)

    def invert(self, word: str, counts: Iterator[int]) -> Iterator[tuple[int, str]]:
        yield sum(counts), word

    def gather(self, count: int, words: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
        yield count, sorted(words)


if __name__ == "__main__":
    WordsByCount.run()
