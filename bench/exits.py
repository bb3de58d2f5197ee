"""What an exit costs, by our clock and by one outside the process."""

import os
import select
import signal
import statistics
import time

from harness import FASTPATHS, Session, progress, server, sql
from tables import table

PAGES_PER_MB = 128


def exit_after_reading(monitor: Session, megabytes: int) -> tuple[float, ...]:
    session = Session()
    session.query(f"SELECT count(*) FROM big WHERE ctid < '({megabytes * PAGES_PER_MB},0)'")
    process = os.pidfd_open(session.pid)
    began = time.perf_counter()
    signal.pidfd_send_signal(process, signal.SIGTERM)
    select.select([process], [], [])
    outside = (time.perf_counter() - began) * 1000
    os.close(process)
    ours = monitor.query(f"SELECT mapped_bytes / 2^20, unmap_ms, total_ms FROM pg_fast_exits WHERE pid = {session.pid}")
    return (*ours, outside)


def time_exits() -> str:
    """Exit time by the shared buffers touched, up to 2 GB."""
    rows = []
    with server(FASTPATHS | {"shared_buffers": "2300MB", "huge_pages": "off", "max_parallel_workers_per_gather": "0"}):
        progress("filling 2 GB of shared buffers")
        sql(
            f"CREATE UNLOGGED TABLE big WITH (fillfactor = 10) AS SELECT repeat('x', 500) FROM generate_series(1, {2048 * PAGES_PER_MB})"
        )
        sql("CREATE EXTENSION IF NOT EXISTS pg_prewarm; SELECT pg_prewarm('big')")
        monitor = Session()
        for megabytes in (0, 128, 512, 2048):
            mapped, *times = map(statistics.median, zip(*(exit_after_reading(monitor, megabytes) for _ in range(5))))
            rows.append([f"{megabytes:,}", f"{mapped:,.0f}", *(f"{ms:.1f}" for ms in times)])
        sql("DROP TABLE big")
    return table(
        "Exit", ["MB read", "MB mapped", "`unmap_ms`", "`total_ms`", "ms from the signal until it is gone"], rows
    )
