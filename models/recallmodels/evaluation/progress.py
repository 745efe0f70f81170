"""Telling a caller how far an evaluation has come."""

from collections.abc import Callable

type Progress = Callable[[int, int], None]  # Called with the cases done, and the cases in all.
type Advance = Callable[[int], None]  # Called with the cases just finished.


def counter(progress: Progress | None, total: int) -> Advance:
    """Turn counts of finished cases into calls of `progress(done, total)`, about 200 in all."""
    done = reported = 0

    def advance(cases: int) -> None:
        nonlocal done, reported
        done += cases
        if progress and (done == total or done - reported >= total / 200):
            progress(reported := done, total)

    return advance
