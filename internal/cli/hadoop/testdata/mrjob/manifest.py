from collections.abc import Iterator
from pathlib import Path

from mrjob.job import MRJob  # type: ignore[import-not-found,import-untyped,unused-ignore]


class Manifest(MRJob):  # type: ignore[misc,unused-ignore]
    def mapper_raw(self, path: str, uri: str) -> Iterator[tuple[str, int]]:
        yield Path(uri).name, Path(path).stat().st_size


if __name__ == "__main__":
    Manifest.run()
