"""Measures transactions per second against a stock server, precisely enough to show a difference of one percent.

One server runs for each configuration, all at the same time. Their pgbench clients take turns in short time slices, so
that noise from the host affects all configurations equally.
"""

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
    CONNECTING,
    DATA_DIRECTORY,
    ON_ONE_CORE,
    PREPARED,
    SIMPLE,
    STOCK,
    TWENTY_TABLES,
    Settings,
    Workload,
    child_pids,
    cpu_seconds,
    pgbench,
    pgbench_command,
    progress,
    server,
    standard_configurations,
)
from tables import mean_ratio, table

RESTARTS = int(os.environ.get("RESTARTS", "16"))
TIME_SLICE_SECONDS = 0.02
# Each run has new clients and backends, and executes a multiple of the workload's number of transactions.
RUNS_PER_RESTART = 3
TRANSACTIONS_MULTIPLIER = 8

# With an unlucky memory layout, glibc shrinks and grows the heap in every transaction, which can halve any server's
# rate. This wrapper prevents that.
WITHOUT_HEAP_TRIMMING = ("env", "GLIBC_TUNABLES=glibc.malloc.top_pad=16777216")

CLIENTS_LOG = Path("clients.log")

# This control configuration shows the noise of the measurement.
SECOND_STOCK = {"a second stock server": STOCK}

# rates[configuration name][comparison index][restart] is the mean logarithm of the transactions per second.
Rates = dict[str, list[list[float]]]
Shuffle = Callable[[list[str]], None]


def run_in_time_slices(commands: dict[str, list[str]], shuffle: Shuffle) -> dict[str, float]:
    """Runs the commands to completion, letting only one run at a time. Returns the seconds for which each one ran."""
    seconds = dict.fromkeys(commands, 0.0)
    clients: dict[str, subprocess.Popen[bytes]] = {}
    pidfds: dict[str, int] = {}

    def unfinished_names() -> list[str]:
        return [name for name, client in clients.items() if client.poll() is None]

    with ExitStack() as cleanup, CLIENTS_LOG.open("wb") as log:
        for name, command in commands.items():
            # The shell stops itself, so the command does not start before its first time slice.
            stopped_command = ["sh", "-c", 'kill -STOP $$; exec "$@"', "sh", *command]
            client = cleanup.enter_context(subprocess.Popen(stopped_command, stdout=log, stderr=log))
            cleanup.callback(client.kill)
            clients[name] = client
            pidfds[name] = os.pidfd_open(client.pid)
            cleanup.callback(os.close, pidfds[name])
            os.waitid(os.P_PID, client.pid, os.WSTOPPED)

        names = unfinished_names()
        while names:
            shuffle(names)
            for name in names:
                began = time.perf_counter()
                clients[name].send_signal(signal.SIGCONT)
                # The time slice ends early if the client exits, which makes its pidfd readable.
                select.select([pidfds[name]], [], [], TIME_SLICE_SECONDS)
                clients[name].send_signal(signal.SIGSTOP)
                seconds[name] += time.perf_counter() - began
            names = unfinished_names()

    if any(client.returncode != 0 for client in clients.values()):
        raise RuntimeError(CLIENTS_LOG.read_text(encoding="utf-8"))
    return seconds


def cpu_seconds_by_pid(data_directory: Path) -> dict[str, float]:
    """Returns the CPU time of each child of a postmaster."""
    seconds = {}
    for pid in child_pids(data_directory):
        # A client's backend may exit while the children are being read.
        with suppress(FileNotFoundError, ProcessLookupError):
            seconds[pid] = cpu_seconds(pid)
    return seconds


def background_cpu_seconds(data_directory: Path, before: dict[str, float]) -> float:
    """Returns the CPU time that was used since `before` by the processes that existed then and still exist."""
    after = cpu_seconds_by_pid(data_directory)
    return sum(after[pid] - before[pid] for pid in after if pid in before)


