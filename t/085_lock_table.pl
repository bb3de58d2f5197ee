# This file tests what we report about the shared lock table, on a server where that table is small. The counts of
# requests and of used entries are compared with pg_locks. Then statements fill the table, to test the advice about
# "out of shared memory". An "exhaustion" is a lock request that fails because the table is full.
use strict;
use warnings;
use lib 't/lib';
use Advice;
use Fastpaths;
use Test::More;

# The table of predicate locks is small too, and predicate locks are never promoted, so one query can fill that table.
my $node = start_node(
	'table',
	'max_connections = 10',
	'max_worker_processes = 2',
	'max_wal_senders = 0',
	'max_prepared_transactions = 1',
	'max_pred_locks_per_transaction = 10',
	'max_pred_locks_per_relation = 100000',
	'max_pred_locks_per_page = 100000');
my $monitor = use_node_for_advice($node);
my $session = session($node);

# Create a table with 25 x 50 partitions, and 1300 plain tables. One transaction could not lock them all, so they are
# created in batches.
$session->query(<<'SQL');
CREATE TABLE sample (batch int, tray int, a int, b int) PARTITION BY LIST (batch);
CREATE INDEX ON sample (a);
CREATE INDEX ON sample (b);
SQL
for my $batch (1 .. 25)
{
	$session->query(create_partitions_sql('sample', 'IN (?) PARTITION BY LIST (tray)', $batch)
		  . create_partitions_sql("sample_$batch", 'IN (?)', 1 .. 50));
}
my @staging_tables = map { "staging$_" } 1 .. 1300;
my @tables_to_create = @staging_tables;
while (@tables_to_create)
{
	my @batch = splice @tables_to_create, 0, 100;
	$session->query(join '', map { "CREATE TABLE $_ ();" } @batch);
}

sub reset_statistics
{
	return $monitor->query('SELECT pg_fast_reset()');
}

# Returns the value of an expression over the only row of pg_fast_lock_table.
sub lock_table_value
{
	my ($expression) = @_;
	return $monitor->query("SELECT $expression FROM pg_fast_lock_table");
}

# ---- Requests and usage ----

# A transaction holds locks of several types. Both sessions first run their queries once, so that filling their caches
# adds no requests to the counts.
my $take_locks = <<'SQL';
BEGIN;
SELECT pg_advisory_xact_lock(i), txid_current() FROM generate_series(1, 300) i;
LOCK staging1, staging2;
SELECT FROM sample_1;
SQL
my $pid = $session->pid;
my $locks_by_type = "SELECT locktype, count(*) FROM pg_locks WHERE NOT fastpath AND pid = $pid GROUP BY 1 ORDER BY 1";
my $requests_by_type = 'SELECT * FROM pg_fast_shared_locks WHERE requests > 0 ORDER BY 1';
$session->query($take_locks);
$session->query('COMMIT');
$monitor->query($_) for $locks_by_type, $requests_by_type, 'TABLE pg_fast_lock_table';

reset_statistics();
$session->query($take_locks);
is( $monitor->query($requests_by_type),
	$monitor->query($locks_by_type),
	'pg_fast_shared_locks has as many requests of each lock type as pg_locks has locks');
my $held_locks = $monitor->query('SELECT count(*) FROM pg_locks WHERE NOT fastpath');
is(lock_table_value('used'), $held_locks, 'the number of used entries agrees with pg_locks');

# The server makes room for max_locks_per_transaction locks for each process and each prepared transaction. The special
# workers are the autovacuum launcher and, from 17 on, the replication slot synchronization worker.
my $special_workers = major_version($node) < 17 ? 1 : 2;
my $autovacuum_setting = major_version($node) < 18 ? 'autovacuum_max_workers' : 'autovacuum_worker_slots';
my $possible_lock_holders = $special_workers;
for my $setting (qw(max_connections max_worker_processes max_prepared_transactions), $autovacuum_setting)
{
	$possible_lock_holders += $monitor->query("SHOW $setting");
}
my $max_locks_per_transaction = 64;    # the default of start_node()
is( lock_table_value('capacity'),
	$max_locks_per_transaction * $possible_lock_holders,
	"the capacity follows the formula in PostgreSQL's manual");

