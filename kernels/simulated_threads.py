"""A scheduler for Numba's simulator, in which the threads of a block take turns.

Each runs alone up to its next barrier, and blocks go through their threads forwards and backwards by turns. So a
missing barrier gives the same wrong result every time. A kernel with no barrier needs no Python threads at all.
"""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Dim3(NamedTuple):
    x: int
    y: int
    z: int


class Turns:
    """Runs one block of `kernel`. It stands in for the simulator's `BlockManager`."""

    def __init__(self, kernel: Callable[..., None], grid: Any, threads: tuple[int, ...], debug: bool) -> None:
        self._kernel, self._places = kernel, list(np.ndindex(*threads))
        self._turns = [threading.Lock() for _ in self._places]
        for turn in self._turns:
            turn.acquire()
        self._barriers = [0] * len(self._places)
        self._others: list[threading.Thread] = []
        self._errors: list[Exception] = []

    def run(self, block: tuple[int, ...], *args: Any) -> None:
        self._block, self._args = block, args
        if block[0] % 2:
            self._places.reverse()
        self._work(0)
        if not self._others:
            for number in range(1, len(self._places)):
                self._work(number)
        for thread in self._others:
            thread.join()
        if self._errors:
            raise self._errors[0]
        if len(set(self._barriers)) > 1:
            raise RuntimeError(f"the threads of block {block[0]} passed different numbers of barriers")

    def _work(self, number: int) -> None:
        vars(threading.current_thread()).update(
            blockIdx=Dim3(*self._block), threadIdx=Dim3(*self._places[number]), syncthreads=lambda: self._wait(number)
        )
        try:
            self._kernel(*self._args)
        except Exception as error:
            self._errors.append(error)
        if self._others:
            self._hand_on(number, leaving=True)

    def _wait(self, number: int) -> None:
        self._barriers[number] += 1
        if number == 0 and not self._others:
            self._running = list(range(len(self._places)))
            self._others = [threading.Thread(target=self._join_in, args=(n,), daemon=True) for n in self._running[1:]]
            for thread in self._others:
                thread.start()
        if self._others:
            self._hand_on(number, leaving=False)
            self._turns[number].acquire()

    def _join_in(self, number: int) -> None:
        self._turns[number].acquire()
        self._work(number)

    def _hand_on(self, number: int, leaving: bool) -> None:
        self._running = self._running[1:] + ([] if leaving else [number])
        if self._running:
            self._turns[self._running[0]].release()