def core_affinity_for(clients: int) -> Sequence[str]:
    """Returns a wrapper command that puts a single client on the server's core. Several clients may use any core."""
    return ON_ONE_CORE if clients == 1 else ()


def measure_one_run(
    data_directories: dict[str, Path], workloads: dict[str, Workload], clients: int, shuffle: Shuffle
) -> dict[str, float]:
    """Runs each server's workload, and returns the logarithm of each server's transactions per second.

    A server's background processes also run during the other servers' time slices, and so slow all servers equally. To
    charge them to their own server, its rate is reduced by their share of the available CPU time.
    """
    affinity = core_affinity_for(clients)
    cores = 1 if affinity else len(os.sched_getaffinity(0))
    transactions_per_client = {name: TRANSACTIONS_MULTIPLIER * workloads[name].transactions for name in workloads}
    commands = {}
    for name, directory in data_directories.items():
        options = (f"--client={clients}", f"--jobs={clients}", f"--transactions={transactions_per_client[name]}")
        commands[name] = [*affinity, *pgbench_command(workloads[name]), f"--host={directory}", *options]

    cpu_before = {name: cpu_seconds_by_pid(directory) for name, directory in data_directories.items()}
    elapsed_seconds = run_in_time_slices(commands, shuffle)
    available_cpu_seconds = cores * sum(elapsed_seconds.values())

    log_rates = {}
    for name, directory in data_directories.items():
        background_share = background_cpu_seconds(directory, cpu_before[name]) / available_cpu_seconds
        rate = transactions_per_client[name] * clients / elapsed_seconds[name]
        log_rates[name] = math.log(rate * (1 - background_share))
    return log_rates


def measure_rates(
    configurations: dict[str, Settings], comparisons: Sequence[dict[str, Workload]], clients: int, restarts: int
) -> Rates:
    """Measures each comparison. A comparison names the workload that each configuration runs.

    The servers are restarted many times, because a lucky or unlucky memory layout lasts until a restart.
    """
    affinity = core_affinity_for(clients)
    rates: Rates = {name: [[] for _ in comparisons] for name in configurations}
    shuffle = random.Random(1).shuffle
    copies = []
    for i in range(len(configurations)):
        copies.append(shutil.copytree(DATA_DIRECTORY, DATA_DIRECTORY.with_name(f"copy{i}")))

    for restart in range(restarts):
        progress(f"throughput with {clients} at once, restart {restart + 1} of {restarts}")
        shuffled_names = list(configurations)
        shuffle(shuffled_names)
        data_directories = dict(zip(shuffled_names, copies, strict=True))
        with ExitStack() as servers:
            for name, directory in data_directories.items():
                servers.enter_context(server(configurations[name], [*affinity, *WITHOUT_HEAP_TRIMMING], directory))
                # This run reads the table into shared buffers.
                pgbench(PREPARED, f"--host={directory}", "--transactions=10000", wrapper=affinity)
            for i, workloads in enumerate(comparisons):
                runs = [measure_one_run(data_directories, workloads, clients, shuffle) for _ in range(RUNS_PER_RESTART)]
                for name in configurations:
                    rates[name][i].append(statistics.mean(log_rates[name] for log_rates in runs))

    for directory in copies:
        shutil.rmtree(directory)
    return rates


def measure_one_client() -> str:
    """Throughput of one client on the server's core, compared with other extensions."""
    workloads = (PREPARED, SIMPLE, TWENTY_TABLES, CONNECTING)
    configurations = SECOND_STOCK | standard_configurations()
    comparisons = [dict.fromkeys(configurations, workload) for workload in workloads]
    rates = measure_rates(configurations, comparisons, clients=1, restarts=RESTARTS)
    stock_rates = rates.pop("stock")
    rows = []
    for i, workload in enumerate(workloads):
        ratios = [mean_ratio(rates[name][i], stock_rates[i]) for name in rates]
        rows.append([workload.name, *ratios])
    return table("Throughput against stock, one client", ["workload", *rates], rows)
