"""Runs the benchmarks that measure what pg_fastpaths costs, and saves their tables. Run it through ./dev bench."""

import argparse
import os
import re
from pathlib import Path

import exits
import harness
import history
import overhead
import readers
import scaling
import throughput

# Each part returns its results as Markdown. Its docstring is its line in --help.
PARTS = {
    "throughput": throughput.measure_one_client,
    "scaling": scaling.measure_scaling,
    "instructions": overhead.measure_instructions,
    "query-ids": overhead.measure_query_ids,
    "size": overhead.measure_by_size,
    "listing": readers.measure_listing,
    "workers": readers.measure_workers,
    "recordings": history.measure_recordings,
    "exit": exits.measure_exits,
}


def describe_machine() -> str:
    """Returns a line with the server's version and the machine's processors."""
    cpu_info = Path("/proc/cpuinfo").read_text(encoding="utf-8")
    models = re.findall(r"model name\s*: (.*)", cpu_info)
    model = models[0] if models else os.uname().machine
    version = harness.run("pg_config", "--version").strip()
    return f"{version}, {os.cpu_count()} cores of {model}\n"


def main() -> None:
    part_descriptions = [f"  {name:14}{part.__doc__}" for name, part in PARTS.items()]
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        epilog="parts (all by default):\n" + "\n".join(part_descriptions),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    # When no part is given, argparse checks the empty list itself against the choices.
    parser.add_argument("parts", nargs="*", metavar="PART", choices=[[], *PARTS])
    part_names = parser.parse_args().parts or list(PARTS)

    Path("results").mkdir()
    harness.make_cluster()
    report = describe_machine()
    for number, name in enumerate(part_names, 1):
        harness.progress(f"part {number} of {len(part_names)}: {name}")
        result = PARTS[name]()
        print(f"\n{result}", flush=True)
        report += f"\n{result}"
        Path("results/results.md").write_text(report, encoding="utf-8")


if __name__ == "__main__":
    main()
