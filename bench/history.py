"""Measures how large a recording of the activity history grows, and how long pg_fastps takes to query it.

It records two minutes of real activity, called the seed, and repeats them to make a recording of many days.
"""

import sqlite3
import statistics
import subprocess
import time
from contextlib import closing
from pathlib import Path

from harness import FASTPATHS, Session, progress, run, server, wait_until
from tables import table

SEED_SECONDS = 120
SECONDS_PER_HOUR = 3600
SECONDS_PER_DAY = 86400

# These tables of a recording have their time in the column "at".
SERIES = ("blame", "error", "client", "diagnosis", "counter", "holder", "memory", "limit", "plan")
SERIES_TABLES = tuple(f"{name}_{kind}" for name in SERIES for kind in ("samples", "minutes"))
SAMPLE_TABLES = ("timeline", "samples", "minutes", *SERIES_TABLES)


def record_seed(path: Path) -> None:
    """Records 20 backends that run 10 different statements, and one lock queue that lasts three seconds."""
    command = ["pgbench", "--no-vacuum", "--client=20", "--time=3600"]
    for number in range(10):
        # Each statement has a different number of columns, which gives it its own query id.
        extra_columns = ", 0" * number
        script = Path(f"statement{number}.sql")
        script.write_text(f"SELECT count(*), pg_sleep(0.1){extra_columns} FROM pgbench_accounts WHERE aid < 30000;\n")
        command.append(f"--file={script}")

    with server(FASTPATHS), subprocess.Popen(command, stdout=subprocess.DEVNULL) as load:
        session = Session()
        try:
            wait_until(lambda: session.query("SELECT count(*) > 70 FROM pg_fast_timeline()")[0])
            session.query("BEGIN; LOCK pgbench_accounts; SELECT pg_sleep(3); END")
            wait_until(lambda: session.query(f"SELECT count(*) > {SEED_SECONDS + 5} FROM pg_fast_timeline()")[0])
            run("pg_fastps", "--record", str(path), "--once")
        finally:
            load.kill()


def move_seed_to_temporary_tables(database: sqlite3.Connection) -> None:
    """Copies the last two minutes of each table into seed_TABLE, aligned to whole minutes, and empties the table."""
    first_second = database.execute(f"SELECT max(at) + 1 - {SEED_SECONDS} FROM timeline").fetchone()[0]
    misalignment = first_second % SEED_SECONDS
    for name in ("timeline", "samples", *(f"{name}_samples" for name in SERIES)):
        database.execute(f"CREATE TEMP TABLE seed_{name} AS SELECT * FROM {name} WHERE at >= {first_second}")
        database.execute(f"UPDATE seed_{name} SET at = at - {misalignment}")
    database.execute(
        "CREATE TEMP TABLE seed_minutes AS "
        "SELECT at / 60 * 60 AS at, kind, sum(backend_ms) FROM seed_samples GROUP BY 1, 2"
    )
    for name in SERIES:
        # The series have sums and maxima. Taking the maximum of each does not change the work of reading them.
        values = [row[1] for row in database.execute(f"PRAGMA table_info({name}_minutes)")][2:]
        maxima = ", ".join(f"max({value})" for value in values)
        database.execute(
            f"CREATE TEMP TABLE seed_{name}_minutes AS "
            f"SELECT at / 60 * 60 AS at, group_id, {maxima} FROM seed_{name}_samples GROUP BY 1, 2"
        )
    database.execute("CREATE TEMP TABLE seed_episodes AS SELECT * FROM episodes")
    for name in (*SAMPLE_TABLES, "episodes"):
        database.execute(f"DELETE FROM {name}")


def append_seed(database: sqlite3.Connection, with_lock_queue: bool) -> None:
    """Adds a copy of the seed to the recording, and advances the seed's times for the next copy."""
    for name in SAMPLE_TABLES:
        if with_lock_queue or not name.startswith("blame"):
            database.execute(f"INSERT INTO {name} SELECT * FROM seed_{name}")
    if with_lock_queue:
        database.execute("INSERT INTO episodes SELECT * FROM seed_episodes")
    for name in SAMPLE_TABLES:
        database.execute(f"UPDATE seed_{name} SET at = at + {SEED_SECONDS}")
    database.execute(
        "UPDATE seed_episodes SET began_us = began_us + ?1, ended_us = ended_us + ?1", (SEED_SECONDS * 10**6,)
    )


def make_long_recording(seed: Path, path: Path, days: int) -> int:
    """Repeats the seed for that many days, with a lock queue once an hour. Returns a Unix time during a lock queue."""
    path.unlink(missing_ok=True)
    path.write_bytes(seed.read_bytes())
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode = off; PRAGMA synchronous = off; BEGIN")
        move_seed_to_temporary_tables(database)
        for offset in range(0, days * SECONDS_PER_DAY, SEED_SECONDS):
            append_seed(database, with_lock_queue=offset % SECONDS_PER_HOUR == 0)
        database.execute("COMMIT")
        result = database.execute(
            "SELECT max(began_us) / 1000000 + 1 FROM episodes "
            f"WHERE held_up_by <> '[]' AND began_us < (SELECT max(at) - {SECONDS_PER_DAY} FROM timeline) * 1000000"
        )
        return int(result.fetchone()[0])


def time_pg_fastps(*arguments: str) -> str:
    """Formats the median seconds of three runs of pg_fastps."""
    durations = []
    for _ in range(3):
        began = time.perf_counter()
        run("pg_fastps", *arguments)
        durations.append(time.perf_counter() - began)
    return f"{statistics.median(durations):.3f}"


def iso_time(unix_time: int) -> str:
    return time.strftime("%FT%TZ", time.gmtime(unix_time))


def measure_recordings() -> str:
    """The size of a recording of 20 active backends, and the time to query it."""
    seed = Path("seed.db")
    recording = Path("long.db")
    report = Path("results/report.html")
    progress("recording two minutes")
    record_seed(seed)

    rows = []
    for days in (70, 7):
        progress(f"repeating them for {days} days")
        queue_time = make_long_recording(seed, recording, days)
        during_queue = iso_time(queue_time)
        hour_earlier = iso_time(queue_time - SECONDS_PER_HOUR)
        source = ("--from", str(recording))
        rows.append(
            [
                str(days),
                f"{recording.stat().st_size / days / 2**20:.1f}",
                time_pg_fastps(*source, "--at", during_queue, "--blockers"),
                time_pg_fastps(*source, "--top", "--since", hour_earlier, "--until", during_queue),
                time_pg_fastps(*source, "--advice", "--since", hour_earlier, "--until", during_queue),
                time_pg_fastps(*source, "--advice", "--since", "2000-01-01"),
                time_pg_fastps(*source, "--report", str(report), "--since", "2000-01-01"),
                f"{report.stat().st_size / 1e6:.2f}",
            ]
        )
    recording.unlink()
    header = ["days", "MiB a day", "`--at`, s", "`--top` of an hour, s", "`--advice` of an hour, s"]
    header += ["`--advice` of all, s", "`--report` of all, s", "report, MB"]
    return table("Recordings", header, reversed(rows))
