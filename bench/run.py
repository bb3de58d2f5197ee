"""Measures what pg_fastpaths costs. Run it through ./dev bench."""

import argparse
import os
import re
from pathlib import Path

import exits
import harness
import overhead
import history
import readers
import throughput

PARTS = {
    "instructions": overhead.count_instructions,
    "caches": overhead.count_misses,
    "throughput": throughput.measure_throughput,
    "clients": throughput.measure_with_clients,
    "query-ids": overhead.cost_query_ids,
    "titles": overhead.cost_titles,
    "sizing": overhead.follow_sizing,
    "size": overhead.vary_size,
    "listing": readers.list_processes,
    "workers": readers.cost_workers,
    "recordings": history.read_recordings,
    "dropped": readers.drop_databases,
    "contention": readers.contend,
    "exit": exits.time_exits,
}


def describe_machine() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text(encoding="utf-8")) or [
        os.uname().machine
    ]
    return f"{harness.run('pg_config', '--version').strip()}, {os.cpu_count()} cores of {models[0]}\n"


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        epilog="parts (all by default):\n" + "\n".join(f"  {name:14}{part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", choices=[[], *PARTS])
    names = parser.parse_args().parts or list(PARTS)

    Path("results").mkdir()
    harness.make_cluster()
    report = describe_machine()
    for number, name in enumerate(names, 1):
        harness.progress(f"part {number} of {len(names)}: {name}")
        result = PARTS[name]()
        print(f"\n{result}", flush=True)
        report += f"\n{result}"
        Path("results/results.md").write_text(report, encoding="utf-8")


if __name__ == "__main__":
    main()
