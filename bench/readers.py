"""Measures the costs outside a transaction: reading our data, and running the background workers."""

import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import FASTPATHS, Session, child_pids, cpu_seconds, has_library, progress, run, server, wait_until
from tables import table


def median_ms(tasks: dict[str, Callable[[], object]]) -> dict[str, float]:
    """Runs the tasks in turn, 201 times each, and returns the median milliseconds of each task."""
    durations: dict[str, list[float]] = {name: [] for name in tasks}
    for _ in range(201):
        for name, task in tasks.items():
            began = time.perf_counter()
            task()
            durations[name].append((time.perf_counter() - began) * 1000)
    return {name: statistics.median(durations[name]) for name in tasks}


def measure_listing() -> str:
    """The time to list processes: pg_fastps against ps, and pg_fast_titles() against pg_stat_activity."""
    columns = []
    with server(FASTPATHS | {"max_connections": "1010"}):
        sessions = [Session()]
        tasks: dict[str, Callable[[], object]] = {}
        for command in ("ps -eo pid,etime,args", "pg_fastps", "ps aux", "pg_fastps aux"):
            tasks[command] = partial(subprocess.run, command.split(), stdout=subprocess.DEVNULL, check=True)
        for source in ("pg_stat_activity", "pg_fast_titles()"):
            tasks[source] = partial(sessions[0].query, f"SELECT count(s.*) FROM {source} s")
        for backends in (100, 300, 1000):
            progress(f"listing {backends} backends")
            while len(sessions) < backends:
                sessions.append(Session())
            columns.append(median_ms(tasks))
    rows = []
    for name in tasks:
        rows.append([f"`{name}`", *(f"{column[name]:.1f}" for column in columns)])
    return table("Listing processes", ["ms", "100 backends", "300", "1,000"], rows)


def share_of_a_core(worker_name: str) -> str:
    """Formats the CPU usage, over ten seconds, of the worker whose process title contains that name."""
    pids = [pid for pid in child_pids() if worker_name in Path(f"/proc/{pid}/cmdline").read_text(encoding="utf-8")]
    if not pids:
        return "not running"
    cpu_seconds_before = cpu_seconds(pids[0])
    began = time.perf_counter()
    time.sleep(10)
    used_seconds = cpu_seconds(pids[0]) - cpu_seconds_before
    elapsed_seconds = time.perf_counter() - began
    return f"{100 * used_seconds / elapsed_seconds:.2f}%"


def measure_workers() -> str:
    """The CPU usage of the collector and the blocker finder, with 1,000 backends."""
    Path("queue.sql").write_text("BEGIN;\nLOCK pgbench_history;\nEND;\n", encoding="ascii")
    # The sleep cannot be much longer, because pgbench stores it as microseconds in 32 bits.
    Path("idle.sql").write_text("SELECT 1;\n\\sleep 2000 s\n", encoding="ascii")
    pgbench_options_by_load = {
        "idle": ("--file=idle.sql",),
        "each with a new statement in each collector cycle": ("-S", "--rate=12000"),
        "all in one queue for a lock": ("--file=queue.sql",),
    }
    settings = FASTPATHS | {"max_connections": "1010", "deadlock_timeout": "1h"}
    if has_library("pg_wait_sampling"):
        # pg_wait_sampling is set to sample ten times a second, as the collector does.
        settings["shared_preload_libraries"] += ",pg_wait_sampling"
        settings |= {"pg_wait_sampling.history_period": "100", "pg_wait_sampling.profile_period": "100"}
    worker_names = ("fastpaths collector", "blocker finder", "pg_wait_sampling")

    rows = []
    for load_name, options in pgbench_options_by_load.items():
        progress(f"1,000 backends, {load_name}")
        with server(settings):
            lock_holder = Session()
            lock_holder.query("BEGIN; LOCK pgbench_history")
            command = ["pgbench", "--no-vacuum", "--client=1000", "--time=3600", *options]
            load = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            try:
                wait_until(lambda: run("pg_fastps").count("[local]") > 1000, timeout=60)
                if "queue" in load_name:
                    wait_until(lambda: "1000" in run("pg_fastps", "-o", "blocks"), timeout=60)
                rows.append([load_name, *map(share_of_a_core, worker_names)])
            finally:
                load.kill()
                load.wait()
    header = ["1,000 backends", "collector", "blocker finder", "pg_wait_sampling"]
    return table("The workers' share of a core", header, rows)
