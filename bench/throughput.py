"""Transactions per second against stock, measured so that one percent shows."""

import math
import os
import random
import shutil
import signal
import statistics
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import (
    DATA,
    ON_ONE_CORE,
    PREPARED,
    SIMPLE,
    STOCK,
    WORKLOADS,
    Settings,
    Workload,
    children,
    contenders,
    pgbench,
    progress,
    server,
)
from tables import ratio, table

RESTARTS = int(os.environ.get("RESTARTS", "16"))
ROUNDS = 6  # between two restarts

# By luck of layout, glibc may shrink and grow the heap in every transaction, which can halve any server's rate.
STEADY_HEAP = ("env", "GLIBC_TUNABLES=glibc.malloc.top_pad=16777216")

SECOND_STOCK = {"a second stock server": STOCK}
EMPTY_HOOKS = {"empty hooks": {"shared_preload_libraries": "empty_hooks"}}

# By rival and workload: for each restart, the mean logarithm of the rate.
Rates = dict[str, list[list[float]]]


def signal_children(data: Path, number: signal.Signals) -> None:
    for pid in children(data):
        try:
            os.kill(int(pid), number)
        except ProcessLookupError:
            pass  # the last round's backend


@contextmanager
def stopped_servers(rivals: dict[str, Settings], copies: dict[str, Path], pin: Sequence[str]) -> Iterator[None]:
    """Their workers run only in their own rounds, so that each rival pays for its own."""
    with ExitStack() as servers:
        for name, data in copies.items():
            servers.enter_context(server(rivals[name], [*pin, *STEADY_HEAP], data))
            pgbench(PREPARED, f"--host={data}", "--transactions=10000", wrapper=pin)  # reads the pages in
            signal_children(data, signal.SIGSTOP)
            servers.callback(signal_children, data, signal.SIGCONT)
        yield


def interleave(rivals: dict[str, Settings], workloads: Sequence[Workload], clients: int, restarts: int) -> Rates:
    """One client shares a core with the server. The luck of a memory layout lasts until a restart."""
    pin = ON_ONE_CORE if clients == 1 else ()
    rates: Rates = {name: [[] for _ in workloads] for name in rivals}
    copies = {name: DATA.with_name(f"rival{i}") for i, name in enumerate(rivals)}
    order, shuffle = list(rivals), random.Random(1).shuffle

    def run_round(name: str, workload: Workload) -> float:
        load = (f"--client={clients}", f"--jobs={min(clients, 2)}", f"--transactions={3 * workload.transactions // clients}")
        signal_children(copies[name], signal.SIGCONT)
        rate = pgbench(workload, f"--host={copies[name]}", *load, wrapper=pin)
        signal_children(copies[name], signal.SIGSTOP)
        return math.log(rate)

    for data in copies.values():
        shutil.copytree(DATA, data)
    for restart in range(restarts):
        progress(f"throughput with {clients} at once, restart {restart + 1} of {restarts}")
        with stopped_servers(rivals, copies, pin):
            for i, workload in enumerate(workloads):
                rounds = []
                for _ in range(ROUNDS):
                    shuffle(order)
                    rounds.append({name: run_round(name, workload) for name in order})
                for name in rivals:
                    rates[name][i].append(statistics.mean(each[name] for each in rounds))
    for data in copies.values():
        shutil.rmtree(data)
    return rates


def compare(title: str, controls: dict[str, Settings], workloads: Sequence[Workload], clients: int, restarts: int) -> str:
    rates = interleave(controls | contenders(), workloads, clients, restarts)
    stock = rates.pop("stock")
    rows = [[w.name, *(ratio(each[i], stock[i]) for each in rates.values())] for i, w in enumerate(workloads)]
    return table(title, ["workload", *rates], rows)


def measure_throughput() -> str:
    """Throughput of one client on the server's core, beside other extensions."""
    return compare("Throughput against stock, one client", SECOND_STOCK | EMPTY_HOOKS, (PREPARED, SIMPLE), 1, RESTARTS)


def measure_with_clients() -> str:
    """The same with four clients on any core."""
    return compare("Throughput against stock, four clients", SECOND_STOCK, WORKLOADS, 4, max(RESTARTS // 2, 2))
