"""What it costs to keep the past, and to ask about it."""

import sqlite3
import statistics
import subprocess
import time
from contextlib import closing
from pathlib import Path

from harness import FASTPATHS, Session, progress, run, server, wait_until
from tables import table

SEED_SECONDS = 120
DAY = 86400


def record_load(path: Path) -> None:
    """20 backends in 10 statements that compute and sleep, and a queue that stands for a few seconds."""
    scripts = [Path(f"statement{number}.sql") for number in range(10)]
    for number, script in enumerate(scripts):
        script.write_text(f"SELECT count(*), pg_sleep(0.1){', 0' * number} FROM pgbench_accounts WHERE aid < 30000;\n")
    command = ["pgbench", "--no-vacuum", "--client=20", "--time=3600", *(f"--file={script}" for script in scripts)]
    with server(FASTPATHS), subprocess.Popen(command, stdout=subprocess.DEVNULL) as load:
        session = Session()
        try:
            wait_until(lambda: session.query("SELECT count(*) > 70 FROM pg_fast_timeline()")[0])
            session.query("BEGIN; LOCK pgbench_accounts; SELECT pg_sleep(3); END")
            wait_until(lambda: session.query(f"SELECT count(*) > {SEED_SECONDS + 5} FROM pg_fast_timeline()")[0])
            run("pg_fastps", "--record", str(path), "--once")
        finally:
            load.kill()


def repeat(seed: Path, path: Path, days: int) -> int:
    """Writes the seed's last two minutes again and again, as a recorder would. Returns a second within a queue."""
    path.unlink(missing_ok=True)
    path.write_bytes(seed.read_bytes())
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = off; PRAGMA synchronous = off; BEGIN")
        first = db.execute(f"SELECT max(at) + 1 - {SEED_SECONDS} FROM timeline").fetchone()[0]
        start = first // SEED_SECONDS * SEED_SECONDS
        for name in ("timeline", "samples"):
            db.execute(f"CREATE TEMP TABLE seed_{name} AS SELECT * FROM {name} WHERE at >= {first}")
            db.execute(f"UPDATE seed_{name} SET at = at - {first - start}")
        db.execute("CREATE TEMP TABLE seed_minutes AS SELECT at / 60 * 60 AS at, kind, sum(backend_ms) FROM seed_samples GROUP BY 1, 2")
        db.execute("CREATE TEMP TABLE seed_episodes AS SELECT * FROM episodes")
        names = ("timeline", "samples", "minutes", "episodes")
        for name in names:
            db.execute(f"DELETE FROM {name}")
        for number in range(days * DAY // SEED_SECONDS):
            has_queue = number % 30 == 0  # once an hour
            for name in names if has_queue else names[:3]:
                db.execute(f"INSERT INTO {name} SELECT * FROM seed_{name}")
            for name in names[:3]:
                db.execute(f"UPDATE seed_{name} SET at = at + {SEED_SECONDS}")
            db.execute("UPDATE seed_episodes SET began_us = began_us + ?1, ended_us = ended_us + ?1", (SEED_SECONDS * 10**6,))
        db.execute("COMMIT")
        return int(db.execute("SELECT max(began_us) / 1000000 + 1 FROM episodes WHERE held_up_by <> '[]' AND began_us < (SELECT max(at) - 86400 FROM timeline) * 1000000").fetchone()[0])


def median_seconds(*arguments: str) -> str:
    times = []
    for _ in range(3):
        began = time.perf_counter()
        run("pg_fastps", *arguments)
        times.append(time.perf_counter() - began)
    return f"{statistics.median(times):.3f}"


def iso(second: int) -> str:
    return time.strftime("%FT%TZ", time.gmtime(second))


def read_recordings() -> str:
    """The size of a recording of 20 active backends, and the time that its answers take."""
    seed, path, report = Path("seed.db"), Path("long.db"), Path("results/report.html")
    progress("recording two minutes")
    record_load(seed)
    rows = []
    for days in (70, 7):
        progress(f"repeating them for {days} days")
        queue = repeat(seed, path, days)
        source = ("--from", str(path))
        rows.append(
            [
                str(days),
                f"{path.stat().st_size / days / 2**20:.1f}",
                median_seconds(*source, "--at", iso(queue), "--blockers"),
                median_seconds(*source, "--top", "--since", iso(queue - 3600), "--until", iso(queue)),
                median_seconds(*source, "--report", str(report), "--since", "2000-01-01"),
                f"{report.stat().st_size / 1e6:.2f}",
            ]
        )
    path.unlink()
    return table("Recordings", ["days", "MiB a day", "`--at`, s", "`--top` of an hour, s", "`--report` of all, s", "report, MB"], rows[::-1])
