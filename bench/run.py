"""Measures what pg_fastpaths adds to a transaction. Run it through ./dev bench."""

from callgrind import instructions
from harness import CONNECTING, FASTPATHS, PREPARED, SIMPLE, STOCK, TWENTY_TABLES, make_cluster


def main() -> None:
    make_cluster()
    workloads = [PREPARED, SIMPLE, TWENTY_TABLES, CONNECTING]
    stock = instructions("stock", STOCK, workloads)
    ours = instructions("pg_fastpaths", FASTPATHS, workloads)
    for workload, without, with_us in zip(workloads, stock, ours):
        print(f"{workload.name}: {with_us / without - 1:+.2%}")


if __name__ == "__main__":
    main()
