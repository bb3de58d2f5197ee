# This file tests pg_fast_check(), which says whether a statement's locks fit the fast-path slots. The answers are
# compared with pg_locks, and must not depend on what the connection or the transaction has done before.
# An "overflow" is a lock that finds no free slot, and "kind" names the cause of the overflows.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('check');
set_up_cases($node, qw(unpruned_partitions many_indexes twenty_tables one_group));
my $monitor = session($node);
$monitor->query(<<'SQL');
CREATE ROLE ann LOGIN;
CREATE TABLE note (id serial, event int, day int, FOREIGN KEY (event, day) REFERENCES event);
CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
CREATE FUNCTION count_day(d int) RETURNS bigint LANGUAGE plpgsql
  AS 'BEGIN RETURN (SELECT count(*) FROM event WHERE day = d); EXCEPTION WHEN others THEN END';
SQL

# Returns pg_fast_check()'s answer as "FITS|LOCKS|OVERFLOWS|KIND". With execute => 1, pg_fast_check() also executes the
# statement, instead of only planning it.
sub fast_check_answer
{
	my ($session, $sql, %options) = @_;
	my $arguments = '$q$' . $sql . '$q$';
	$arguments .= ', true' if $options{execute};
	return $session->query("SELECT fits, locks, overflows, kind FROM pg_fast_check($arguments)");
}
my $unknown_answer = 'NULL|NULL|NULL|NULL';

# Really runs a statement in a session with warm caches, and returns "FITS|LOCKS|OVERFLOWS" according to pg_locks. The
# session blocks on an advisory lock while pg_locks is read.
sub observe_in_pg_locks
{
	my ($sql) = @_;

	# pg_fast_check() gives nested queries generic plans, so this session does too.
	my $session = session($node, plan_cache_mode => 'force_generic_plan');
	my $pid = $session->pid;

	# An INSERT releases its index locks when it ends, so a trigger has to block the INSERT just before that.
	my ($target_table) = $sql =~ /INSERT INTO (\w+)/;
	$monitor->query("CREATE TRIGGER pause AFTER INSERT ON $target_table EXECUTE FUNCTION pause()") if $target_table;

	# Fill the catalog caches, but keep no plan, because pg_fast_check() counts the locks of planning too.
	$session->query("BEGIN; $sql; ROLLBACK; DISCARD PLANS");

	$monitor->query('SELECT pg_advisory_lock(1)');
	$session->start("BEGIN; $sql; SELECT pg_advisory_xact_lock(1)");
	wait_for_lock($monitor, $pid);
	my $observed = $monitor->query(<<"SQL");
SELECT bool_and(fastpath), count(*), count(*) FILTER (WHERE NOT fastpath)
FROM pg_locks WHERE locktype = 'relation' AND pid = $pid
SQL
	$monitor->query('SELECT pg_advisory_unlock(1)');

	$session->finish;
	$session->query('ROLLBACK');
	$session->close;
	$monitor->query("DROP TRIGGER pause ON $target_table") if $target_table;
	return $observed;
}

# ---- Agreement with pg_locks ----

# The expected kind is NULL if the statement fits. This server has 16 slots before PostgreSQL 18, and 64 from 18 on.
# The INSERTs use random negative ids to avoid duplicate keys when they are repeated.
my $has_16_slots = major_version($node) < 18;
my @statements = (
	{ name => 'a query on one partition', sql => 'SELECT * FROM event WHERE day = 3', kind => 'NULL' },
	{ name => 'a query on all partitions', sql => case_sql('unpruned_partitions'), kind => 'unpruned_partitions' },
	{
		name => 'a query on a table with 21 indexes',
		sql => case_sql('many_indexes'),
		kind => $has_16_slots ? 'planner_indexes' : 'NULL'
	},
	{
		name => 'a query on 20 tables in one group of slots',
		sql => case_sql('one_group'),
		kind => $has_16_slots ? 'many_tables' : 'slot_group'
	},
	{
		name => 'a planned INSERT into a table with 21 indexes',
		sql => 'INSERT INTO project VALUES (-1 - random() * 1e9)',
		kind => $has_16_slots ? 'written_indexes' : 'NULL'
	},
	{
		name => 'an executed INSERT into a table with 21 indexes',
		sql => 'INSERT INTO project VALUES (-2 - random() * 1e9)',
		execute => 1,
		kind => $has_16_slots ? 'written_indexes' : 'NULL'
	},
	{
		name => 'an INSERT into all partitions',
		sql => 'INSERT INTO event SELECT -1 - random() * 1e9, generate_series(0, 39)',
		execute => 1,
		kind => 'partition_routing'
	},
	{
		name => 'an INSERT directly into one partition',
		sql => 'INSERT INTO event_3 VALUES (-1 - random() * 1e9, 3)',
		execute => 1,
		kind => 'NULL'
	},
	{
		name => 'an INSERT that checks a foreign key',
		sql => 'INSERT INTO note (event, day) VALUES (3, 3)',
		execute => 1,
		kind => 'foreign_key'
	},
	{ name => 'a query in PL/pgSQL', sql => 'SELECT count_day(3)', execute => 1, kind => 'generic_plan' });

