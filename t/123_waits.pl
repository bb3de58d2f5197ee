# Tests how pg_fast_waits and pg_fastps describe what a process waits for, against pg_locks and pg_blocking_pids().
# It also tests how --blockers lays out a tree with many waiters.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use Encode 'encode';

my $node =
  start_node('waits', 'max_connections = 40', 'superuser_reserved_connections = 0', 'max_prepared_transactions = 1');
my $monitor = session($node);
$monitor->query('CREATE DATABASE shop');
$monitor->query("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
$monitor->query('CREATE ROLE ann LOGIN');
$monitor->query('CREATE ROLE bob LOGIN');

my $create_orders =
  'CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1); GRANT ALL ON orders TO PUBLIC';
my $table_with_escape = qq{"a b"."x""\e"};
my $latin1_table = qq{"caf\xe9"};
my $latin1_table_in_utf8 = qq{"caf\xc3\xa9"};
$monitor->query($create_orders);
query($node, qq{$create_orders; CREATE SCHEMA "a b"; CREATE TABLE $table_with_escape ()}, database => 'shop');
query($node, "CREATE TABLE $latin1_table ()", database => 'latin');

# Makes one session wait for another, and returns the holder and the waiter. Each runs its statement in a transaction.
#
# Options:
#   holder_runs, waiter_runs  The two statements.
#   database                  The database of both sessions, by default "shop".
#   waiter_role               The role of the waiter, by default the superuser.
sub start_lock_wait
{
	my %options = @_;
	my $database = $options{database} // 'shop';
	my %waiter_login = $options{waiter_role} ? (user => $options{waiter_role}) : ();

	my $holder = session($node, database => $database);
	$holder->query("BEGIN; $options{holder_runs}");
	my $waiter = session($node, database => $database, %waiter_login);
	$waiter->start("BEGIN; $options{waiter_runs}");
	wait_for_lock($monitor, $waiter->pid);
	return ($holder, $waiter);
}

# Returns the waits_for column of pg_fastps --json, as UTF-8 bytes.
sub wait_description
{
	my ($waiter) = @_;
	my $description = fastps_json_for_pid($node, $waiter->pid)->{waits_for} // 'unknown';
	return encode('UTF-8', $description);
}

# Returns how many processes a session blocks, according to pg_fastps.
sub blocked_count
{
	my ($session) = @_;
	return fastps_json_for_pid($node, $session->pid)->{blocks};
}

# Returns columns of the waiter's row in pg_fast_waits, as the monitor sees them.
sub wait_columns
{
	my ($waiter, $columns) = @_;
	return $monitor->query("SELECT $columns FROM pg_fast_waits WHERE pid = " . $waiter->pid);
}

# Start a wait for each kind of lock. All of these waits go on at the same time. "description" is what the waits_for
# column of pg_fastps must show.
my @cases = (
	{
		name => 'a table',
		database => 'postgres',
		holder_runs => 'TABLE orders',
		waiter_runs => 'LOCK orders',
		description => qr/^AccessExclusiveLock on orders$/
	},
	{
		name => 'a row',
		holder_runs => 'UPDATE orders SET id = 1',
		waiter_runs => 'DELETE FROM orders',
		description => qr/^a row of orders$/
	},
	{
		# This holder locks nothing. The waiter queues behind the waiter of the previous case.
		name => 'a row that already has a waiter',
		holder_runs => 'SELECT 1',
		waiter_runs => 'UPDATE orders SET id = 1',
		description => qr/^a row of orders$/
	},
	{
		name => 'a duplicate key',
		holder_runs => 'INSERT INTO orders VALUES (2)',
		waiter_runs => 'INSERT INTO orders VALUES (2)',
		description => qr/^ShareLock on transaction \d+$/
	},
	{
		name => 'a table with an escape character in its name',
		holder_runs => "LOCK $table_with_escape",
		waiter_runs => "TABLE $table_with_escape",
		description => qr/^AccessShareLock on \Q$table_with_escape\E$/
	},
	{
		name => 'a table with a LATIN1 name',
		database => 'latin',
		holder_runs => "LOCK $latin1_table",
		waiter_runs => "TABLE $latin1_table",
		description => qr/^AccessShareLock on $latin1_table_in_utf8$/
	},
	{
		name => 'a shared catalog',
		holder_runs => 'LOCK pg_shseclabel IN SHARE MODE',
		waiter_runs => 'DELETE FROM pg_shseclabel',
		description => qr/^RowExclusiveLock on pg_shseclabel$/
	},
	{
		name => 'an advisory lock with one key',
		holder_runs => 'SELECT pg_advisory_xact_lock(-5000000000)',
		waiter_runs => 'SELECT pg_advisory_xact_lock(-5000000000)',
		description => qr/^ExclusiveLock on advisory key -5000000000$/
	},
	{
		name => 'an advisory lock with two keys',
		holder_runs => 'SELECT pg_advisory_xact_lock(1, -2)',
		waiter_runs => 'SELECT pg_advisory_xact_lock_shared(1, -2)',
		description => qr/^ShareLock on advisory key \(1, -2\)$/
	},
	{
		name => 'a role',
		holder_runs => "COMMENT ON ROLE bob IS ''",
		waiter_runs => "COMMENT ON ROLE bob IS ''",
		description => qr/^ShareUpdateExclusiveLock on object \d+ of class 1260$/    # the OID of pg_authid
	});
my (%holder_of, %waiter_for);
for my $case (@cases)
{
	my $name = $case->{name};
	($holder_of{$name}, $waiter_for{$name}) = start_lock_wait(%$case);
}

# Use up the remaining connections, because the names of relations must be found even when no client can connect.
my @idle_sessions;
while (1)
{
	my $session = eval { session($node) };
	last unless $session;
	push @idle_sessions, $session;
}
like($@, qr/too many clients/, 'the server has no free connection');

for my $case (@cases)
{
	my $waiter = $waiter_for{ $case->{name} };
	eventually_like(sub { wait_description($waiter) }, $case->{description},
		"pg_fastps describes a wait for $case->{name}");
}
is( scalar fastps($node, '-o', 'waits_for=', '-p', $waiter_for{'a table with an escape character in its name'}->pid),
	qq{AccessShareLock on "a b"."x""?"\n},
	"the waits_for column shows an escape character in a table's name as a question mark");

# Compare pg_fast_waits with the server's own functions. A row that either side lacks counts as a difference.
my $waits_and_locks = 'pg_fast_waits waits FULL JOIN (SELECT * FROM pg_locks WHERE NOT granted) locks USING (pid)';
is($monitor->query("SELECT count(*) FROM $waits_and_locks"), scalar @cases, 'pg_fast_waits has one row for each wait');

my $pids_with_wrong_wait = $monitor->query(<<"SQL");
SELECT pid FROM $waits_and_locks
WHERE (kind, waits.mode, since) IS DISTINCT FROM ('lock', locks.mode, waitstart)
SQL
is($pids_with_wrong_wait, '', 'pg_fast_waits describes each lock request as pg_locks does');

# The column held_up_by lists the confirmed blockers, and the column candidates lists the possible blockers. A lock wait
# never has candidates.
my $pids_with_wrong_blockers = $monitor->query(<<"SQL");
SELECT pid FROM $waits_and_locks
WHERE (held_up_by, candidates) IS DISTINCT FROM
      (ARRAY(SELECT DISTINCT unnest(pg_blocking_pids(pid)) ORDER BY 1), '{}'::int[])
SQL
is($pids_with_wrong_blockers, '', 'pg_fast_waits names exactly the blockers that pg_blocking_pids() names');

# For a wait on a transaction id, pg_locks has no relation to compare with.
my $pids_with_wrong_object = $monitor->query(<<"SQL");
SELECT pid FROM $waits_and_locks
WHERE locktype <> 'transactionid'
  AND (datid, relid, block) IS DISTINCT FROM (nullif(database, 0), locks.relation, page::bigint)
SQL
is($pids_with_wrong_object, '', 'pg_fast_waits identifies each locked object as pg_locks does');

is(wait_columns($waiter_for{'a row'}, 'relation, block'),
	'orders|0', 'pg_fast_waits shows where a locked row is, even in another database');
is(wait_columns($waiter_for{'a table with a LATIN1 name'}, 'relation'),
	$latin1_table_in_utf8, "pg_fast_waits converts a table's name to the encoding of the current database");
is(wait_columns($waiter_for{'a duplicate key'}, 'datid, relid, relation, block'),
	'NULL|NULL|NULL|NULL', 'pg_fast_waits shows no table for a wait on a duplicate key');

# The holder of the row blocks the first waiter, which in turn blocks the second waiter.
is(blocked_count($holder_of{'a row'}), 2, 'the blocks column counts processes that are blocked indirectly');
is(blocked_count($waiter_for{'a row'}), 1, "the blocks column counts the process behind a row's first waiter");
is(blocked_count($waiter_for{'a row that already has a waiter'}), 0, 'the last waiter for a row blocks no process');
is(blocked_count($holder_of{'a row that already has a waiter'}), 0, 'a transaction with no row lock blocks no process');

# An ordinary role queries the wait of a superuser.
$monitor->query('SET ROLE ann');
is( wait_columns($waiter_for{'a table'}, 'kind, mode, relid, relation, since, held_up_by'),
	'NULL|NULL|NULL|NULL|NULL|NULL',
	"an ordinary role sees no details of another role's wait");
$monitor->query('RESET ROLE');
end_sessions(values %holder_of, values %waiter_for, @idle_sessions);

# An ordinary role waits in the database "shop", and queries its own wait from the database "postgres".
my ($holder, $waiter) =
  start_lock_wait(holder_runs => 'LOCK orders', waiter_runs => 'TABLE orders', waiter_role => 'ann');
my $wait_query = 'SELECT mode, relid IS NOT NULL, relation FROM pg_fast_waits';
eventually_is(sub { $monitor->query($wait_query) },
	'AccessShareLock|t|orders', "a superuser sees the name of another database's relation");
is(query($node, $wait_query, user => 'ann'),
	'AccessShareLock|t|NULL', "an ordinary role does not see the name of another database's relation");

# Rename the table while its old name is cached in our shared memory, and wait for the table again.
$holder->query('ALTER TABLE orders RENAME TO sales; COMMIT');
$waiter->outcome;
end_sessions($holder, $waiter);
($holder, $waiter) = start_lock_wait(holder_runs => 'LOCK sales', waiter_runs => 'TABLE sales');
eventually_is(sub { wait_description($waiter) },
	'AccessShareLock on sales', 'a renamed table is shown by its new name');
end_sessions($holder, $waiter);

# A prepared transaction, which is shown as pid 0, blocks a parallel worker. The leader counts as blocked too.
my $leader = session($node);
$monitor->query(<<'SQL');
CREATE FUNCTION read_orders() RETURNS int PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN PERFORM FROM orders; RETURN 1; END'
SQL
$leader->query("BEGIN; LOCK orders; PREPARE TRANSACTION 'forgotten'");
$leader->query(force_parallel($node));
$leader->start('SELECT read_orders()');
eventually_is(sub { $monitor->query('SELECT relation, held_up_by FROM pg_fast_waits') },
	"orders|{0}\norders|{0}", 'pg_fast_waits shows a parallel leader as blocked together with its worker');
eventually_like(sub { scalar fastps($node, '--blockers', '-o', 'pid=,blocks=') },
	qr/\A0 +2\n/, '--blockers counts both processes of a parallel query that a prepared transaction blocks');
$monitor->query("ROLLBACK PREPARED 'forgotten'");
$leader->finish;

# Two queues form. The first has one waiter. In the second, a query blocks an ALTER TABLE, which blocks 30 readers.
my ($advisory_holder, $advisory_waiter) = start_lock_wait(
	holder_runs => 'SELECT pg_advisory_xact_lock(1)',
	waiter_runs => 'SELECT pg_advisory_xact_lock(1)');
my ($report, $migration) =
  start_lock_wait(holder_runs => 'SELECT count(*) FROM sales', waiter_runs => 'ALTER TABLE sales ADD note int');
my @readers;
for my $number (1 .. 30)
{
	my $role = $number % 2 ? 'ann' : 'bob';
	my $reader = session($node, database => 'shop', application_name => 'web', user => $role);
	$reader->start("SELECT $number FROM sales");
	push @readers, $reader;
}

sub blocker_tree
{
	return scalar fastps($node, '--blockers', '-o', 'pid=,app=,role=,blocks=,waits_for=,query=');
}

my $report_pid = $report->pid;
my $migration_pid = $migration->pid;
my $advisory_holder_pid = $advisory_holder->pid;
my $advisory_waiter_pid = $advisory_waiter->pid;

# The columns are pid, application, role, number of blocked processes, lock and statement. A dash means "none".
my $tree_lines = join '\n',
  qr/$report_pid +- +\w+ +31 - +BEGIN; SELECT count.*/,
  qr/ \\_ $migration_pid +- +\w+ +30 AccessExclusiveLock on sales +BEGIN; ALTER.*/,
  qr/     \\_ .*/,
  qr/$advisory_holder_pid .*/,
  qr/ \\_ $advisory_waiter_pid .*/;
eventually_like(\&blocker_tree, qr/\A$tree_lines\n\z/, '--blockers lists the queue with the most waiters first');

# The readers have different roles, so the role column of the one line that stands for all of them has an asterisk.
eventually_like(
	\&blocker_tree,
	qr/^     \\_ \d+ and 29 more web \* +0 AccessShareLock on sales +such as SELECT \d+ FROM sales$/m,
	'--blockers collapses processes that wait for the same lock into one line');

my @reader_lines = fastps($node, '--blockers', '--unfold') =~ /AccessShareLock on sales/g;
is(scalar @reader_lines, 30, '--unfold gives each waiter its own line');

my $narrow_lines = join '\n',
  qr/PID +APP +XACT +BLOCKS STATE +QUERY/,
  qr/.* idle in transaction +BEGIN; SELECT count.*/,
  qr/.* wants AccessExclusiveLock on sales /;
like(scalar fastps($node, '--blockers', '--width', 120),
	qr/\A$narrow_lines/, '--blockers shows fewer columns on a narrow screen');

my (undef, $errors, $status) = fastps($node, '--unfold');
like($errors, qr/needs --blockers/, 'pg_fastps reports that --unfold needs --blockers');
is($status, 2, '--unfold without --blockers exits with 2');

# The blocker commits. One cycle of the collector (our background worker that samples all processes) must be enough to
# reset the number of processes that the report blocks.
$report->query('COMMIT');
wait_for_collector_cycle($monitor);
is(blocked_count($report), 0, 'a session that has released its locks blocks no process');

done_testing();
