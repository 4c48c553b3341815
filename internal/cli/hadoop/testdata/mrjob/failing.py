from collections.abc import Iterator

from mrjob.job import MRJob  # type: ignore[import-not-found,import-untyped,unused-ignore]


class Failing(MRJob):  # type: ignore[misc,unused-ignore]
    def mapper(self, _: None, line: str) -> Iterator[tuple[str, float]]:
        yield line, len(line) / 0


if __name__ == "__main__":
    Failing.run()
