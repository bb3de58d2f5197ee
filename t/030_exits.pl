# This file tests what pg_fast_exits and pg_fast_exit_stats record about the exit of a backend, and the buffer pins in
# pg_fast_pins. It compares memory sizes with the kernel's.
#
# A pin "spills" when it moves from the backend's array of eight pins to the backend's hash table of pins.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('exits', 'shared_buffers = 600MB', 'huge_pages = off');
my $monitor = session($node);

# Spills cannot be observed from PostgreSQL 19 on, where every count of them is NULL.
my $spills_are_counted = major_version($node) < 19;
my $true_if_counted = $spills_are_counted ? 't' : 'NULL';
my $zero_if_counted = $spills_are_counted ? 0 : 'NULL';

# Waits until the session's backend has exited, and returns columns of its row in pg_fast_exits.
sub exit_columns
{
	my ($session, $columns) = @_;
	wait_for_exit($session->pid);
	return $monitor->query("SELECT $columns FROM pg_fast_exits WHERE pid = " . $session->pid);
}

# The low fillfactor puts one row on each page, so the table has a size of a little over 400 MB.
query($node, <<'SQL');
CREATE UNLOGGED TABLE big WITH (fillfactor = 10) AS SELECT i, repeat('x', 500) FROM generate_series(1, 52000) i
SQL
$monitor->query('CREATE EXTENSION pg_prewarm; SELECT pg_fast_reset()');

# A backend exits without having run a query.
my $idle = session($node);
$idle->close;
is(exit_columns($idle, 'backend_type, datname'), 'client backend|postgres', 'an exit identifies its backend');
is(exit_columns($idle, 'exit_code'), 0, 'a normal exit has exit code 0');
is(exit_columns($idle, 'spilled_at_exit'), $zero_if_counted, 'an idle backend exits without spilled pins');
is(exit_columns($idle, 'pin_release_ms'), 0, 'an idle backend spends no time on releasing pins');
is(exit_columns($idle, 'mapped_bytes < 50e6'), 't', 'an idle backend has touched little shared memory');
is(exit_columns($idle, 'session_ms > 0'), 't', 'an exit has the duration of its session');

# A backend exits after it has read the whole table, so the kernel has 400 MB to unmap.
my $reader = session($node);
$reader->query("SET max_parallel_workers_per_gather = 0; SELECT pg_prewarm('big'); SELECT count(*) FROM big");
my $kernel_mapped_bytes = 1024 * proc_status_kb($reader->pid, 'RssShmem');
my $kernel_page_table_bytes = 1024 * proc_status_kb($reader->pid, 'VmPTE');
$reader->close;
is(exit_columns($reader, 'mapped_bytes >= 400 * 2^20'), 't', 'a backend that read 400 MB has mapped at least 400 MB');
is( exit_columns($reader, "abs(mapped_bytes - $kernel_mapped_bytes) < 4e6"),
	't', "mapped_bytes is close to the kernel's RssShmem");
is( exit_columns($reader, "abs(page_table_bytes - $kernel_page_table_bytes) < 1e5"),
	't', "page_table_bytes is close to the kernel's VmPTE");
is(exit_columns($reader, 'unmap_ms > 0'), 't', 'the time to unmap shared memory is measured');
is( exit_columns($reader, 'abs(pin_release_ms + cleanup_ms + detach_ms + unmap_ms - total_ms) < 1e-6'),
	't', 'the parts of an exit add up to total_ms');

# Twenty cursors each pin a different page, so at least twelve pins spill. The backend is then terminated.
my $pin_holder = session($node);
$pin_holder->query('BEGIN');
for my $i (1 .. 20)
{
	my $row_count = 100 * $i;
	$pin_holder->query("DECLARE cursor$i CURSOR FOR SELECT i FROM big; MOVE $row_count IN cursor$i");
}
is( $monitor->query('SELECT pin_spills >= 12 FROM pg_fast_pins WHERE pid = ' . $pin_holder->pid),
	$true_if_counted, 'pg_fast_pins counts the spills of twenty cursors, on versions before 19');
$monitor->query('SELECT pg_terminate_backend(' . $pin_holder->pid . ')');
is(exit_columns($pin_holder, 'exit_code'), 1, 'a terminated backend has exit code 1');
is( exit_columns($pin_holder, 'spilled_at_exit >= 12'),
	$true_if_counted, 'an exit counts the pins that are still spilled, on versions before 19');
is(exit_columns($pin_holder, 'pin_release_ms > 0'), 't', 'the time to release the pins of open cursors is measured');

# The server drops temporary tables in an exit callback that runs before the extension's exit callbacks. The time of the
# exit must still include that work. A lock on pg_depend blocks the drop. $blocked_at is a time while the drop is
# blocked, so the recorded start of the exit must be earlier.
my $temp_table_owner = session($node);
my $locker = session($node);
$temp_table_owner->query('CREATE TEMP TABLE scratch (i int)');
$locker->query('BEGIN; LOCK pg_depend');
$temp_table_owner->close;
wait_for_lock($monitor, $temp_table_owner->pid);
my $blocked_at = $locker->query('SELECT clock_timestamp()');
$locker->query('COMMIT');
is( exit_columns($temp_table_owner, "exited_at - total_ms * interval '1 ms' < '$blocked_at'"),
	't', 'the time of an exit includes dropping temporary tables');

# A backend exits with track_exits off.
my $untracked = session($node, 'pg_fastpaths.track_exits' => 'off');
$untracked->close;
is(exit_columns($untracked, 'count(*)'), 0, 'with track_exits off, an exit is not recorded');

# Evaluates an SQL condition on the row of pg_fast_exit_stats for client backends. The condition can also use
# listed.count, listed.sum and listed.max, which aggregate total_ms over the client backends in pg_fast_exits.
sub exit_stats_satisfy
{
	my ($condition) = @_;
	return $monitor->query(<<"SQL");
SELECT $condition
FROM pg_fast_exit_stats,
     (SELECT count(*), sum(total_ms), max(total_ms) FROM pg_fast_exits WHERE backend_type = 'client backend') listed
WHERE backend_type = 'client backend'
SQL
}

# pg_fast_exit_stats summarizes the exits above. The times may differ from the listed ones by rounding.
is(exit_stats_satisfy('exits = listed.count'), 't', 'pg_fast_exit_stats counts every exit');
is(exit_stats_satisfy('abs(total_ms - listed.sum) < 0.01'), 't', 'pg_fast_exit_stats has the total time of the exits');
is(exit_stats_satisfy('abs(max_ms - listed.max) < 0.01'), 't', 'pg_fast_exit_stats has the time of the longest exit');
is(exit_stats_satisfy('p50_ms <= p99_ms'), 't', 'the median exit time is at most the 99th percentile');
is(exit_stats_satisfy('p99_ms <= max_ms'), 't', 'the 99th percentile of exit times is at most the maximum');
is( exit_stats_satisfy('pin_spills >= 12'),
	$true_if_counted, 'pg_fast_exit_stats has the sum of the spills, on versions before 19');

$monitor->query('SELECT pg_fast_reset()');
is($monitor->query('SELECT count(*) FROM pg_fast_exits'), 0, 'a reset empties pg_fast_exits');
is($monitor->query('SELECT count(*) FROM pg_fast_exit_stats'), 0, 'a reset empties pg_fast_exit_stats');

done_testing();
