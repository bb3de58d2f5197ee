"""Measures a workload that overflows the fast-path lock slots, with enough clients to keep every core busy.

This is the benchmark to run on a large machine, where the overflows make backends wait on LWLock:LockManager.
"""

import os
from pathlib import Path

from harness import CASES, FASTPATHS, STOCK, TWENTY_TABLES, Settings, Workload, major_version, pgbench, server, sql
from tables import mean_ratio, table
from throughput import RESTARTS, measure_rates

CLIENTS_PER_CORE = (1, 4)
ADVISED = "after following the advice"

# Each table has one index, so this many tables fit into 16 slots.
TABLES_PER_STATEMENT = 7

LOCK_MANAGER_SHARE = """
SELECT coalesce(sum(backend_ms) FILTER (WHERE wait_event = 'LockManager'), 0) / sum(backend_ms)
FROM pg_fast_samples(pg_postmaster_start_time()) WHERE backend_type = 'client backend'
"""


def advised_max_locks() -> str:
    """Returns the lowest max_locks_per_transaction with which, according to the sizing view, nothing overflows."""
    with server(FASTPATHS):
        pgbench(TWENTY_TABLES, "--transactions=100")
        query = "SELECT min(max_locks_per_transaction) FROM pg_fast_lock_sizing WHERE overflowed_transactions = 0"
        return str(sql(query)[0])


def workload_with_fewer_tables_at_once() -> Workload:
    """Returns a workload that reads the same twenty tables in several statements, each in its own transaction."""
    whole_query = (CASES / "twenty_tables/txn.sql").read_text(encoding="utf-8")
    selects = whole_query.strip().removesuffix(";").split(" UNION\n")
    script = ""
    for first in range(0, len(selects), TABLES_PER_STATEMENT):
        script += " UNION ".join(selects[first : first + TABLES_PER_STATEMENT]) + ";\n"
    Path("fewer_tables.sql").write_text(script, encoding="utf-8")
    return Workload("fewer tables at once", ("--file=fewer_tables.sql", "-M", "prepared"), TWENTY_TABLES.transactions)


def describe_overflows(settings: Settings, workload: Workload, clients: int) -> str:
    """Formats the overflows for each run of the workload's script, and the share of time spent on LockManager."""
    with server(settings):
        output = pgbench(workload, f"--client={clients}", f"--jobs={clients}", "--time=5")
        runs = int(output.split("actually processed: ")[1].split()[0])
        overflows = sql("SELECT overflows FROM pg_fast_locks")[0]
        return f"{overflows / runs:.1f}, {float(sql(LOCK_MANAGER_SHARE)[0]):.0%}"


def measure_scaling() -> str:
    """Our cost, and the gain from our advice, when every transaction overflows and all cores are busy."""
    # From PostgreSQL 18 on, a setting adds slots. Before that, only the application can avoid the overflows.
    if major_version() >= 18:
        advised_settings = {"max_locks_per_transaction": advised_max_locks()}
        advised_workload = TWENTY_TABLES
        advice = f"max_locks_per_transaction = {advised_settings['max_locks_per_transaction']}"
    else:
        advised_settings = {}
        advised_workload = workload_with_fewer_tables_at_once()
        advice = f"at most {TABLES_PER_STATEMENT} tables in a transaction"

    rows = []
    for clients_per_core in CLIENTS_PER_CORE:
        clients = clients_per_core * len(os.sched_getaffinity(0))
        room_for_clients = {"max_connections": str(max(clients + 10, 100))}
        configurations = {
            "stock": STOCK | room_for_clients,
            "pg_fastpaths": FASTPATHS | room_for_clients,
            ADVISED: FASTPATHS | room_for_clients | advised_settings,
        }
        workloads = {"stock": TWENTY_TABLES, "pg_fastpaths": TWENTY_TABLES, ADVISED: advised_workload}
        rates = measure_rates(configurations, [workloads], clients, RESTARTS)
        cost = mean_ratio(rates["pg_fastpaths"][0], rates["stock"][0])
        gain = mean_ratio(rates[ADVISED][0], rates["pg_fastpaths"][0])
        before = describe_overflows(configurations["pg_fastpaths"], TWENTY_TABLES, clients)
        after = describe_overflows(configurations[ADVISED], advised_workload, clients)
        rows.append([clients, cost, gain, before, after])

    header = [
        "clients",
        "pg_fastpaths against stock",
        "after the advice against before",
        "overflows and time on LockManager, before",
        "the same, after",
    ]
    return table(f"twenty_tables on all cores, with the advice: {advice}", header, rows)
