"""Reading a 1 GB data set: its time for each byte beside a quarter-size file's, and its memory beside the parsed data."""

from collections.abc import Iterator

from harness import Row, go_benchmarks


def rows() -> Iterator[Row]:
    figures = go_benchmarks("dataset", "Read", 3)
    for key, name in (("csv", "CSV"), ("libsvm", "LIBSVM")):
        large, small = (figures[f"Read/{key}/{size}"] for size in ("large", "small"))
        title = f"{name} of {large['file-MB']:.0f} MB"
        paces = (1000 * run["s"] / run["file-MB"] for run in (large, small))
        yield Row(f"{title} against a quarter", "s/GB", next(paces), next(paces), at_most=1.25)
        yield Row(f"{title}, peak against parsed", "MB", large["peak-MB"], large["parsed-MB"], at_most=2)