for my $statement (@statements)
{
	my $name = $statement->{name};
	my $sql = $statement->{sql};
	my $expected = observe_in_pg_locks($sql) . "|$statement->{kind}";
	my $session = session($node);
	my $check = sub { fast_check_answer($session, $sql, execute => $statement->{execute}) };

	is($check->(), $expected, "the check of $name agrees with pg_locks on a fresh connection");

	# Six more checks go past the point at which the server may switch to generic plans.
	my @repeated_answers = map { $check->() } 1 .. 6;
	is_deeply(\@repeated_answers, [ ($expected) x 6 ], "repeated checks of $name agree with pg_locks");

	$session->query("BEGIN; $sql; $FILL_SLOTS; SELECT FROM event");
	is($check->(), $expected, "the check of $name agrees with pg_locks in a transaction that already holds locks");
	$session->query('ROLLBACK');
	$session->close;
}

# ---- Locks that a plan does not show ----

# A foreign key is checked only during execution, and a deferred foreign key only at the commit.
my $session = session($node);
is(fast_check_answer($session, 'INSERT INTO note VALUES (1, 3, 3)'),
	$unknown_answer, 'without execute, the answer for an INSERT that checks a foreign key is unknown');
$session->query(<<'SQL');
BEGIN;
CREATE TABLE deferred_note (event int, day int, FOREIGN KEY (event, day) REFERENCES event INITIALLY DEFERRED);
SQL
my $deferred_insert = 'INSERT INTO deferred_note VALUES (3, 3)';
is(fast_check_answer($session, $deferred_insert, execute => 1),
	$unknown_answer, 'the answer for an INSERT with a deferred foreign key is unknown');
$session->query('SET CONSTRAINTS ALL IMMEDIATE');
like(fast_check_answer($session, $deferred_insert, execute => 1),
	qr/^f\|\d+\|\d+\|/, 'after SET CONSTRAINTS ALL IMMEDIATE, the locks of a deferrable foreign key are counted');
$session->query('ROLLBACK');

# A parameter has no value, so the partitions cannot be pruned.
is($session->query(q{SELECT kind FROM pg_fast_check('SELECT FROM event WHERE day = $1')}),
	'generic_plan', 'a statement with a parameter is checked with its generic plan');

# Each of these statements would lock two relations: the table, and the sequence of its identity column.
$session->query('CREATE TABLE ticket (id int GENERATED ALWAYS AS IDENTITY, n int)');
is(fast_check_answer($session, 'WITH x AS (INSERT INTO ticket (n) VALUES (1)) SELECT'),
	't|2|0|NULL', 'the sequence of an identity column is counted for an INSERT inside WITH');
my $merge = 'MERGE INTO ticket USING (SELECT) s ON false WHEN NOT MATCHED THEN INSERT (n) VALUES (1)';
is(fast_check_answer($session, $merge),
	't|2|0|NULL', 'the sequence of an identity column is counted for a MERGE');

# insert_duplicate() catches an error, and the rollback releases the locks of its INSERT.
#
# insert_then_read() reaches its peak of 22 locks during its INSERT: the table and its 21 indexes. It locks sequences
# and further tables only after the INSERT has released the indexes.
$session->query(<<'SQL');
CREATE SEQUENCE s1;
CREATE SEQUENCE s2;
CREATE SEQUENCE s3;
CREATE FUNCTION insert_duplicate() RETURNS void LANGUAGE plpgsql
  AS 'BEGIN INSERT INTO project VALUES (1), (1); EXCEPTION WHEN unique_violation THEN END';
CREATE FUNCTION insert_then_read() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO project VALUES (-1 - random() * 1e9);
  PERFORM nextval('s1'), nextval('s2'), nextval('s3');
  PERFORM FROM branch1, branch2, branch3, branch4, branch5, branch6, branch7, branch8, branch9, ticket LIMIT 0;
END $$;
SQL
is(fast_check_answer($session, 'SELECT insert_duplicate()', execute => 1),
	$unknown_answer, 'the answer is unknown if a caught error has released locks');
like(fast_check_answer($session, 'SELECT insert_then_read()', execute => 1),
	qr/^.\|22\|/, 'later locks on sequences do not change the peak number of locks');

# A function plans a query on a view at each call, and the view alternates between two definitions. Each check must
# describe the current plan, and not the plan of the previous check. The condition "region + 0 = 1" hides the partition
# key in an expression (wrapped_key), and "amount + 0 = 1" does not mention the key (unpruned_partitions).
$session->query(<<'SQL');
CREATE FUNCTION read_view() RETURNS void LANGUAGE plpgsql AS $$BEGIN EXECUTE 'SELECT count(*) FROM some_sales'; END$$;
CREATE TABLE sale (region int, amount int) PARTITION BY LIST (region);
SQL
$session->query(join '', map { "CREATE TABLE sale$_ PARTITION OF sale FOR VALUES IN ($_);" } 1 .. 80);
my @reported_kinds;
for my $column (('region', 'amount') x 10)
{
	$session->query("CREATE OR REPLACE VIEW some_sales AS SELECT * FROM sale WHERE $column + 0 = 1");
	my ($kind) = fast_check_answer($session, 'SELECT read_view()', execute => 1) =~ /(\w+)$/;
	push @reported_kinds, $kind;
}
is_deeply(
	\@reported_kinds,
	[ ('wrapped_key', 'unpruned_partitions') x 10 ],
	'each check describes the current plan of a dynamic query');

