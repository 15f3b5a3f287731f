"""Work spread over the processor's cores."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_MAX_BATCH = 16


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map(
    function: Callable[[Item], Outcome],
    items: Sequence[Item],
    jobs: int | None = None,
) -> Iterator[Outcome]:
    """`map` over processes. One job runs in this process.

    Only a few batches are under way at a time, so memory is flat and an interrupt is prompt.
    """
    jobs = min(jobs or cores(), len(items))
    if jobs <= 1:
        yield from map(function, items)
        return

    from concurrent.futures import Future, ProcessPoolExecutor

    size = max(1, min(_MAX_BATCH, len(items) // (16 * jobs)))
    pool = ProcessPoolExecutor(jobs, initializer=_ignore_interrupts)
    pending: deque[Future[list[Outcome]]] = deque()
    try:
        for begin in range(0, len(items), size):
            pending.append(pool.submit(_each, function, items[begin : begin + size]))
            if len(pending) > 4 * jobs:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C for all


def _each(function: Callable[[Item], Outcome], batch: Sequence[Item]) -> list[Outcome]:
    return [function(item) for item in batch]
