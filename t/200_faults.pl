# Tests for faults that other monitoring extensions have shipped, such as blocking DDL, running out of entries for
# processes, and delaying a shutdown. In each case the server must behave as it would without our library.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

plan skip_all => 'this needs make install-test-modules' unless has_test_modules();

# The limits on processes are low, so that the test can reach them all.
my $node = start_node(
	'faults',
	'max_connections = 6',
	'superuser_reserved_connections = 0',
	'max_wal_senders = 2',
	'max_worker_processes = 6',
	'max_prepared_transactions = 2',
	'autovacuum_max_workers = 1',
	'restart_after_crash = on',
	'allow_in_place_tablespaces = on',
	"shared_preload_libraries = 'pg_fastpaths, pg_fastpaths_impostor'",
	{ allows_streaming => 1 });
set_up_cases($node, 'unpruned_partitions');
my $monitor = session($node);

# ---- A background worker that has a Port (the struct of a client connection) ----

# The test module's worker, "impostor", points MyProcPort to a blank Port, as some replication extensions do.
my $impostor_row = "FROM pg_fast_titles() WHERE backend_type = 'impostor'";
eventually_is(sub { $monitor->query("SELECT datname $impostor_row") },
	'postgres', 'a background worker with a blank Port is shown with its database');
eventually_is(sub { $monitor->query("SELECT client IS NULL $impostor_row") },
	't', 'a background worker with a blank Port is not shown as having a client');

# ---- Suspended processes ----

# The collector (our background worker that samples all processes) is suspended, so a command that waited for it would
# never return.
my $collector_pid = collector_pid_of($monitor);
kill 'STOP', $collector_pid;
$monitor->query('CREATE DATABASE scratch');
$monitor->query("CREATE TABLESPACE archive LOCATION ''");
for my $command ('ALTER DATABASE scratch SET TABLESPACE archive', 'DROP DATABASE scratch')
{
	is($monitor->error_of($command), 'no error', "$command does not wait for the collector");
}

# A backend is suspended too, in the middle of a transaction that has taken many locks.
my $client = session($node);
$client->query('BEGIN');
run_case($client, 'unpruned_partitions');
kill 'STOP', $client->pid;
my @views = split /\n/, $monitor->query("SELECT viewname FROM pg_views WHERE viewname ~ '^pg_fast_'");
my @functions = ('pg_fast_titles()', 'pg_fast_title_history()', 'pg_fast_reset()');
my $read_everything = join ';', map { "SELECT FROM $_" } @views, @functions;
is($monitor->error_of($read_everything), 'no error', 'our SQL objects do not wait for a suspended process');
kill 'CONT', $collector_pid, $client->pid;
$client->query('COMMIT');

# ---- Cancelled calls of our functions ----

# Each function is called in a long loop. Its argument depends on the loop variable, so that every call is evaluated.
# The loop counts its rounds in a sequence, so that it is cancelled only after it has called the function.
$monitor->query('CREATE SEQUENCE rounds');
for my $call ('pg_fast_title_history(nullif(i, i))', "pg_fast_explain('TABLE event -- ' || i)")
{
	$monitor->query("SELECT setval('rounds', 1)");
	my $numbers = 'SELECT generate_series(1, 2000000000) AS i';
	$client->start("SELECT sum(nextval('rounds') + (SELECT count(*) FROM $call WHERE i > 0)) FROM ($numbers) numbers");
	wait_for($monitor, 'SELECT last_value > 10 FROM rounds');
	$monitor->query('SELECT pg_cancel_backend(' . $client->pid . ')');
	my (undef, $error) = $client->outcome;
	like($error, qr/canceling statement due to user request/, "a query that calls $call can be cancelled");
}
is(overflow_sum_mismatch($monitor), '', 'the counters of fast-path overflows add up after cancelled queries');

# ---- Every kind of PGPROC in use at once ----

# Each prepared transaction takes a PGPROC.
for my $gid (qw(first second))
{
	$client->query("BEGIN; PREPARE TRANSACTION '$gid'");
}

# The cost limit of this table keeps the only autovacuum worker busy for a long time. The statistics are flushed so that
# autovacuum sees the inserted rows at once.
$client->query(<<'SQL');
CREATE TABLE measurements WITH (autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1)
AS SELECT generate_series(1, 500000)
SQL
$client->query('SELECT pg_stat_force_next_flush()');
$node->append_conf('postgresql.conf', "autovacuum = on\nautovacuum_naptime = 1");
$node->reload;

