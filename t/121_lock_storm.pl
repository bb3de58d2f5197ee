# Tests the blockers that we report for long lock queues, against pg_blocking_pids(). It also tests what pg_fastps
# still shows while the shared lock table cannot be read. If SOAK is set, the queues have 800 waiters.
#
# pg_fastps gets its data from two background workers. The collector samples each process's wait without taking a lock.
# The blocker finder reads the shared lock table to find which process blocks which.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use JSON::PP 'decode_json';

plan skip_all => 'this needs make install-test-modules' unless has_test_modules();

my $client_count = $ENV{SOAK} ? 800 : 60;
my $max_listed_blockers = 256;    # our shared memory has room for this many blockers of each process
my $excess_blockers = 4;
my $prepared_count = $max_listed_blockers + $excess_blockers;
my $node = start_node(
	'storm',
	'max_connections = ' . ($client_count + 20),
	"max_prepared_transactions = $prepared_count",
	"deadlock_timeout = '1h'");
my ($monitor, $jammer, $holder, $parallel_leader) = map { session($node) } 1 .. 4;
$monitor->query(<<'SQL');
CREATE FUNCTION jam_lock_table() RETURNS void AS 'pg_fastpaths_jam', 'jam_lock_table' LANGUAGE c;
CREATE FUNCTION read_orders() RETURNS int PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN PERFORM FROM orders; RETURN 1; END';
CREATE TABLE orders ();
CREATE TABLE customers ();
CREATE TABLE invoices ();
SQL

# Returns a hash for each process that pg_fastps --json lists.
sub listed_processes
{
	my $json = fastps($node, '--json');
	return @{ decode_json($json) };
}