eventually_like(
	sub { scalar fastps($node, '--metrics') },
	qr/^pg_fastpaths_lock_table_used\S+ $held_locks$/m,
	'--metrics has the number of used entries');

# Take one more lock, let the collector (our background worker) sample the table, and then release all the locks.
# Waiting for two cycles allows for a cycle in which the collector does not sample the lock table.
$session->query('SELECT pg_advisory_xact_lock(0)');
wait_for_collector_cycle($monitor) for 1 .. 2;
$session->query('COMMIT');
is(lock_table_value('used'), 0, 'no entry is used after the commit');
is(lock_table_value('peak'), $held_locks + 1, 'the peak remains after the locks are released');
is(lock_table_value('peak_at < now()'), 't', 'the time of the peak is recorded');
is(lock_table_value('exhaustions, last_exhaustion'), '0|NULL', 'no exhaustion is recorded while the table has room');

# ---- Statements that find the table full ----

# Checks that a statement fails because the lock table is full, and that the failure is reported. Returns the row of
# advice. The arguments are:
#   name      a noun phrase that describes the statement
#   session   the session that runs the statement
#   sql       the statement
#   says      a pattern that the text of the advice must match
sub check_lock_table_failure
{
	my (%test) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $name = $test{name};

	reset_statistics();
	my $error = $test{session}->error_of($test{sql});
	like($error, qr/^out of shared memory.*max_locks/, "$name fails because the lock table is full");

	my @rows = advice_rows();
	my $row = $rows[0];
	is_deeply(
		select_columns(\@rows, qw(severity kind calls)),
		[ { severity => 'failing', kind => 'lock_table_full', calls => 1 } ],
		"$name gets one row of advice, of kind lock_table_full");
	like($row->{advice}, $test{says}, "the advice for $name has the expected text");
	like($row->{advice}, qr/lower bound/, "the advice for $name says that its lock count is a lower bound");

	is(lock_table_value('exhaustions'), 1, "$name counts as one exhaustion");
	is(lock_table_value('last_query_id'), $row->{query_id} // 'NULL', "last_query_id is the query id of $name");
	is(lock_table_value('peak > capacity / 2'), 't', "$name raises the peak above half of the capacity");
	return $row;
}

# Planning this query locks 1 + 25 + 1250 tables and two indexes of each, which makes 3828 locks.
my $unpruned_query = 'SELECT count(*) FROM sample WHERE a = 5';
my $unpruned_query_row = check_lock_table_failure(
	name => 'an unpruned query',
	session => $session,
	sql => $unpruned_query,
	says => qr/all of sample takes 3828 locks, .* Filter/);
is($unpruned_query_row->{object}, 'sample', 'the advice for an unpruned query is about the partitioned table');
is( $unpruned_query_row->{query},
	'SELECT count(*) FROM sample WHERE a = $1',
	'the advice for an unpruned query has the normalized query text');
is($session->error_of("$unpruned_query AND batch = 1"), 'no error', 'the query succeeds once it can be pruned');

# DDL and advisory locks fill the table too, and each needs different advice.
my $drop_tables = 'DROP TABLE ' . join(', ', @staging_tables);
my $drop_tables_row = check_lock_table_failure(
	name => 'a DROP of 1300 tables',
	session => $session,
	sql => $drop_tables,
	says => qr/in batches/);

my $advisory_loop = 'DO $$ BEGIN FOR i IN 1..6000 LOOP PERFORM pg_advisory_xact_lock(i); END LOOP; END $$';
my $advisory_loop_row = check_lock_table_failure(
	name => 'a loop of advisory locks',
	session => $session,
	sql => $advisory_loop,
	says => qr/fewer advisory locks/);
like(
	scalar fastps($node, '--metrics'),
	qr/^pg_fastpaths_lock_table_exhaustions_total\S+ 1$/m,
	'--metrics counts the exhaustion');

# A failure is reported even for a session whose lock requests are not counted.
my $untracked_session = session($node, 'pg_fastpaths.track_locks' => 'off');
check_lock_table_failure(
	name => 'a loop of advisory locks with track_locks off',
	session => $untracked_session,
	sql => $advisory_loop,
	says => qr/fewer advisory locks/);
$untracked_session->close;

# One session fills the table with session-level locks, which survive the error, and then releases only 30 of them.
reset_statistics();
$session->query(<<'SQL');
DO $$ BEGIN PERFORM pg_advisory_lock(i) FROM generate_series(1, 1000000) i; EXCEPTION WHEN out_of_memory THEN END $$
SQL
$session->query('SELECT pg_advisory_unlock(i) FROM generate_series(1, 30) i');
is(lock_table_value('exhaustions'), 1, 'an error that PL/pgSQL catches counts as an exhaustion');

# A modest query in another session then fails, and the advice must name the session that filled the table. A failing
# backend counts who holds the locks only if no backend has done so in the last 0.1 s, so wait for that long first.
wait_for($monitor, "SELECT clock_timestamp() > last_exhaustion + interval '0.1 s' FROM pg_fast_lock_table");
check_lock_table_failure(
	name => 'a small query after another session has filled the table',
	session => $monitor,
	sql => 'SELECT FROM sample_1',
	says => qr/others had filled.*pid $pid \(role \S+\) held \d{4}\./);
$session->query('SELECT pg_advisory_unlock_all()');
is($monitor->error_of('SELECT FROM sample_1'),
	'no error', 'the small query succeeds after the other session has released its locks');

# Three other kinds of failure must not be mistaken for a full lock table: a lock that is not available, a lock timeout,
# and a full table of predicate locks.
reset_statistics();
$session->query('SELECT pg_advisory_lock(1)');
$monitor->query_ignoring_error('SELECT pg_try_advisory_lock(1)');
$monitor->query_ignoring_error('SET LOCAL lock_timeout = 1; SELECT pg_advisory_lock(1)');
$session->query('SELECT pg_advisory_unlock(1)');
$session->query('CREATE TABLE big AS SELECT generate_series(1, 20000) i; CREATE INDEX ON big (i)');
my $predicate_lock_error = $session->error_of(<<'SQL');
SET TRANSACTION ISOLATION LEVEL SERIALIZABLE;
SET LOCAL enable_seqscan = off;
SELECT sum(i) FROM big WHERE i > 0;
SQL
like(
	$predicate_lock_error,
	qr/^out of shared memory.*max_pred_locks/,
	'too many predicate locks also raise "out of shared memory"');
is(lock_table_value('exhaustions'), 0, 'other lock failures do not count as exhaustions');
my @failing_rows = grep { $_->{severity} eq 'failing' } advice_rows();
is(scalar @failing_rows, 0, 'other lock failures get no advice with the severity "failing"');

# ---- The fixes ----

# The "fix" column of each row of advice has an ALTER SYSTEM that raises max_locks_per_transaction. Apply each fix to
# the original configuration, and run the statement again.
my @failures = (
	{ name => 'an unpruned query', row => $unpruned_query_row, sql => $unpruned_query },
	{ name => 'a DROP of 1300 tables', row => $drop_tables_row, sql => "BEGIN; $drop_tables; ROLLBACK" },
	{ name => 'a loop of advisory locks', row => $advisory_loop_row, sql => $advisory_loop });
my $is_setting_raised = 0;
for my $failure (@failures)
{
	run_sql_and_restart('ALTER SYSTEM RESET max_locks_per_transaction') if $is_setting_raised;
	my $mb_before = shared_memory_mb();
	$monitor = run_sql_and_restart($failure->{row}{fix});
	$is_setting_raised = 1;
	memory_grew_as_predicted_ok($failure->{row}, $mb_before, $failure->{name});
	is($monitor->error_of($failure->{sql}), 'no error', "$failure->{name} succeeds after $failure->{row}{fix}");
}

done_testing();
