"""What a transaction pays."""

from collections.abc import Sequence
from pathlib import Path

from callgrind import OURS, Profile, instructions, misses, total
from harness import (
    FASTPATHS,
    PREPARED,
    SIMPLE,
    STOCK,
    TWENTY_TABLES,
    WORKLOADS,
    Session,
    Settings,
    Workload,
    contenders,
    major_version,
    pgbench,
    server,
    sql,
)
from tables import change, ratio, table
from throughput import RESTARTS, interleave


def plot(changes: dict[str, list[float]]) -> None:
    from matplotlib.figure import Figure  # type: ignore

    figure = Figure(figsize=(8, 3.6), layout="tight")
    axes = figure.subplots()
    height = 0.8 / len(changes)
    for i, (name, values) in enumerate(changes.items()):
        bars = axes.barh([row + i * height for row in range(len(values))], values, height, label=name)
        axes.bar_label(bars, fmt="%+.2f%%", padding=3, fontsize=8)
    axes.set_yticks([row + 0.4 - height / 2 for row in range(len(WORKLOADS))], [w.name for w in WORKLOADS])
    axes.set_xlabel("instructions per transaction against stock, %")
    axes.invert_yaxis()
    axes.margins(x=0.15)
    axes.legend()
    figure.savefig("results/overhead.svg", metadata={"Date": None, "Creator": None})


def by_function(ours: Sequence[Profile], stock: Sequence[Profile]) -> str:
    def row(name: str) -> list[str]:
        return [f"`{name.replace(OURS, '')}`", *(f"{profile.get(name, 0):,.0f}" for profile in ours)]

    def own(profile: Profile) -> float:
        return sum(count for name, count in profile.items() if OURS in name)

    names = {name for profile in ours for name, count in profile.items() if OURS in name and count >= 10}
    rows = [row(name) for name in sorted(names, key=lambda name: [-profile.get(name, 0) for profile in ours])]
    rows.append(["all of ours", *(f"{own(profile):,.0f}" for profile in ours)])
    rows.append(
        ["change in the server and libc", *(f"{total(a) - own(a) - total(b):+,.0f}" for a, b in zip(ours, stock))]
    )
    return table("Where the instructions go", ["function", *(w.name for w in WORKLOADS[: len(ours)])], rows)


def count_instructions() -> str:
    """Instructions per transaction, beside other extensions, and the plot."""
    profiles = {name: instructions(name, settings, WORKLOADS) for name, settings in contenders().items()}
    stock = profiles.pop("stock")
    changes = {name: [100 * (total(a) / total(b) - 1) for a, b in zip(each, stock)] for name, each in profiles.items()}
    plot(changes)
    rows = [
        [w.name, f"{total(stock[i]):,.0f}", *(f"{each[i]:+.2f}%" for each in changes.values())]
        for i, w in enumerate(WORKLOADS)
    ]
    summary = table("Instructions per transaction", ["workload", "stock", *changes], rows)
    return summary + "\n" + by_function(profiles["pg_fastpaths"][:-1], stock)


def count_misses() -> str:
    """Cache misses and mispredicted branches per transaction, simulated."""
    workloads = (PREPARED, SIMPLE)
    kinds = {"lines of code fetched": ("I1mr",), "lines of data fetched": ("D1mr", "D1mw"), "branches mispredicted": ("Bcm", "Bim")}
    stock, ours = (misses(name, contenders()[name], workloads) for name in ("stock", "pg_fastpaths"))
    rows = []
    for workload, theirs, mine in zip(workloads, stock, ours):
        for kind, events in kinds.items():
            base, value = (sum(each[event] for event in events) for each in (theirs, mine))
            rows.append([workload.name, kind, f"{base:,.0f}", f"{value - base:+,.0f} ({change(value, base)})"])
    return table("Caches and branches", ["workload", "per transaction", "stock", "pg_fastpaths"], rows)


def compare(title: str, rivals: dict[str, Settings], workloads: Sequence[Workload]) -> str:
    counts = {name: list(map(total, instructions(name, settings, workloads))) for name, settings in rivals.items()}
    first = next(iter(counts.values()))
    rows = [[name, *(f"{n:,.0f} ({change(n, base)})" for n, base in zip(each, first))] for name, each in counts.items()]
    return table(title, ["instructions", *(w.name for w in workloads)], rows)


