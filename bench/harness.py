"""Starts throwaway servers and runs pgbench for the benchmarks. All programs are taken from the PATH."""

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

DATA_DIRECTORY = Path("data").absolute()
CASES = Path("test/cases").absolute()
# Each server's socket is in its data directory.
os.environ.update(PGDATA=str(DATA_DIRECTORY), PGHOST=str(DATA_DIRECTORY), PGUSER="postgres", PGDATABASE="postgres")

# Query ids are on for every server, so that their cost does not distort a comparison.
BASE_SETTINGS: Settings = {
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
    """A workload for pgbench."""

    name: str
    options: tuple[str, ...]
    # This many transactions give a stable instruction count under callgrind.
    transactions: int
    # If `transactions` is too few for the workload's relations to become hot entries in our shared tables, this is the
    # number that is needed.
    warm_up_transactions: int = 0


def case_option(name: str) -> str:
    """Returns the pgbench option that runs a workload from test/cases."""
    return f"--file={CASES / name / 'txn.sql'}"


PREPARED = Workload("pgbench -S -M prepared", ("-S", "-M", "prepared"), 2000)
SIMPLE = Workload("pgbench -S", ("-S",), 1000)
IN_BLOCK = Workload("the same in a block, prepared", ("--file=bench/block.sql", "-M", "prepared"), 1000)
TWENTY_TABLES = Workload("twenty_tables, prepared", (case_option("twenty_tables"), "-M", "prepared"), 200)
CONNECTING = Workload("pgbench -S -C", ("-S", "-C"), 9)
WORKLOADS = (PREPARED, SIMPLE, IN_BLOCK, TWENTY_TABLES, CONNECTING)


def progress(text: str) -> None:
    print(f"[{time.strftime('%T')}] {text}", flush=True)


def run(*command: str) -> str:
    """Runs a command, and returns its output. Raises an error if it fails."""
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(command)} failed: {result.stderr}")
    return result.stdout


class Session:
    """A connection to the server, in autocommit mode."""

    def __init__(self) -> None:
        self.connection = psycopg2.connect("")
        self.connection.autocommit = True
        self.pid: int = self.connection.get_backend_pid()

    def query(self, text: str) -> Any:
        """Runs SQL, and returns its first row, or None if there is no row."""
        with self.connection.cursor() as cursor:
            cursor.execute(text)
            return cursor.fetchone() if cursor.description else None


def sql(text: str) -> Any:
    """Runs SQL in a new connection, and returns its first row."""
    return Session().query(text)


def has_library(name: str) -> bool:
    library_directory = run("pg_config", "--pkglibdir").strip()
    return Path(library_directory, f"{name}.so").exists()


def standard_configurations() -> dict[str, Settings]:
    """Returns the server configurations to compare, by name. Extensions that are not installed are left out.

    pg_stat_statements with pg_wait_sampling is what a user would otherwise preload to get similar information.
    """
    configurations = {"stock": STOCK, "pg_fastpaths": FASTPATHS}
    peers = [library for library in ("pg_stat_statements", "pg_wait_sampling") if has_library(library)]
    if peers:
        configurations[" and ".join(peers)] = {"shared_preload_libraries": ",".join(peers)}
    return configurations


def major_version() -> int:
    return int(re.findall(r"\d+", run("pg_config", "--version"))[0])


def wait_until(condition: Callable[[], object], timeout: float = 300) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the server did not reach the expected state in time")
        time.sleep(0.02)


def child_pids(data_directory: Path = DATA_DIRECTORY) -> set[str]:
    """Returns the pids of the postmaster's children."""
    postmaster = (data_directory / "postmaster.pid").read_text(encoding="utf-8").split()[0]
    return set(Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text(encoding="ascii").split())


@contextmanager
def server(settings: Settings, wrapper: Sequence[str] = (), data_directory: Path = DATA_DIRECTORY) -> Iterator[None]:
    """Runs a server during a `with` block. `wrapper` is a command that starts postgres, such as valgrind."""
    all_settings = BASE_SETTINGS | settings | {"unix_socket_directories": str(data_directory)}
    options = [f"--{name}={value}" for name, value in all_settings.items()]
    command = [*wrapper, str(shutil.which("postgres")), "-D", str(data_directory), *options]
    with open("server.log", "w", encoding="utf-8") as log:
        postmaster = subprocess.Popen(command, stderr=log)

    def is_ready() -> bool:
        if postmaster.poll() is not None:
            raise RuntimeError(Path("server.log").read_text(encoding="utf-8"))
        return subprocess.run(["pg_isready", "-q", "-h", str(data_directory)], check=False).returncode == 0

    try:
        wait_until(is_ready)
        yield
    finally:
        postmaster.send_signal(signal.SIGINT)
        postmaster.wait()


def make_cluster() -> None:
    """Creates the cluster that all benchmarks use, with the extension and the tables of the workloads."""
    run("initdb", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync")
    with server(FASTPATHS):
        sql((CASES / "twenty_tables/setup.sql").read_text(encoding="utf-8"))
        sql("CREATE EXTENSION pg_fastpaths")
        run("pgbench", "--initialize")
        sql("VACUUM (FREEZE, ANALYZE)")


def cpu_seconds(pid: str) -> float:
    """Returns the CPU time that a process has used, as the kernel's scheduler counts it."""
    nanoseconds = Path(f"/proc/{pid}/schedstat").read_text(encoding="ascii").split()[0]
    return int(nanoseconds) / 1e9


def pgbench_command(workload: Workload) -> list[str]:
    return ["pgbench", "--no-vacuum", "--random-seed=1", *workload.options]


def pgbench(workload: Workload, *options: str, wrapper: Sequence[str] = ()) -> str:
    return run(*wrapper, *pgbench_command(workload), *options)
