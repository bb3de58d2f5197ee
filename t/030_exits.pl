# Pins and exit cost.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('exits', 'shared_buffers = 600MB', 'huge_pages = off');
my $monitor = session($node);
my $spills = major_version($node) < 19 ? 't' : 'NULL';

sub exit_of
{
	my ($s, $columns) = @_;
	wait_for_exit($s->pid);
	return $monitor->query("SELECT $columns FROM pg_fast_exits WHERE pid = " . $s->pid);
}

# One row to a page, a little over 400 MB.
query($node, "CREATE UNLOGGED TABLE big WITH (fillfactor = 10) AS SELECT i, repeat('x', 500) FROM generate_series(1, 52000) i");
$monitor->query('CREATE EXTENSION pg_prewarm; SELECT pg_fast_reset()');

my $idle = session($node);
$idle->close;
is(exit_of($idle, 'backend_type, datname, exit_code, spilled_at_exit, pin_release_ms, mapped_bytes < 50e6, session_ms > 0'),
	'client backend|postgres|0|' . ($spills eq 't' ? 0 : 'NULL') . '|0|t|t', 'an idle backend');

my $reader = session($node);
$reader->query("SET max_parallel_workers_per_gather = 0; SELECT pg_prewarm('big'); SELECT count(*) FROM big");
my ($mapped, $tables) = map { 1024 * proc_status_kb($reader->pid, $_) } qw(RssShmem VmPTE);
$reader->close;
is(exit_of($reader, "mapped_bytes >= 400 * 2^20, abs(mapped_bytes - $mapped) < 4e6, abs(page_table_bytes - $tables) < 1e5"),
	't|t|t', "a backend that read 400 MB shows the kernel's sizes");
is(exit_of($reader, 'unmap_ms > 0, abs(pin_release_ms + cleanup_ms + detach_ms + unmap_ms - total_ms) < 1e-6'), 't|t', '... and parts that add up');

my $cursors = session($node);
$cursors->query('BEGIN');
$cursors->query("DECLARE c$_ CURSOR FOR SELECT i FROM big; MOVE " . 100 * $_ . " IN c$_") for 1 .. 20;
is($monitor->query('SELECT pin_spills >= 12 FROM pg_fast_pins WHERE pid = ' . $cursors->pid), $spills, 'twenty cursors spill their pins, where that can be seen');
$monitor->query('SELECT pg_terminate_backend(' . $cursors->pid . ')');
is(exit_of($cursors, 'exit_code, spilled_at_exit >= 12, pin_release_ms > 0'), "1|$spills|t", '... and release them when terminated');

# The clean-up of temporary tables is registered later than our callbacks, and so runs before them.
my $temporary = session($node);
my $locker = session($node);
$temporary->query('CREATE TEMP TABLE scratch (i int)');
$locker->query('BEGIN; LOCK pg_depend');
$temporary->close;
wait_for_lock($monitor, $temporary->pid);
my $blocked_at = $locker->query('SELECT clock_timestamp()');
$locker->query('COMMIT');
is(exit_of($temporary, "exited_at - total_ms * interval '1 ms' < '$blocked_at'"), 't', 'dropping temporary tables is part of the exit');

my $untracked = session($node, 'pg_fastpaths.track_exits' => 'off');
$untracked->close;
is(exit_of($untracked, 'count(*)'), 0, 'switched off, an exit is not recorded');

is( $monitor->query(<<'SQL'), "t|t|t|t|$spills", 'the statistics sum up the exits');
SELECT exits = e.count, abs(total_ms - e.sum) < 0.01, abs(max_ms - e.max) < 0.01, p50_ms <= p99_ms AND p99_ms <= max_ms, pin_spills >= 12
FROM pg_fast_exit_stats, (SELECT count(*), sum(total_ms), max(total_ms) FROM pg_fast_exits WHERE backend_type = 'client backend') e
WHERE backend_type = 'client backend'
SQL

$monitor->query('SELECT pg_fast_reset()');
is($monitor->query('SELECT (SELECT count(*) FROM pg_fast_exits), count(*) FROM pg_fast_exit_stats'), '0|0', 'a reset empties both');

done_testing();