# These sessions take the remaining connections and both WAL senders. Two parallel queries take the last worker slots.
my @parallel_leaders = map { session($node) } 1 .. 2;
my @idle_clients = map { session($node) } 1 .. 2;
my @wal_senders = map { session($node, replication => 'true') } 1 .. 2;
for my $leader (@parallel_leaders)
{
	$leader->query(force_parallel($node));
	$leader->start('SELECT pg_sleep(1000)');
}

# The board (our shared memory segment) has a backend entry for each PGPROC. pg_fast_pins has a row for each backend
# entry in use, so the join leaves only the processes that have taken their entry.
my $backend_entries_by_type = <<'SQL';
SELECT backend_type, count(*) FROM pg_fast_titles() JOIN pg_fast_pins USING (pid) GROUP BY 1 ORDER BY 1
SQL
my @expected_entries = (
	'autovacuum launcher|1',
	'autovacuum worker|1',
	'client backend|6',
	'impostor|1',
	'logical replication launcher|1',
	'parallel worker|2',
	'pg_fastpaths blocker finder|1',
	'pg_fastpaths collector|1',
	'walsender|2');
eventually_is(
	sub { $monitor->query($backend_entries_by_type) },
	join("\n", @expected_entries),
	'with every PGPROC in use, every backend has a backend entry');
eventually_ok(
	sub {
		my $listed_pids = $monitor->query('SELECT pid FROM pg_fast_titles() ORDER BY 1');
		my @child_pids = sort { $a <=> $b } postmaster_children($node);
		return $listed_pids eq join("\n", @child_pids);
	},
	"with every PGPROC in use, pg_fast_titles() lists exactly the postmaster's children");

# A parallel worker sends its errors to the leader through the protocol functions that we wrap.
for my $leader (@parallel_leaders)
{
	$monitor->query('SELECT pg_cancel_backend(' . $leader->pid . ')');
	$leader->outcome;
}
like($parallel_leaders[0]->error_of('SELECT 1 / (random() * 0)::int'),
	qr/division by zero/, "a parallel worker's error reaches the client");
$node->append_conf('postgresql.conf', 'autovacuum = off');

# ---- A killed collector ----

# The collector is attached to shared memory, so the postmaster treats its death as a crash and restarts the server.
kill 'KILL', $collector_pid;
wait_for_exit($monitor->pid);
$node->poll_query_until('postgres', 'SELECT true');
$monitor = session($node);
isnt(collector_pid_of($monitor), $collector_pid, 'a new collector runs after the collector was killed');
like(scalar fastps($node, '--crash'),
	qr/First to die: .*pg_fastpaths collector.*PID $collector_pid/, '--crash names the killed collector');
$monitor->query("COMMIT PREPARED '$_'") for qw(first second);
my $board = $monitor->query('SELECT board FROM pg_fast_info');
$monitor->close;

# ---- Shutdowns ----

# The postmaster logs "issuing SIGKILL to recalcitrant children" if a process does not exit when it is told to.
for my $mode (qw(smart fast immediate))
{
	my $log_offset = -s $node->logfile;
	$node->stop($mode);
	unlike(slurp_file($node->logfile, $log_offset),
		qr/recalcitrant|abnormal|terminated by signal/, "no process has to be killed at a stop in $mode mode");
	is_deeply([ glob "$board*" ], [], "a stop in $mode mode leaves no board");
	$node->start;
}

# ---- A board that cannot be created ----

# A directory has the board's name. The server must start all the same, with a board in anonymous shared memory.
$node->stop;
mkdir $board;
$node->start;
rmdir $board;
like(slurp_file($node->logfile), qr/could not create its board/, "the server warns when the board's name is taken");
SKIP:
{
	skip 'only a forked child can use an anonymous board', 3 unless children_are_forked();
	is(query($node, 'SELECT board FROM pg_fast_info'), 'NULL', 'an anonymous board has no file name');
	is(query($node, 'SELECT lock_tap FROM pg_fast_info'), 't', 'lock requests can be observed with an anonymous board');
	cmp_ok(query($node, 'SELECT count(*) FROM pg_fast_titles()'),
		'>', 3, 'pg_fast_titles() lists several processes with an anonymous board');
}

done_testing();
