"""Transactions per second against stock, measured so that one percent shows."""

import math
import os
import random
import select
import shutil
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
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
    pgbench_command,
    processor_seconds,
    progress,
    server,
)
from tables import ratio, table

RESTARTS = int(os.environ.get("RESTARTS", "16"))
ROUND = 0.02  # seconds: short, so that a busy host slows all rivals alike
RACES = 3  # between two restarts, each with new clients and backends
LENGTH = 8  # of a race: so many times a workload's own transactions

# By luck of layout, glibc may shrink and grow the heap in every transaction, which can halve any server's rate.
STEADY_HEAP = ("env", "GLIBC_TUNABLES=glibc.malloc.top_pad=16777216")

CLIENTS_LOG = Path("clients.log")

SECOND_STOCK = {"a second stock server": STOCK}
EMPTY_HOOKS = {"empty hooks": {"shared_preload_libraries": "empty_hooks"}}

# By rival and workload: for each restart, the mean logarithm of the rate.
Rates = dict[str, list[list[float]]]


def take_turns(commands: dict[str, list[str]], shuffle: Callable[[list[str]], None]) -> dict[str, float]:
    """Runs all to their end, one at a time for a round each. Returns the seconds that each took."""
    seconds = dict.fromkeys(commands, 0.0)
    clients: dict[str, subprocess.Popen[bytes]] = {}
    ends: dict[str, int] = {}
    with ExitStack() as stack, CLIENTS_LOG.open("wb") as log:
        for name, command in commands.items():
            stopped = ["sh", "-c", 'kill -STOP $$; exec "$@"', "sh", *command]
            client = clients[name] = stack.enter_context(subprocess.Popen(stopped, stdout=log, stderr=log))
            stack.callback(client.kill)
            ends[name] = os.pidfd_open(client.pid)
            stack.callback(os.close, ends[name])
            os.waitid(os.P_PID, client.pid, os.WSTOPPED)
        while running := [name for name, client in clients.items() if client.poll() is None]:
            shuffle(running)
            for name in running:
                began = time.perf_counter()
                clients[name].send_signal(signal.SIGCONT)
                select.select([ends[name]], [], [], ROUND)
                clients[name].send_signal(signal.SIGSTOP)
                seconds[name] += time.perf_counter() - began
    if any(client.returncode != 0 for client in clients.values()):
        raise RuntimeError(CLIENTS_LOG.read_text(encoding="utf-8"))
    return seconds


def seconds_by_child(data: Path) -> dict[str, float]:
    seconds = {}
    for pid in children(data):
        with suppress(FileNotFoundError, ProcessLookupError):  # a client's backend that was leaving
            seconds[pid] = processor_seconds(pid)
    return seconds


def workers_seconds(data: Path, before: dict[str, float]) -> float:
    """Of those that were there before the clients came, and still are."""
    return sum(seconds - before[pid] for pid, seconds in seconds_by_child(data).items() if pid in before)


def pin_for(clients: int) -> Sequence[str]:
    """One client shares a core with the server."""
    return ON_ONE_CORE if clients == 1 else ()


def race(copies: dict[str, Path], workload: Workload, clients: int, shuffle: Callable[[list[str]], None]) -> dict[str, float]:
    """The logarithm of each rate. Workers run in all rounds, so their share of the cores is taken off their own server's."""
    pin = pin_for(clients)
    cores = 1 if pin else len(os.sched_getaffinity(0))
    each = LENGTH * workload.transactions // clients
    load = (f"--client={clients}", f"--jobs={min(clients, 2)}", f"--transactions={each}")
    commands = {name: [*pin, *pgbench_command(workload), f"--host={data}", *load] for name, data in copies.items()}
    before = {name: seconds_by_child(data) for name, data in copies.items()}
    seconds = take_turns(commands, shuffle)
    used = {name: workers_seconds(data, before[name]) for name, data in copies.items()}
    available = cores * sum(seconds.values())
    return {name: math.log(each * clients / seconds[name] * (1 - used[name] / available)) for name in copies}


def interleave(rivals: dict[str, Settings], workloads: Sequence[Workload], clients: int, restarts: int) -> Rates:
    """The luck of a memory layout lasts until a restart."""
    pin = pin_for(clients)
    rates: Rates = {name: [[] for _ in workloads] for name in rivals}
    shuffle = random.Random(1).shuffle
    places = [shutil.copytree(DATA, DATA.with_name(f"rival{i}")) for i in range(len(rivals))]
    for restart in range(restarts):
        progress(f"throughput with {clients} at once, restart {restart + 1} of {restarts}")
        order = list(rivals)
        shuffle(order)
        copies = dict(zip(order, places, strict=True))
        with ExitStack() as servers:
            for name, data in copies.items():
                servers.enter_context(server(rivals[name], [*pin, *STEADY_HEAP], data))
                pgbench(PREPARED, f"--host={data}", "--transactions=10000", wrapper=pin)  # reads the pages in
            for i, workload in enumerate(workloads):
                races = [race(copies, workload, clients, shuffle) for _ in range(RACES)]
                for name in rivals:
                    rates[name][i].append(statistics.mean(each[name] for each in races))
    for data in places:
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
