"""Runs a server under callgrind, to count a backend's instructions for one transaction."""

import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from harness import CONNECTING, ON_ONE_CORE, Settings, Workload, child_pids, pgbench, progress, server, wait_until

# Callgrind writes one file here for each process, when that process exits.
OUTPUT_DIRECTORY = Path("callgrind").absolute()

# A profile maps function names to instruction counts.
Profile = dict[str, float]

OUR_NAMESPACE = "fastpaths::"


def total(profile: Profile) -> float:
    return sum(profile.values())


def plain_function_name(signature: str) -> str:
    """Removes the return type, template arguments, parameters and callgrind's recursion depth from a signature."""
    simplified = re.sub(r"\(anonymous namespace\)::|<.*>|'\d+", "", signature)
    words = simplified.split("(")[0].split()
    return words[-1] if words else ""


def read_instructions_by_function(path: Path) -> Profile:
    """Returns the instructions of each function in a callgrind file, not counting the functions that it calls."""
    profile: Profile = defaultdict(float)
    function = ""
    # The line after "calls=" has the cost of the called function.
    is_callee_cost = False
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("fn="):
            function = plain_function_name(line.removeprefix("fn="))
        elif line[:1].isdigit() and not is_callee_cost:
            profile[function] += sum(map(int, line.split()[1:]))
        is_callee_cost = line.startswith("calls=")
    return profile


def read_total_instructions(path: Path) -> int:
    match = re.search(rb"^totals: (\d+)", path.read_bytes(), re.MULTILINE)
    return int(match[1]) if match else 0


def profile_backend(workload: Workload, transactions: int) -> Profile:
    """Runs the transactions, and returns the profile of the backend that ran them.

    If each transaction has its own connection, it returns the profile of the median backend.
    """
    files_before = set(OUTPUT_DIRECTORY.iterdir())
    pids_before = child_pids()
    pgbench(workload, f"--transactions={transactions}", wrapper=ON_ONE_CORE)
    wait_until(lambda: child_pids() <= pids_before)

    # pgbench also makes a short connection to set itself up, which sorts first.
    new_files = set(OUTPUT_DIRECTORY.iterdir()) - files_before
    files_by_cost = sorted(new_files, key=read_total_instructions)
    if workload is CONNECTING:
        return read_instructions_by_function(files_by_cost[-transactions // 2])
    return read_instructions_by_function(files_by_cost[-1])


def profile_one_transaction(workload: Workload) -> Profile:
    """Returns the average profile of one transaction."""
    if workload is CONNECTING:
        return profile_backend(workload, workload.transactions)

    short_count = workload.transactions // 4
    long_count = short_count + workload.transactions
    # The first run only warms the server up.
    profile_backend(workload, max(long_count, workload.warm_up_transactions))
    # The difference between a short and a long run leaves out connecting, cold caches and exit.
    short_run = profile_backend(workload, short_count)
    long_run = profile_backend(workload, long_count)
    names = {*long_run, *short_run}
    return {name: (long_run[name] - short_run[name]) / workload.transactions for name in names}


def count_instructions(label: str, settings: Settings, workloads: Sequence[Workload]) -> list[Profile]:
    """Starts a server under callgrind, and returns the profile of one transaction of each workload."""
    shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
    OUTPUT_DIRECTORY.mkdir()
    # The server shares a core with the client, at idle priority, so the client preempts it as soon as a reply is sent.
    # The backend then never has to wait for the next query, which would cost instructions.
    scheduling = [*ON_ONE_CORE, "chrt", "--idle", "0"]
    valgrind = [
        "valgrind",
        "-q",
        "--tool=callgrind",
        f"--callgrind-out-file={OUTPUT_DIRECTORY}/%p",
        "--compress-strings=no",
        "--compress-pos=no",
        "--zero-before=InitPostmasterChild",
    ]
    profiles = []
    with server(settings, [*scheduling, *valgrind]):
        for workload in workloads:
            progress(f"{label}, {workload.name}")
            profiles.append(profile_one_transaction(workload))
    return profiles
