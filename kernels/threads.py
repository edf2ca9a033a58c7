"""A fork-aware pool that runs `nogil` CPU kernels on ranges of their work.

Numba's own threading layers are either not thread-safe or not fork-safe, and this one is both.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from typing import Any

# Waking a thread takes tens of microseconds, so a share smaller than this is not worth handing over.
_SMALLEST_SHARE_NS = 60_000


def _thread_count() -> int:
    setting = os.environ.get("MFSR_THREADS")
    if not setting:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"MFSR_THREADS must be a whole number of at least 1, not {setting!r}")
    return int(setting)


THREADS = _thread_count()

_jobs: SimpleQueue[Any] | None = None
_this_thread = threading.local()


def available() -> int:
    """How many threads a kernel may use: one, within a job of `each`."""
    return getattr(_this_thread, "limit", THREADS)


def each(function: Callable[[Any], Any], jobs: Iterable[Any], at_once: int) -> Iterator[Any]:
    """`map`, with the cores shared out by job rather than within each kernel. No more than `at_once` jobs run."""
    workers = min(available(), at_once)
    pool = ThreadPoolExecutor(workers, "mfsr")
    try:
        yield from in_order(partial(pool.submit, limited, available() // workers, function), jobs, 2 * workers)
    finally:
        pool.shutdown(cancel_futures=True)


def in_order(submit: Callable[[Any], Any], jobs: Iterable[Any], ahead: int) -> Iterator[Any]:
    """The results of the futures that `submit` gives. Only so many are made `ahead`, which bounds their memory."""
    pending: deque[Any] = deque()
    for job in jobs:
        pending.append(submit(job))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def limited(count: int, function: Callable[..., Any], *args: Any) -> Any:
    """`function(*args)`, with its kernels on no more than `count` threads."""
    before, _this_thread.limit = available(), count
    try:
        return function(*args)
    finally:
        _this_thread.limit = before


def run(kernel: Callable[..., None], count: int, nanoseconds: float, *args: Any) -> None:
    """Call `kernel(start, stop, *args)` on ranges that together cover `range(count)`.

    `nanoseconds` is a rough figure for the whole job on one core; small jobs stay on the calling thread.
    """
    shares = min(available(), count, int(nanoseconds / _SMALLEST_SHARE_NS))
    if shares <= 1:
        kernel(0, count, *args)
        return
    jobs = _jobs or _start_workers()
    outcomes: SimpleQueue[BaseException | None] = SimpleQueue()
    for share in range(1, shares):
        jobs.put((kernel, (count * share // shares, count * (share + 1) // shares, *args), outcomes))
    try:
        kernel(0, count // shares, *args)
    finally:
        errors = [outcomes.get() for _ in range(1, shares)]
    for error in errors:
        if error is not None:
            raise error


def _start_workers() -> SimpleQueue[Any]:
    global _jobs
    jobs: SimpleQueue[Any] = SimpleQueue()
    _jobs = jobs
    for _ in range(THREADS - 1):
        threading.Thread(target=_serve, args=(jobs,), name="mfsr", daemon=True).start()
    return jobs


def _serve(jobs: SimpleQueue[Any]) -> None:
    while True:
        _do(*jobs.get())  # a call of its own, so that an idle worker holds on to no arrays


def _do(kernel: Callable[..., None], args: tuple[Any, ...], outcomes: SimpleQueue[BaseException | None]) -> None:
    try:
        kernel(*args)
    except BaseException as error:
        outcomes.put(error)
    else:
        outcomes.put(None)


def _forget_workers() -> None:
    global _jobs
    _jobs = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
