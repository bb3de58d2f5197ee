"""What it takes to read, and to write to the shared tables."""

import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import CASES, FASTPATHS, Session, children, has_library, processor_seconds, progress, run, server, wait_until
from tables import table


def median_ms(tasks: dict[str, Callable[[], object]]) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in tasks}
    for _ in range(201):
        for name, task in tasks.items():
            began = time.perf_counter()
            task()
            times[name].append((time.perf_counter() - began) * 1000)
    return {name: statistics.median(each) for name, each in times.items()}


def list_processes() -> str:
    """pg_fastps against ps, and pg_fast_titles() against pg_stat_activity."""
    columns = []
    with server(FASTPATHS | {"max_connections": "1010"}):
        sessions = [Session()]
        tasks: dict[str, Callable[[], object]] = {}
        for command in ("ps -eo pid,etime,args", "pg_fastps", "ps aux", "pg_fastps aux"):
            tasks[command] = partial(subprocess.run, command.split(), stdout=subprocess.DEVNULL, check=True)
        for source in ("pg_stat_activity", "pg_fast_titles()"):
            tasks[source] = partial(sessions[0].query, f"SELECT count(s.*) FROM {source} s")
        for count in (100, 300, 1000):
            progress(f"listing {count} backends")
            sessions += [Session() for _ in range(count - len(sessions))]
            columns.append(median_ms(tasks))
    rows = [[f"`{name}`", *(f"{column[name]:.1f}" for column in columns)] for name in tasks]
    return table("Listing processes", ["ms", "100 backends", "300", "1,000"], rows)


def share_of_a_core(worker: str) -> str:
    """Over ten seconds, by the scheduler's count."""
    pids = [pid for pid in children() if worker in Path(f"/proc/{pid}/cmdline").read_text(encoding="utf-8")]
    if not pids:
        return "not running"
    before, began = processor_seconds(pids[0]), time.perf_counter()
    time.sleep(10)
    return f"{100 * (processor_seconds(pids[0]) - before) / (time.perf_counter() - began):.2f}%"


def cost_workers() -> str:
    """The processor time of the collector and the blocker finder, with 1,000 backends."""
    Path("queue.sql").write_text("BEGIN;\nLOCK pgbench_history;\nEND;\n", encoding="ascii")
    # pgbench keeps a sleep as microseconds in 32 bits.
    Path("idle.sql").write_text("SELECT 1;\n\\sleep 2000 s\n", encoding="ascii")
    loads = {
        "idle": ("--file=idle.sql",),
        "each with a new statement for each round": ("-S", "--rate=12000"),
        "all in one queue for a lock": ("--file=queue.sql",),
    }
    settings = FASTPATHS | {"max_connections": "1010", "deadlock_timeout": "1h"}
    if has_library("pg_wait_sampling"):  # at our rate
        settings["shared_preload_libraries"] += ",pg_wait_sampling"
        settings |= {"pg_wait_sampling.history_period": "100", "pg_wait_sampling.profile_period": "100"}
    workers = ("fastpaths collector", "blocker finder", "pg_wait_sampling")
    rows = []
    for name, options in loads.items():
        progress(f"1,000 backends, {name}")
        with server(settings):
            holder = Session()
            holder.query("BEGIN; LOCK pgbench_history")
            command = ["pgbench", "--no-vacuum", "--client=1000", "--time=3600", *options]
            load = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            try:
                wait_until(lambda: run("pg_fastps").count("[local]") > 1000, 60)
                if "queue" in name:
                    wait_until(lambda: "1000" in run("pg_fastps", "-o", "blocks"), 60)
                rows.append([name, *map(share_of_a_core, workers)])
            finally:
                load.kill()
                load.wait()
    return table("The workers' share of a core", ["1,000 backends", "collector", "blocker finder", "pg_wait_sampling"], rows)


def drop_databases() -> str:
    """A read of pg_fast_locks_by_relation, as databases that overflowed are dropped."""
    rows = []
    with server(FASTPATHS | {"pg_fastpaths.max_relations": "1000000", "max_locks_per_transaction": "16"}):
        run("createdb", "model")
        run("psql", "--dbname=model", f"--file={CASES / 'twenty_tables/setup.sql'}")
        for dropped in range(61):
            if dropped % 30 == 0:
                read = partial(Session().query, "SELECT count(*) FROM pg_fast_locks_by_relation")
                rows.append((dropped, median_ms({"read": read})["read"]))
            run("createdb", "--template=model", "--strategy=file_copy", "brief")
            run("psql", "--dbname=brief", f"--file={CASES / 'twenty_tables/txn.sql'}")
            run("dropdb", "--force", "brief")
        run("dropdb", "model")
    return table(
        "Dropped databases",
        ["dropped", "ms per read", "ratio"],
        [[str(dropped), f"{ms:.1f}", f"{ms / rows[0][1]:.2f}"] for dropped, ms in rows],
    )


def contend() -> str:
    """The table of relations, with a writer on every core."""
    rounds = [list(map(float, run("contention").split())) for _ in range(5)]
    apart, shared, unstriped = (statistics.median(each[i] for each in rounds) for i in range(3))
    cases = {"an entry each": apart, "all on one entry": shared, "the same, if there were no stripes": unstriped}
    return table(
        "Writers on every core",
        ["writers", "ns per add", "ratio"],
        [[name, f"{ns:.1f}", f"{ns / apart:.2f}"] for name, ns in cases.items()],
    )
