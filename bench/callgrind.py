"""Counts the instructions that a backend executes for one transaction."""

import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from harness import CONNECTING, ON_ONE_CORE, Settings, Workload, children, pgbench, progress, server, wait_until

PROFILES = Path("callgrind").absolute()

# Instructions by function. Ours are marked by OURS.
Profile = dict[str, float]
OURS = "fastpaths::"


def total(profile: Profile) -> float:
    return sum(profile.values())


def read_profile(path: Path) -> Profile:
    profile: Profile = defaultdict(float)
    function, is_call = "", False
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("fn="):
            name = re.sub(r"\(anonymous namespace\)::|<.*>|'\d+", "", line[3:]).split("(")[0].split()
            function = name[-1] if name else ""
        elif line[:1].isdigit() and not is_call:  # after "calls=" comes the callee's cost
            profile[function] += sum(map(int, line.split()[1:]))
        is_call = line.startswith("calls=")
    return profile


def read_events(path: Path) -> Profile:
    """By callgrind's names for events, and not by function."""
    lines = dict(re.findall(r"^(events|totals): (.*)", path.read_text(encoding="utf-8"), re.MULTILINE))
    return defaultdict(float, zip(lines["events"].split(), map(float, lines["totals"].split())))


Reader = Callable[[Path], Profile]


def backend_profile(workload: Workload, transactions: int, read: Reader) -> Profile:
    """That of the one backend which ran them or, with a connection for each, of the median one."""

    def size(path: Path) -> int:
        found = re.search(rb"^totals: (\d+)", path.read_bytes(), re.MULTILINE)
        return int(found[1]) if found else 0

    profiles, processes = set(PROFILES.iterdir()), children()
    pgbench(workload, f"--transactions={transactions}", wrapper=ON_ONE_CORE)
    wait_until(lambda: children() <= processes)
    made = sorted(set(PROFILES.iterdir()) - profiles, key=size)
    return read(made[-transactions // 2 if workload is CONNECTING else -1])


def per_transaction(workload: Workload, read: Reader) -> Profile:
    if workload is CONNECTING:
        return backend_profile(workload, workload.transactions, read)
    # The difference of two runs leaves out connecting, cold caches and exit. The first run reads the pages in.
    warm = workload.transactions // 4
    _, short, long = (
        backend_profile(workload, n, read) for n in (max(warm + workload.transactions, workload.warm_up), warm, warm + workload.transactions)
    )
    return {name: (long[name] - short[name]) / workload.transactions for name in {*long, *short}}


def instructions(label: str, settings: Settings, workloads: Sequence[Workload]) -> list[Profile]:
    return profiles_of(label, settings, workloads, read_profile)


def misses(label: str, settings: Settings, workloads: Sequence[Workload]) -> list[Profile]:
    """In cachegrind's model of caches and of branch prediction, which sees neither the client nor the kernel."""
    model = ("--cache-sim=yes", "--branch-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=524288,8,64")
    return profiles_of(label, settings, workloads, read_events, *model)


def profiles_of(label: str, settings: Settings, workloads: Sequence[Workload], read: Reader, *options: str) -> list[Profile]:
    shutil.rmtree(PROFILES, ignore_errors=True)
    PROFILES.mkdir()
    # The client takes the core from it at once, so the backend never has to wait, which would cost instructions.
    valgrind = [*ON_ONE_CORE, "chrt", "--idle", "0", "valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={PROFILES}/%p"]
    profiles = []
    with server(
        settings, [*valgrind, *options, "--compress-strings=no", "--compress-pos=no", "--zero-before=InitPostmasterChild"]
    ):
        for workload in workloads:
            progress(f"{label}, {workload.name}")
            profiles.append(per_transaction(workload, read))
    return profiles
