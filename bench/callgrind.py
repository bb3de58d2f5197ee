"""Counts the instructions that a backend executes for one transaction."""

import re
import shutil
import statistics
from collections.abc import Sequence
from pathlib import Path

from harness import CONNECTING, Settings, Workload, children, pgbench, progress, server, wait_until

PROFILES = Path("callgrind").absolute()


def total_of(profile: Path) -> int:
    found = re.search(rb"^totals: (\d+)", profile.read_bytes(), re.MULTILINE)
    return int(found[1]) if found else 0


def backend_totals(workload: Workload, transactions: int) -> list[int]:
    """One for each connection that ran transactions."""
    profiles, processes = set(PROFILES.iterdir()), children()
    pgbench(workload, f"--transactions={transactions}")
    wait_until(lambda: children() <= processes)
    totals = sorted(map(total_of, set(PROFILES.iterdir()) - profiles))
    return totals[-transactions if workload is CONNECTING else -1 :]


def per_transaction(workload: Workload) -> float:
    if workload is CONNECTING:
        return statistics.median(backend_totals(workload, workload.transactions))
    # The difference of two runs leaves out connecting, cold caches and exit.
    warm = workload.transactions // 4
    backend_totals(workload, warm + workload.transactions)  # reads the pages in
    short, long = (backend_totals(workload, count)[0] for count in (warm, warm + workload.transactions))
    return (long - short) / workload.transactions


def instructions(label: str, settings: Settings, workloads: Sequence[Workload]) -> list[float]:
    shutil.rmtree(PROFILES, ignore_errors=True)
    PROFILES.mkdir()
    valgrind = ["valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={PROFILES}/%p"]
    counts = []
    with server(settings, [*valgrind, "--zero-before=InitPostmasterChild"]):
        for workload in workloads:
            counts.append(per_transaction(workload))
            progress(f"{label}, {workload.name}: {counts[-1]:,.0f} instructions")
    return counts
