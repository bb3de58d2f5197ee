# Tests that pg_fast_waits and pg_fastps --blockers show what blocks WAL replay on a standby. Sessions on the standby
# cause each kind of conflict in turn: on a lock, on a buffer pin, and on a snapshot. In pg_fast_waits, held_up_by lists
# the confirmed blockers, and candidates lists the possible blockers that could not be confirmed.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

# The standby inherits this setting, so replay waits without a limit instead of cancelling queries.
my $primary = start_node('primary', 'max_standby_streaming_delay = -1', { allows_streaming => 1 });
my $writer = session($primary);
$writer->query("CREATE TABLE $_ AS SELECT generate_series(1, 1000) id") for qw(orders invoices events);

# Give "invoices" dead rows that were never visible. VACUUM can remove those without a snapshot conflict.
$writer->query('TRUNCATE invoices; INSERT INTO invoices VALUES (1)');
$writer->query('BEGIN; INSERT INTO invoices SELECT generate_series(1, 100); ROLLBACK');

$primary->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'backup', has_streaming => 1);
$standby->start;
my $monitor = session($standby);
my $startup_pid = $monitor->query("SELECT pid FROM pg_stat_activity WHERE backend_type = 'startup'");

# Makes the primary flush its WAL, so that the standby receives all changes so far. Taking a transaction id makes
# the statement write a commit record.
sub flush_wal
{
	$writer->query('SELECT pg_current_xact_id(), pg_switch_wal()');
	return;
}

# Returns columns of the row that pg_fast_waits has for the startup process, which replays the WAL.
sub replay_wait_columns
{
	my ($columns) = @_;
	return $monitor->query("SELECT $columns FROM pg_fast_waits WHERE pid = $startup_pid");
}

# Asserts that the output of --blockers eventually consists of exactly these lines, each given as a pattern. The columns
# are the pid, the number of processes that it blocks, and what it waits for.
sub tree_eventually_is
{
	my ($line_patterns, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $lines = join '\n', @$line_patterns;
	my $get_tree = sub { scalar fastps($standby, '--blockers', '-o', 'pid=,blocks=,waits_for=') };
	return eventually_like($get_tree, qr/\A$lines\n\z/, $name);
}

my ($report, $reader, $export) = map { session($standby) } 1 .. 3;
my ($report_pid, $reader_pid, $export_pid) = map { $_->pid } $report, $reader, $export;

# The report's lock blocks the replay of an ALTER TABLE. The reader then queues behind the startup process.
$report->query('BEGIN; TABLE orders');
$writer->query('ALTER TABLE orders ADD note int');
flush_wal();
eventually_is(
	sub { replay_wait_columns('kind, mode, relation, held_up_by') },
	"lock|AccessExclusiveLock|orders|{$report_pid}",
	'pg_fast_waits shows the lock that blocks replay');
$reader->start('TABLE orders');
tree_eventually_is(
	[
		qr/$report_pid +2 -/,
		qr/ \\_ $startup_pid +1 AccessExclusiveLock on orders/,
		qr/     \\_ $reader_pid +0 AccessShareLock on orders/
	],
	'--blockers shows the startup process in the middle of a lock queue');
$report->query('COMMIT');
$reader->finish;
$primary->wait_for_catchup($standby);

# The report's cursor pins a page, which blocks the replay of a VACUUM. The reader locks the table but has no pin.
$report->query('BEGIN; DECLARE c CURSOR FOR TABLE invoices; MOVE c');
$reader->query('BEGIN; TABLE invoices');
$writer->query('VACUUM invoices');
flush_wal();
eventually_is(
	sub { replay_wait_columns('kind, relation, block, held_up_by, candidates') },
	"pin|invoices|0|{$report_pid}|{}",
	'pg_fast_waits shows the pin that blocks replay');
tree_eventually_is([ qr/$report_pid +1 -/, qr/ \\_ $startup_pid +0 a pin on invoices, block 0/ ],
	'--blockers shows the startup process below the holder of a pin');
$report->query('COMMIT');
$reader->query('COMMIT');
$primary->wait_for_catchup($standby);

# Two snapshots block the replay of a VACUUM. The session $export connected last but takes the older snapshot, so that
# the order of the snapshots differs from the order of the processes. The INSERT between the two snapshots makes their
# ages differ. The reader locks the table but has no snapshot.
for my $session ($export, $report)
{
	$session->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	$writer->query('INSERT INTO events VALUES (0)');
	$primary->wait_for_catchup($standby);
}
$reader->query('BEGIN; LOCK events IN ACCESS SHARE MODE');
$writer->query('DELETE FROM events');
$writer->query('VACUUM (TRUNCATE false) events');
flush_wal();
eventually_is(
	sub { replay_wait_columns('kind, held_up_by, candidates[:2]') },
	"recovery|{}|{$export_pid,$report_pid}",
	'pg_fast_waits shows only candidates for a snapshot conflict, with the oldest snapshot first');
is(replay_wait_columns("$reader_pid = ANY (candidates)"),
	'f', 'a session without a snapshot is not a candidate for a snapshot conflict');
tree_eventually_is(
	[
		qr/$export_pid \(candidate\) +0 -/,
		qr/ \\_ $startup_pid +0 the end of old snapshots/,
		qr/$report_pid \(candidate\) +0 -/
	],
	'--blockers shows the startup process below the candidate with the oldest snapshot');
like(
	scalar fastps($standby, '--blockers'),
	qr/\\_ $startup_pid +startup /,
	'--blockers labels the startup process with its process type');

# Release both snapshots.
$export->query('COMMIT');
$report->query('COMMIT');
$primary->wait_for_catchup($standby);
flush_wal();
eventually_is(sub { replay_wait_columns('count(*)') },
	0, 'pg_fast_waits has no row for replay once the conflict has ended');
is(crashes_in($standby), '', 'no process of the standby has crashed');

done_testing();