def cost_query_ids() -> str:
    """What a server pays that had query ids off."""
    auto = {"compute_query_id": "auto"}
    rivals = {
        "stock, no ids": auto,
        "pg_fastpaths, which turns them on": FASTPATHS | auto,
        "pg_fastpaths, `compute_query_id = off`": FASTPATHS | {"compute_query_id": "off"},
    }
    return compare("Query ids", rivals, (PREPARED, SIMPLE))


def cost_titles() -> str:
    """Titles from the ring, against the kernel's."""
    off = {"update_process_title": "off"}
    rivals = {
        "stock, titles on": STOCK,
        "stock, titles off": off,
        "pg_fastpaths, the kernel's titles off": FASTPATHS | off,
    }
    return compare("Titles", rivals, (PREPARED,))


def follow_sizing() -> str:
    """twenty_tables before and after our advice, on 18."""
    if major_version() < 18:
        return "### Following the sizing advice\n\nThis needs PostgreSQL 18.\n"

    def overflows(settings: Settings) -> tuple[float, int]:
        with server(settings):
            pgbench(TWENTY_TABLES, "--transactions=1000")
            advised = sql(
                "SELECT min(max_locks_per_transaction) FROM pg_fast_lock_sizing WHERE overflowed_transactions = 0"
            )
            return sql("SELECT overflows FROM pg_fast_locks")[0] / 1000, advised[0]

    setting = overflows(FASTPATHS)[1]
    rivals = {"64": FASTPATHS, f"{setting}, as advised": FASTPATHS | {"max_locks_per_transaction": str(setting)}}
    rates = interleave(rivals, (TWENTY_TABLES,), 1, RESTARTS)
    rows = [
        [
            name,
            f"{overflows(settings)[0]:.0f}",
            f"{total(instructions(name, settings, (TWENTY_TABLES,))[0]):,.0f}",
            "1" if name == "64" else ratio(rates[name][0], rates["64"][0]),
        ]
        for name, settings in rivals.items()
    ]
    return table(
        "Following the sizing advice",
        ["`max_locks_per_transaction`", "overflows per transaction", "instructions", "throughput"],
        rows,
    )


def partitioned(count: int) -> Workload:
    session = Session()
    session.query(f"CREATE TABLE p{count} (k int PRIMARY KEY) PARTITION BY LIST (k)")
    for i in range(count):
        session.query(f"CREATE TABLE p{count}_{i} PARTITION OF p{count} FOR VALUES IN ({i})")
    Path(f"p{count}.sql").write_text(f"SELECT count(*) FROM p{count};", encoding="ascii")
    return Workload(f"{count:,} partitions, prepared", (f"--file=p{count}.sql", "-M", "prepared"), 24, 70)


def without_malloc(profile: Profile) -> float:
    """How long glibc looks for a free chunk is the luck of the heap's layout."""
    return sum(count for name, count in profile.items() if not name.startswith(("_int_", "unlink_chunk", "malloc_cons")))


def vary_size() -> str:
    """Cost and board size by max_connections and by partitions."""
    with server(STOCK):
        wide = [partitioned(count) for count in (100, 1000)]
    rows = []
    for connections, workloads in ((100, [PREPARED, *wide]), (1000, [PREPARED])):
        # A parallel leader's share of the work would be a matter of luck.
        size = {"max_connections": str(connections), "max_parallel_workers_per_gather": "0"}
        with server(FASTPATHS | size):
            board = f"{sql('SELECT board_bytes FROM pg_fast_info')[0] / 2**20:.1f} MiB"
        stock, ours = (instructions(f"{connections} connections", each | size, workloads) for each in (STOCK, FASTPATHS))
        for w, a, b in zip(workloads, ours, stock):
            changes = [change(count(a), count(b)) for count in (total, without_malloc)]
            rows.append([f"{connections:,}", board, w.name, f"{total(b):,.0f}", *changes])
    header = ["`max_connections`", "board", "workload", "stock, instructions", "pg_fastpaths", "without malloc's search"]
    return table("Size", header, rows)
