"""Measures the instructions that pg_fastpaths adds to a transaction."""

from collections.abc import Sequence
from pathlib import Path

from callgrind import OUR_NAMESPACE, Profile, count_instructions, total
from harness import (
    FASTPATHS,
    PREPARED,
    SIMPLE,
    STOCK,
    WORKLOADS,
    Session,
    Settings,
    Workload,
    server,
    sql,
    standard_configurations,
)
from tables import percent_change, table


def total_in_our_functions(profile: Profile) -> float:
    return sum(count for function, count in profile.items() if OUR_NAMESPACE in function)


def table_by_function(our_profiles: Sequence[Profile], stock_profiles: Sequence[Profile]) -> str:
    """Lists each of our functions that takes at least 10 instructions in a transaction of some workload."""

    def counts_of(function: str) -> list[float]:
        return [profile.get(function, 0) for profile in our_profiles]

    functions = set()
    for profile in our_profiles:
        functions |= {function for function, count in profile.items() if OUR_NAMESPACE in function and count >= 10}

    rows = []
    for function in sorted(functions, key=counts_of, reverse=True):
        short_name = function.replace(OUR_NAMESPACE, "")
        rows.append([f"`{short_name}`", *(f"{count:,.0f}" for count in counts_of(function))])

    totals_row = ["all of ours"]
    other_code_row = ["change in the server and libc"]
    for our_profile, stock_profile in zip(our_profiles, stock_profiles):
        in_our_functions = total_in_our_functions(our_profile)
        change_in_other_code = total(our_profile) - in_our_functions - total(stock_profile)
        totals_row.append(f"{in_our_functions:,.0f}")
        other_code_row.append(f"{change_in_other_code:+,.0f}")

    header = ["function", *(workload.name for workload in WORKLOADS[: len(our_profiles)])]
    return table("Where the instructions go", header, [*rows, totals_row, other_code_row])


def measure_instructions() -> str:
    """Instructions per transaction, compared with other extensions, and where they go."""
    profiles = {}
    for name, settings in standard_configurations().items():
        profiles[name] = count_instructions(name, settings, WORKLOADS)
    stock_profiles = profiles.pop("stock")

    percentages = {}
    for name in profiles:
        pairs = zip(profiles[name], stock_profiles)
        percentages[name] = [100 * (total(profile) / total(stock_profile) - 1) for profile, stock_profile in pairs]

    rows = []
    for i, workload in enumerate(WORKLOADS):
        changes = [f"{percentages[name][i]:+.2f}%" for name in percentages]
        rows.append([workload.name, f"{total(stock_profiles[i]):,.0f}", *changes])
    summary = table("Instructions per transaction", ["workload", "stock", *percentages], rows)
    # The last workload is left out, because its profile covers a whole connection.
    details = table_by_function(profiles["pg_fastpaths"][:-1], stock_profiles)
    return summary + "\n" + details


def compare_instructions(title: str, configurations: dict[str, Settings], workloads: Sequence[Workload]) -> str:
    """Makes a table of the instructions per transaction of each configuration, relative to the first configuration."""
    counts_by_name = {}
    for name, settings in configurations.items():
        counts_by_name[name] = [total(profile) for profile in count_instructions(name, settings, workloads)]
    base_counts = next(iter(counts_by_name.values()))
    rows = []
    for name, counts in counts_by_name.items():
        cells = [f"{count:,.0f} ({percent_change(count, base)})" for count, base in zip(counts, base_counts)]
        rows.append([name, *cells])
    return table(title, ["instructions", *(workload.name for workload in workloads)], rows)


def measure_query_ids() -> str:
    """The cost of query ids, on a server that did not compute them before."""
    auto = {"compute_query_id": "auto"}
    configurations = {
        "stock, no ids": auto,
        "pg_fastpaths, which turns them on": FASTPATHS | auto,
        "pg_fastpaths, `compute_query_id = off`": FASTPATHS | {"compute_query_id": "off"},
    }
    return compare_instructions("Query ids", configurations, (PREPARED, SIMPLE))


def create_partitioned_workload(partitions: int) -> Workload:
    """Creates a table with that many partitions, and returns a workload that reads all of them."""
    name = f"p{partitions}"
    session = Session()
    session.query(f"CREATE TABLE {name} (k int PRIMARY KEY) PARTITION BY LIST (k)")
    for i in range(partitions):
        session.query(f"CREATE TABLE {name}_{i} PARTITION OF {name} FOR VALUES IN ({i})")
    Path(f"{name}.sql").write_text(f"SELECT count(*) FROM {name};", encoding="ascii")
    options = (f"--file={name}.sql", "-M", "prepared")
    return Workload(f"{partitions:,} partitions, prepared", options, transactions=24, warm_up_transactions=70)


def total_without_malloc(profile: Profile) -> float:
    """Leaves out glibc's search for a free chunk, whose cost varies randomly with the heap's layout."""
    malloc_internals = ("_int_", "unlink_chunk", "malloc_cons")
    return sum(count for function, count in profile.items() if not function.startswith(malloc_internals))


def measure_by_size() -> str:
    """Instructions and shared memory, as max_connections and the number of partitions grow."""
    with server(STOCK):
        partitioned_workloads = [create_partitioned_workload(partitions) for partitions in (100, 1000)]
    workloads_by_max_connections = {100: [PREPARED, *partitioned_workloads], 1000: [PREPARED]}

    rows = []
    for max_connections, workloads in workloads_by_max_connections.items():
        # Parallel query is off, because the leader's share of the work would vary from run to run.
        settings = {"max_connections": str(max_connections), "max_parallel_workers_per_gather": "0"}
        # A plan is sampled every 100 ms. Under callgrind, that would be in every one of these slow statements.
        settings["pg_fastpaths.track_plans"] = "off"
        with server(FASTPATHS | settings):
            board_bytes = sql("SELECT board_bytes FROM pg_fast_info")[0]
        label = f"{max_connections} connections"
        stock_profiles = count_instructions(label, STOCK | settings, workloads)
        our_profiles = count_instructions(label, FASTPATHS | settings, workloads)
        for workload, our_profile, stock_profile in zip(workloads, our_profiles, stock_profiles):
            rows.append(
                [
                    f"{max_connections:,}",
                    f"{board_bytes / 2**20:.1f} MiB",
                    workload.name,
                    f"{total(stock_profile):,.0f}",
                    percent_change(total(our_profile), total(stock_profile)),
                    percent_change(total_without_malloc(our_profile), total_without_malloc(stock_profile)),
                ]
            )
    header = [
        "`max_connections`",
        "board",
        "workload",
        "stock, instructions",
        "pg_fastpaths",
        "without malloc's search",
    ]
    return table("Size", header, rows)
