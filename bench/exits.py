"""Measures how long a backend takes to exit, both as pg_fast_exits reports it and as seen from outside the process."""

import os
import select
import signal
import statistics
import time

from harness import FASTPATHS, Session, progress, server, sql
from tables import table

PAGES_PER_MB = 128
REPETITIONS = 5


def time_exit_after_reading(monitor: Session, megabytes: int) -> tuple[float, ...]:
    """Terminates a backend that has read that much of the table "big".

    Returns the megabytes that it had mapped, its unmap_ms and total_ms, and the milliseconds until it was gone.
    """
    session = Session()
    session.query(f"SELECT count(*) FROM big WHERE ctid < '({megabytes * PAGES_PER_MB},0)'")
    pidfd = os.pidfd_open(session.pid)
    began = time.perf_counter()
    signal.pidfd_send_signal(pidfd, signal.SIGTERM)
    # A pidfd becomes readable when its process has exited.
    select.select([pidfd], [], [])
    observed_ms = (time.perf_counter() - began) * 1000
    os.close(pidfd)
    reported = monitor.query(
        f"SELECT mapped_bytes / 2^20, unmap_ms, total_ms FROM pg_fast_exits WHERE pid = {session.pid}"
    )
    return (*reported, observed_ms)


def measure_exits() -> str:
    """A backend's exit time, after it has read up to 2 GB of shared buffers."""
    settings = FASTPATHS | {"shared_buffers": "2300MB", "huge_pages": "off", "max_parallel_workers_per_gather": "0"}
    rows = []
    with server(settings):
        progress("filling 2 GB of shared buffers")
        # With this fillfactor, each row takes a whole page.
        sql(
            "CREATE UNLOGGED TABLE big WITH (fillfactor = 10) AS "
            f"SELECT repeat('x', 500) FROM generate_series(1, {2048 * PAGES_PER_MB})"
        )
        sql("CREATE EXTENSION IF NOT EXISTS pg_prewarm; SELECT pg_prewarm('big')")
        monitor = Session()
        for megabytes in (0, 128, 512, 2048):
            measurements = [time_exit_after_reading(monitor, megabytes) for _ in range(REPETITIONS)]
            mapped_mb, *times_ms = [statistics.median(column) for column in zip(*measurements)]
            rows.append([f"{megabytes:,}", f"{mapped_mb:,.0f}", *(f"{ms:.1f}" for ms in times_ms)])
        sql("DROP TABLE big")
    header = ["MB read", "MB mapped", "`unmap_ms`", "`total_ms`", "ms from the signal until it is gone"]
    return table("Exit", header, rows)