sub blocked_processes
{
	return grep { @{ $_->{blocked_by} // [] } } listed_processes();
}

# Returns the blockers that pg_fastps shows, formatted like the rows of a query: "pid|{blocker,blocker}".
sub listed_blockers
{
	my @rows;
	for my $process (blocked_processes())
	{
		my $blockers = join ',', @{ $process->{blocked_by} };
		push @rows, "$process->{pid}|{$blockers}";
	}
	return join "\n", @rows;
}

# Returns the error output of --blockers.
sub blockers_warning
{
	my (undef, $errors) = fastps($node, '--blockers');
	return $errors;
}

# Clients request random lock modes on three tables, behind a session and a prepared transaction. A client that gets
# its first lock goes on to wait for "orders". One parallel worker waits as well.
srand($ENV{SEED} // 1);
$holder->query("BEGIN; LOCK invoices IN SHARE MODE; PREPARE TRANSACTION 'forgotten'");
$holder->query('BEGIN; LOCK orders; LOCK customers, invoices IN ROW SHARE MODE');
my @lock_modes =
  ('ACCESS SHARE', 'ROW SHARE', 'ROW EXCLUSIVE', 'SHARE UPDATE EXCLUSIVE', 'SHARE', 'EXCLUSIVE', 'ACCESS EXCLUSIVE');
my @clients = map { session($node) } 1 .. $client_count;
for my $client (@clients)
{
	my $table = pick_random(qw(orders customers invoices));
	my $mode = pick_random(@lock_modes);
	$client->start("BEGIN; LOCK $table IN $mode MODE; LOCK orders");
}
$parallel_leader->query(force_parallel($node));
$parallel_leader->start('SELECT read_orders()');

# The clients and the parallel worker wait for locks. The parallel leader does not, but it counts as blocked because its
# worker is blocked.
my $waiter_count = $client_count + 1;
my $blocked_count = $waiter_count + 1;
wait_for($monitor, "SELECT count(*) = $waiter_count FROM pg_stat_activity WHERE wait_event_type = 'Lock'");

my $disagreements = $monitor->query(
	'SELECT pid, blocked_by FROM pg_fast_titles() WHERE blocked_by IS DISTINCT FROM pg_blocking_pids(pid)');
is($disagreements, '', 'pg_fast_titles() agrees with pg_blocking_pids() for every process');
my $expected_blockers = $monitor->query(<<"SQL");
SELECT pid, (pg_blocking_pids(pid))[:$max_listed_blockers]
FROM pg_stat_activity
WHERE cardinality(pg_blocking_pids(pid)) > 0
ORDER BY 1
SQL
eventually_is(\&listed_blockers, $expected_blockers, 'pg_fastps agrees with pg_blocking_pids() for every process');

# Jam the lock table: one session holds all of its partition locks until it is cancelled. That stops the blocker
# finder, but must not stop the collector. The holder then requests an advisory lock, which makes it wait for a
# partition lock.
# jam_lock_table() shows the wait event "Extension" once it holds all the locks.
$jammer->start('SELECT jam_lock_table()');
wait_until('the lock table is jammed', sub { fastps($node, '-o', 'wait=', '-p', $jammer->pid) =~ /Extension/ });
$holder->start('SELECT pg_advisory_lock(1)');
like(
	wait_until('--blockers prints a warning', \&blockers_warning),
	qr/blockers .* are up to \d+ s old/,
	'--blockers warns that the blockers are old while the lock table is jammed');
is(listed_blockers(), $expected_blockers, 'the last known blockers are shown while the lock table is jammed');

my @with_lag = grep { $_->{blocked_by_lag_ms} } listed_processes();
is(scalar @with_lag, $blocked_count, '--json gives the age of the old blockers for every blocked process');
my @waiting = grep { ($_->{wait_event_type} // '') eq 'Lock' } listed_processes();
is(scalar @waiting, $waiter_count, 'every lock wait is shown while the lock table is jammed');
like(scalar fastps($node, '-o', 'wait=', '-p', $holder->pid),
	qr/LWLock:LockManager/, 'a wait that began while the lock table was jammed is shown');
like(
	scalar fastps($node, '--metrics'),
	qr/^pg_fastpaths_collector_up\S+ 1$/m,
	'the collector keeps running while the lock table is jammed');

kill 'INT', $jammer->pid;
eventually_is(\&blockers_warning, '', '--blockers stops warning once the lock table can be read again');

# Cancel all waits.
kill 'INT', map { $_->pid } @clients, $parallel_leader;
eventually_is(sub { (fastps($node, '--blockers'))[2] }, 1, '--blockers is empty when no process waits');
$monitor->query("ROLLBACK PREPARED 'forgotten'");

# One statement is blocked by more prepared transactions than pg_fastps can list.
$monitor->query('CREATE TABLE products ()');
$monitor->query("BEGIN; LOCK products IN SHARE MODE; PREPARE TRANSACTION '$_'") for 1 .. $prepared_count;
my $dropper = session($node);
$dropper->start('DROP TABLE products');
my $dropper_row = wait_until(
	'pg_fastps shows the blockers of DROP TABLE',
	sub {
		my ($row) = grep { $_->{pid} == $dropper->pid } blocked_processes();
		return $row;
	});
is(scalar @{ $dropper_row->{blocked_by} }, $max_listed_blockers, "at most $max_listed_blockers blockers are listed");
is($dropper_row->{unlisted_blockers}, $excess_blockers, 'unlisted_blockers counts the blockers beyond the limit');
$monitor->query("ROLLBACK PREPARED '$_'") for 1 .. $prepared_count;

# Restart with only one background worker slot. The collector takes that slot, so the blocker finder cannot start.
$node->append_conf('postgresql.conf', "max_worker_processes = 1\nmax_logical_replication_workers = 0");
$node->restart;
$holder = session($node);
my $waiter = session($node);
$holder->query('BEGIN; LOCK orders');
$waiter->start('TABLE orders');

my ($output, $errors, $status);
wait_until(
	'--blockers prints a warning',
	sub {
		($output, $errors, $status) = fastps($node, '--blockers');
		return $errors;
	});
like($output, qr/Lock:relation +\? /, 'without the blocker finder, a wait is shown with unknown blockers');
like($errors, qr/max_worker_processes/, 'without a slot for the blocker finder, --blockers names the setting to raise');
is($status, 0, '--blockers exits with 0 without the blocker finder');

my $holder_pid = $holder->pid;
my $waiter_pid = $waiter->pid;
is($holder->query("SELECT blocked_by FROM pg_fast_titles() WHERE pid = $waiter_pid"),
	"{$holder_pid}", 'pg_fast_titles() finds blockers without the blocker finder');

done_testing();
