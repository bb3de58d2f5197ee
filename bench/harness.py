"""Throwaway servers and pgbench runs, for the benchmarks. The programs come from the PATH."""

import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg2

Settings = dict[str, str]

DATA = Path("data").absolute()
CASES = Path("test/cases").absolute()
os.environ.update(PGDATA=str(DATA), PGHOST=str(DATA), PGUSER="postgres", PGDATABASE="postgres")

# Query ids are on everywhere, so that a comparison is not about them.
BASE: Settings = {
    "listen_addresses": "",
    "autovacuum": "off",
    "fsync": "off",
    "jit": "off",
    "compute_query_id": "on",
}
ON_ONE_CORE = ("taskset", "--cpu-list", str(max(os.sched_getaffinity(0))))
STOCK: Settings = {}
FASTPATHS: Settings = {"shared_preload_libraries": "pg_fastpaths"}


@dataclass(frozen=True)
class Workload:
    name: str
    options: tuple[str, ...]
    transactions: int  # enough for a steady count under callgrind
    warm_up: int = 0  # until its relations are hot in our tables, if those transactions are too few for that


def case(name: str) -> str:
    return f"--file={CASES / name / 'txn.sql'}"


PREPARED = Workload("pgbench -S -M prepared", ("-S", "-M", "prepared"), 2000)
SIMPLE = Workload("pgbench -S", ("-S",), 1000)
IN_BLOCK = Workload("the same in a block, prepared", ("--file=bench/block.sql", "-M", "prepared"), 1000)
TWENTY_TABLES = Workload("twenty_tables, prepared", (case("twenty_tables"), "-M", "prepared"), 200)
CONNECTING = Workload("pgbench -S -C", ("-S", "-C"), 9)
WORKLOADS = (PREPARED, SIMPLE, IN_BLOCK, TWENTY_TABLES, CONNECTING)


def progress(text: str) -> None:
    print(f"[{time.strftime('%T')}] {text}", flush=True)


def run(*command: str) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(command)} failed: {result.stderr}")
    return result.stdout


class Session:
    def __init__(self) -> None:
        self.connection = psycopg2.connect("")
        self.connection.autocommit = True
        self.pid: int = self.connection.get_backend_pid()

    def query(self, text: str) -> Any:
        """Returns the first row, if there is one."""
        with self.connection.cursor() as cursor:
            cursor.execute(text)
            return cursor.fetchone() if cursor.description else None


def sql(text: str) -> Any:
    return Session().query(text)


def has_library(name: str) -> bool:
    return Path(run("pg_config", "--pkglibdir").strip(), f"{name}.so").exists()


def contenders() -> dict[str, Settings]:
    """The last is what a user would otherwise preload for the same answers."""
    rivals = {"stock": STOCK, "pg_fastpaths": FASTPATHS}
    for names in (["pg_stat_statements"], ["pg_stat_statements", "pg_wait_sampling"]):
        if all(map(has_library, names)):
            rivals[" and ".join(names)] = {"shared_preload_libraries": ",".join(names)}
    return rivals


def major_version() -> int:
    return int(re.findall(r"\d+", run("pg_config", "--version"))[0])


def wait_until(condition: Callable[[], object], timeout: float = 300) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the server did not get there in time")
        time.sleep(0.02)


def children(data: Path = DATA) -> set[str]:
    postmaster = (data / "postmaster.pid").read_text(encoding="utf-8").split()[0]
    return set(Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text(encoding="ascii").split())


@contextmanager
def server(settings: Settings, wrapper: Sequence[str] = (), data: Path = DATA) -> Iterator[None]:
    options = [
        f"--{name}={value}" for name, value in (BASE | settings | {"unix_socket_directories": str(data)}).items()
    ]
    with open("server.log", "w", encoding="utf-8") as log:
        postmaster = subprocess.Popen([*wrapper, str(shutil.which("postgres")), "-D", str(data), *options], stderr=log)

    def is_ready() -> bool:
        if postmaster.poll() is not None:
            raise RuntimeError(Path("server.log").read_text(encoding="utf-8"))
        return subprocess.run(["pg_isready", "-q", "-h", str(data)], check=False).returncode == 0

    try:
        wait_until(is_ready)
        yield
    finally:
        postmaster.send_signal(signal.SIGINT)
        postmaster.wait()


def make_cluster() -> None:
    run("initdb", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync")
    with server(FASTPATHS):
        sql((CASES / "twenty_tables/setup.sql").read_text(encoding="utf-8"))
        sql("CREATE EXTENSION pg_fastpaths")
        run("pgbench", "--initialize")
        sql("VACUUM (FREEZE, ANALYZE)")


def processor_seconds(pid: str) -> float:
    """By the scheduler's count."""
    return int(Path(f"/proc/{pid}/schedstat").read_text(encoding="ascii").split()[0]) / 1e9


def pgbench_command(workload: Workload) -> list[str]:
    return ["pgbench", "--no-vacuum", "--random-seed=1", *workload.options]


def pgbench(workload: Workload, *options: str, wrapper: Sequence[str] = ()) -> None:
    run(*wrapper, *pgbench_command(workload), *options)