# ---- Arguments and errors ----

# Ask pg_fast_lock_sizing how many slots a query needs, and then check the query at settings around that number.
my $unpruned_query = case_sql('unpruned_partitions');
my $quoted_query = '$$' . $unpruned_query . '$$';
$session->query($unpruned_query);
$session->query('SELECT pg_fast_reset()');
$session->query($unpruned_query);
my $needed_slots = $session->query('SELECT min(slots) FROM pg_fast_lock_sizing WHERE overflowed_transactions = 0');
my $half_of_needed = $needed_slots / 2;

# Checks the unpruned query as if max_locks_per_transaction were $max_locks, and returns "FITS|SLOTS".
sub fits_and_slots
{
	my ($max_locks) = @_;
	return $session->query("SELECT fits, slots FROM pg_fast_check($quoted_query, max_locks => $max_locks)");
}
is(fits_and_slots($half_of_needed),
	"f|$half_of_needed", 'a query does not fit half of the slots that pg_fast_lock_sizing asks for');
is(fits_and_slots($half_of_needed + 1),
	"t|$needed_slots", 'a query fits when max_locks rounds up to the slots that pg_fast_lock_sizing asks for');
is(fits_and_slots(100_000), 't|16384', 'a very large max_locks gives the maximum of 16384 slots');

# Each of these calls raises an error, which must leave no trace in the session. In the arguments, "true" or "false" is
# the parameter "execute", and the number after it is max_locks.
my @failing_calls = (
	{ name => 'max_locks below 10', arguments => "'SELECT', false, 9", error => qr/at least 10/ },
	{ name => 'a NULL query', arguments => 'NULL', error => qr/must not be NULL/ },
	{ name => 'two statements', arguments => "'SELECT; SELECT'", error => qr/exactly one/ },
	{ name => 'a statement that has no plan', arguments => "'LOCK event'", error => qr/no plan/ },
	{ name => 'COPY', arguments => q{$$COPY event FROM '/dev/null'$$, true}, error => qr/COPY/ },
	{ name => 'a nested check', arguments => q{$$SELECT pg_fast_check('SELECT')$$, true}, error => qr/itself/ },
	{ name => 'a division by zero', arguments => "'SELECT 1 / random()::int / 0', true", error => qr/division/ });
for my $call (@failing_calls)
{
	my $error = $session->error_of("SELECT pg_fast_check($call->{arguments})");
	like($error, $call->{error}, "pg_fast_check() raises an error for $call->{name}");
}
is($session->query('SHOW plan_cache_mode'), 'auto', 'failed checks leave plan_cache_mode unchanged');
is(fast_check_answer($session, 'SELECT'), 't|0|0|NULL', 'failed checks do not affect the next check');

like(
	session($node, user => 'ann')->error_of("SELECT pg_fast_check('TABLE event')"),
	qr/permission denied/,
	'pg_fast_check() needs the privileges of the checked query');

# Unlike pg_fast_check(), pg_fast_explain() cannot list the locks that the transaction already holds. Call it twice in
# one transaction, and collect the messages of the NoticeResponses.
my @warnings;
$session->on_message(
	sub {
		my ($type, $body) = @_;
		return if $type ne 'N';    # NoticeResponse
		my ($message) = $body =~ /\0M([^\0]*)/;    # the field M is the primary message
		push @warnings, $message;
	});
$session->query("BEGIN; SELECT count(*) FROM pg_fast_explain($quoted_query)");
is("@warnings", '', 'pg_fast_explain() does not warn in a transaction that holds no locks');
$session->query("SELECT count(*) FROM pg_fast_explain($quoted_query); COMMIT");
my $lock_count = unpruned_case_lock_count($node);
like(
	"@warnings",
	qr/^the list is incomplete: $lock_count locks .* held already$/,
	'pg_fast_explain() warns about the locks that the transaction already holds');

# Run the example of a pgTAP test that the documentation refers to.
SKIP:
{
	my $has_pgtap = $session->query("SELECT count(*) FROM pg_available_extensions WHERE name = 'pgtap'");
	skip 'this needs pgTAP', 1 unless $has_pgtap;
	$session->query('CREATE EXTENSION pgtap');
	my $output = run_program('psql', '-XAtq', '-d', $node->connstr('postgres'), '-f', 'test/locks_pgtap.sql');
	is($output, <<'TAP', 'the example pgTAP test of pg_fast_check() passes');
1..3
ok 1 - the fixtures are there
ok 2 - one day fits
ok 3 - all days do not
TAP
}

done_testing();
