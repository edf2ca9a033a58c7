"""The Dask client behind --cluster and --workers."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from ..extras import needing

_PATIENCE = 30  # seconds to wait for a scheduler, and then for its first worker


@contextmanager
def connected(address: str | None, workers: int | None) -> Iterator[Any]:
    """A client of the scheduler at `address`, or of so many `workers` on this machine; with neither, None."""
    if address is None and workers is None:
        yield None
        return
    if address is not None and workers is not None:
        raise ValueError("give --cluster or --workers, not both")
    with needing("cluster", "--workers" if address is None else "--cluster"):
        import distributed

    from ..kernels.threads import THREADS

    with ExitStack() as stack:
        scheduler: Any = address
        if workers is not None:
            scheduler = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=max(1, THREADS // workers),
                host="127.0.0.1",
                dashboard_address=None,
                # Even with no dashboard, Dask serves HTTP, and by default on every interface.
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                worker_dashboard_address="127.0.0.1:0",
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(scheduler)
        client = stack.enter_context(distributed.Client(scheduler, timeout=_PATIENCE, set_as_default=False))
        client.wait_for_workers(1, timeout=_PATIENCE)
        try:
            yield client
        except distributed.KilledWorker as error:
            raise OSError(f"the same tile ended several workers; try a smaller --memory. {error}") from error
