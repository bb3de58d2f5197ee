# This file tests that each overflow is attributed to the right database, query and relation, and that statements with
# overflows are logged. An overflow is a lock request that finds none of the 16 fast-path slots free. Query ids are
# compared with pg_stat_statements, and relations with pg_locks.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('attribution', @SIXTEEN_SLOTS, "shared_preload_libraries = 'pg_stat_statements, pg_fastpaths'");
set_up_cases($node, @CASES);

# The table "event" has 40 partitions, so every statement that reads or locks the whole table overflows.
query($node, <<'SQL');
CREATE EXTENSION pg_stat_statements;
CREATE TABLE payments (i int);
CREATE TABLE orders (i int);
CREATE FUNCTION read_events() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM FROM event; RETURN NULL; END';
CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON payments INITIALLY DEFERRED
  FOR EACH ROW EXECUTE FUNCTION read_events();
CREATE FUNCTION in_worker() RETURNS bigint PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN PERFORM FROM event; RETURN 1; END';
SQL
my $monitor = session($node);
my $session = session($node);

# This query locks 20 tables and their 20 indexes, so 24 of its 40 requests overflow.
my $twenty_tables = case_sql('twenty_tables') =~ s/;\n//r;

# The extension stores the query on one line, with $1, $2 and so on in place of its constants.
my $twenty_tables_normalized = $twenty_tables =~ s/\n/ /gr;
$twenty_tables_normalized =~ s/= 7/= \$$_/ for 1 .. 20;

# Runs a scenario once to fill the caches, resets the statistics, and runs the scenario again. Then checks that the
# overflows by database, by query and by relation each add up to the total. The scenario is either code or SQL. SQL runs
# in $session, and may fail.
sub run_scenario
{
	my ($description, $sql_or_code) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $code = ref $sql_or_code ? $sql_or_code : sub { $session->query_ignoring_error($sql_or_code) };
	$code->();
	$monitor->query('SELECT pg_fast_reset()');
	$code->();
	is(overflow_sum_mismatch($monitor), '', "the overflow sums agree after $description");
	return;
}

# Returns columns of pg_fast_locks_by_query, with the fewest overflows first. The extra column in_pg_stat_statements
# says whether pg_stat_statements has a row with the same database, role and query id.
sub query_view_columns
{
	my ($columns) = @_;
	return $monitor->query(<<"SQL");
SELECT $columns
FROM (SELECT q.*,
             EXISTS (SELECT FROM pg_stat_statements s
                     WHERE (s.dbid, s.userid, s.queryid) = (q.datid, q.userid, q.query_id)) AS in_pg_stat_statements
      FROM pg_fast_locks_by_query q) queries
ORDER BY overflows
SQL
}

# Asserts that pg_fast_locks_by_query has exactly one row, which has the expected values. The keys of the hash are
# columns that query_view_columns() can return, or SQL expressions over those columns.
sub query_row_is
{
	my ($expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my %actual = map { $_ => query_view_columns($_) } keys %$expected;
	return is_deeply(\%actual, $expected, $name);
}

# Most scenarios expect these two values: the query id matches pg_stat_statements, and one call has overflowed.
my %one_call = (in_pg_stat_statements => 't', overflowed_calls => 1);

# ---- Simple and prepared statements ----

# A simple query takes all its locks during analysis and planning.
run_scenario('a simple query', $twenty_tables);
query_row_is({ %one_call, plan_overflows => 24, exec_overflows => 0, peak_locks => 40 },
	'the overflows of a simple query are counted as planning');
is(query_view_columns('query'), $twenty_tables_normalized, 'the text of a query is stored in normalized form');
is(query_view_columns('last_overflow <= now()'), 't', 'a query has the time of its last overflow');

# The query runs again in a transaction that stays open, so that pg_locks shows which relations found no slot.
# The column "root" is the table that a relation belongs to: branchN for the index branchN_pkey. Each relation has
# overflowed once.
my $counted_relations = $monitor->query('SELECT relation, root, overflows FROM pg_fast_locks_by_relation ORDER BY 1');
$session->query("BEGIN; $twenty_tables");
my $relations_in_lock_table = $monitor->query(<<'SQL');
SELECT relation::regclass::text, rtrim(relation::regclass::text, '_pkey'), 1
FROM pg_locks WHERE locktype = 'relation' AND NOT fastpath ORDER BY 1
SQL
$session->query('COMMIT');
is( $counted_relations, $relations_in_lock_table,
	'pg_fast_locks_by_relation has the relations that pg_locks shows outside the fast path');

run_scenario('a message with several statements', "SELECT 1; $twenty_tables; SELECT 2");
is( query_view_columns('query'),
	$twenty_tables_normalized, 'only the statement that overflowed is stored from a longer message');

run_scenario('an extended-protocol query', sub { $session->parse($twenty_tables)->bind->execute->sync->finish });
query_row_is({ %one_call, plan_overflows => 24, exec_overflows => 0, peak_locks => 40 },
	'the three messages of an extended-protocol query count as one call');

# A cached plan is locked without being planned. Of two runs in one transaction, only the first requests locks.
$session->parse($twenty_tables, 'cached')->sync->finish;
run_scenario(
	'a cached plan',
	sub {
		$session->bind('cached')->execute for 1 .. 2;
		$session->sync->finish;
	});
query_row_is({ %one_call, plan_overflows => 0, exec_overflows => 24, peak_locks => 40 },
	'the overflows of a cached plan are counted as execution');

# To reduce contention, the later calls of a frequent query are counted in a second hash table, which fewer backends
# share (see striped_table.h). The view must add up the counts from both tables.
run_scenario('200 calls of a cached plan', sub { $session->bind('cached')->execute->sync->finish for 1 .. 200 });
query_row_is(
	{
		in_pg_stat_statements => 't',
		overflowed_calls => 200,
		plan_overflows => 0,
		exec_overflows => 200 * 24,
		peak_locks => 40
	},
	'every call of a frequent query is counted');
is(query_view_columns('query'), $twenty_tables_normalized, 'a frequent query keeps its text');

# EXECUTE and LOCK are utility statements.
$session->query("PREPARE by_name AS $twenty_tables");
run_scenario('EXECUTE', 'EXECUTE by_name');
query_row_is({ %one_call, plan_overflows => 0, exec_overflows => 24, peak_locks => 40 },
	'EXECUTE is counted under the id of its prepared statement');
is(query_view_columns('query'), 'EXECUTE by_name', 'EXECUTE is stored with its own text');

run_scenario('a utility statement', 'LOCK event IN ACCESS SHARE MODE; SELECT 1');
query_row_is({ %one_call, plan_overflows => 0 }, 'the overflows of a utility statement are counted as execution');

# ---- Deferred triggers ----

# The trigger of this INSERT overflows when the transaction commits.
my $insert = 'INSERT INTO payments VALUES (1)';
my $insert_normalized = 'INSERT INTO payments VALUES ($1)';
run_scenario('a deferred trigger at an implicit commit', $insert);
query_row_is({ %one_call, query => $insert_normalized },
	'a deferred trigger at an implicit commit is attributed to the statement');

run_scenario('a deferred trigger at Sync', sub { $session->parse($insert)->bind->execute->sync->finish });
query_row_is({ %one_call, query => $insert_normalized }, 'a deferred trigger at Sync is attributed to the statement');

run_scenario('a deferred trigger at COMMIT', "BEGIN; $insert; COMMIT");
is(query_view_columns('query'), 'COMMIT', 'a deferred trigger at an explicit COMMIT is attributed to the COMMIT');

# ---- Errors ----

# catch_planning_error() catches an error that is raised while 1 / 0 is planned, and then overflows.
# call_while_planning() is immutable, so it is called while the top-level statement is being planned.
$monitor->query(<<'SQL');
CREATE FUNCTION catch_planning_error() RETURNS int LANGUAGE plpgsql AS
  'BEGIN PERFORM 1 / 0; EXCEPTION WHEN division_by_zero THEN LOCK event IN ACCESS SHARE MODE; RETURN 1; END';
CREATE FUNCTION call_while_planning() RETURNS int IMMUTABLE LANGUAGE plpgsql AS
  'BEGIN RETURN catch_planning_error(); END';
SQL
run_scenario('an error that is caught during execution', 'SELECT catch_planning_error()');
query_row_is({ plan_overflows => 0, 'exec_overflows > 0' => 't' },
	'overflows after a caught error in nested planning are counted as execution');

run_scenario('an error that is caught during planning', 'SELECT call_while_planning()');
query_row_is({ 'plan_overflows > 0' => 't', exec_overflows => 0 },
	'overflows after a caught error are counted as planning while the outer statement is being planned');

# This statement divides by zero during execution.
run_scenario('a statement that fails during execution', 'SELECT 1 / (day - 20) FROM event');
query_row_is({ 'query_id IS NOT NULL' => 't', plan_overflows => unpruned_case_lock_count($node) - 16 },
	'a statement that fails during execution is counted under its query id');

# This statement fails before the server has computed its query id. By then it has locked twenty tables, four more than
# there are slots.
my $fails_in_analysis = "$twenty_tables UNION TABLE missing";
run_scenario('a statement that fails during analysis', $fails_in_analysis);
query_row_is({ query_id => 'NULL', 'plan_overflows >= 4' => 't', exec_overflows => 0 },
	'a statement that fails during analysis is counted without a query id');
is( query_view_columns('query'),
	"$twenty_tables_normalized UNION TABLE missing",
	'a statement that fails during analysis is stored in normalized form');

# ---- Roles ----

# The role changes before a statement, and then inside a statement.
$monitor->query('CREATE ROLE app IN ROLE pg_read_all_data');
run_scenario('a change of role before a statement', "SET LOCAL ROLE app; $twenty_tables");
query_row_is({ 'userid::regrole' => 'app', in_pg_stat_statements => 't' },
	'a statement is attributed to the role that runs it');

run_scenario('a change of role inside a statement',
	"DO 'BEGIN SET LOCAL ROLE app; PERFORM FROM event; RESET ROLE; END'");
query_row_is({ 'userid = current_user::regrole' => 't', in_pg_stat_statements => 't' },
	'a statement that changes its role is attributed to the role that it began with');

# ---- Missing query ids ----

# With track_activities off, the server does not report the query id of a cached plan.
$session->query('SET track_activities = off; SET plan_cache_mode = force_generic_plan');
$session->parse('DELETE FROM event WHERE kind = $1', 'delete_kind')->sync->finish;
run_scenario('a cached DELETE', sub { $session->bind('delete_kind', -1)->execute->sync->finish });
query_row_is({ %one_call, plan_overflows => 0 }, 'with track_activities off, a cached DELETE still has its query id');

# With compute_query_id off, no statement has an id.
$session->query('RESET ALL; SET compute_query_id = off');
run_scenario('two queries without ids', sub { run_case($session, $_) for qw(twenty_tables many_indexes) });
is(query_view_columns('query_id'), "NULL\nNULL", 'with compute_query_id off, two queries are stored without ids');
is( query_view_columns('left(query, 12)'),
	"SELECT id FR\nSELECT balan",
	'queries without ids are told apart by their text');

# The extension must not apply a statement's offset within its message to a later, shorter message that the server
# stores at the same address. The session sends a long message whose last statement is at an offset of over 500 bytes,
# a Describe that overflows, and a four-byte message with a syntax error. Neither the Describe nor the syntax error
# begins a statement, so the overflows have no text.
$session->parse($twenty_tables, 'described')->sync->finish;
run_scenario(
	'a Describe that is followed by a syntax error',
	sub {
		my $padding = 'x' x 500;
		$session->query("SELECT '$padding'; SELECT 'further on'");
		$session->message('D', "Sdescribed\0");    # Describe the statement (S) named "described"
		$session->query_ignoring_error('oops');
	});
is( query_view_columns('query'),
	'NULL', 'the overflows of a Describe that is followed by a syntax error have no query text');

# ---- Parallel queries ----

# in_worker() overflows in a parallel worker. Query ids are still off, so the worker and the leader share a row
# only if both processes report the same statement text.
my %call_with_worker = (overflowed_calls => 1, query => 'SELECT in_worker()', 'overflows > 100' => 't');
$session->query(force_parallel($node));
run_scenario('a parallel query without an id', 'SELECT in_worker();');
query_row_is(\%call_with_worker, "without query ids, a worker's overflows are attributed to its leader's statement");

run_scenario('a parallel query among several statements', 'SELECT 1; SELECT in_worker(); SELECT 2');
query_row_is(\%call_with_worker,
	"without query ids, a worker's overflows are attributed to the right statement of a longer message");

# Query ids are on for the rest of this file.
$session->query('RESET compute_query_id');
run_scenario('a parallel query with an id', 'SELECT in_worker()');
query_row_is({ %call_with_worker, in_pg_stat_statements => 't' },
	"with query ids, a worker's overflows are attributed to its leader's statement");

run_scenario('a parallel query whose leader also overflows', case_sql('unpruned_partitions'));
query_row_is(\%one_call, 'a parallel query that overflows in two processes counts as one call');

$session->query(<<'SQL');
CREATE PROCEDURE read_and_roll_back() LANGUAGE plpgsql AS $$ BEGIN PERFORM in_worker(); ROLLBACK; END $$
SQL
run_scenario('a rollback in a procedure', 'CALL read_and_roll_back()');
query_row_is({ overflowed_calls => 1, query => 'CALL read_and_roll_back()' },
	'a procedure that rolls back after a parallel query counts as one call');

# When a parallel query is cancelled, the leader reports its overflows before the worker reports its own.
# The worker's overflows must not be counted as a second call, or for the leader's next statement.
$monitor->query('SELECT pg_fast_reset()');
$session->start('SELECT in_worker(), pg_sleep(1000)');
wait_for($monitor,
	"SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND backend_type = 'parallel worker'");
kill 'INT', $session->pid;
$session->outcome;    # waits for the cancellation error
$session->query('RESET ALL');
is( $monitor->query('SELECT count(*) FROM pg_fast_locks_by_query'),
	1, 'no overflow of a cancelled parallel query is attributed to the next statement');
is( $monitor->query('SELECT sum(overflowed_calls) FROM pg_fast_locks_by_query'),
	1, 'a cancelled parallel query counts as one call');
is(overflow_sum_mismatch($monitor), '', 'the overflow sums agree after a cancelled parallel query');

# ---- Interrupted statements ----

my $locker = session($node);

# Starts a statement that overflows and then waits for a lock. Passes the pid of its backend to $interrupt, lets the
# statement end, and checks that the overflow sums agree.
sub interrupt_statement
{
	my ($interruption, $interrupt) = @_;
	my $blocked = session($node);
	$locker->query('BEGIN; LOCK orders');
	$blocked->start("$twenty_tables UNION TABLE orders");
	wait_for_lock($monitor, $blocked->pid);
	$interrupt->($blocked->pid);
	$locker->query('COMMIT');
	$blocked->outcome;
	is(overflow_sum_mismatch($monitor), '', "the overflow sums agree after $interruption in the middle of a statement");
	return;
}

interrupt_statement('a reset', sub { $monitor->query('SELECT pg_fast_reset()') });
interrupt_statement(
	'a termination',
	sub {
		my ($pid) = @_;
		$monitor->query("SELECT pg_terminate_backend($pid)");
		wait_for_exit($pid);
	});

# ---- Names of relations ----

# Another session holds exclusive locks on several relations, including branch20, which has just overflowed. Reading the
# names of relations must not lock them. The case long_transaction uses only other tables, so it is not blocked. Its
# overflows give the advice more to report.
$locker->query('BEGIN; LOCK event, project, branch20; DROP INDEX event_kind_idx');
run_case($session, 'long_transaction');
$monitor->query("SET lock_timeout = '1ms'");
for my $view (qw(pg_fast_locks_by_relation pg_fast_lock_advice))
{
	is($monitor->error_of("TABLE $view"), 'no error', "reading $view does not wait for a locked table");
}
$monitor->query('RESET lock_timeout');
$locker->query('ROLLBACK');

# A query overflows in another database, whose catalogs the monitor cannot read. The database's name needs quotes.
query($node, 'CREATE DATABASE "two words"');
query($node, case_sql('one_group', 'setup'), database => 'two words');
query($node, case_sql('one_group'), database => 'two words');
my $from_other_database =
  "FROM pg_fast_locks_by_relation r JOIN pg_fast_locks_by_database d USING (datid) WHERE datname = 'two words'";
is($monitor->query("SELECT count(relid) > 0 $from_other_database"), 't', "another database's relations have OIDs");
is( $monitor->query("SELECT count(relation), count(root) $from_other_database"),
	'0|0', "another database's relations have no names");
is( $monitor->query("SELECT sum(r.overflows) = max(d.overflows) $from_other_database"),
	't', "the overflows of another database's relations add up to the overflows of that database");
is( $monitor->query("SELECT object FROM pg_fast_lock_advice WHERE kind = 'other_database'"),
	'"two words"', 'the advice names the other database in which queries overflow');

# ---- The server log ----

# Runs the code with log_min_overflows set in $session, and returns the messages about overflows that were logged
# meanwhile, without their common prefix.
sub logged_overflows
{
	my ($log_min_overflows, $code) = @_;
	$session->query("SET pg_fastpaths.log_min_overflows = $log_min_overflows");
	my $log_offset = -s $node->logfile;
	$code->();
	my $log = slurp_file($node->logfile, $log_offset);
	$session->query('RESET ALL');
	my @messages = $log =~ /LOG:  fast-path overflows: (.*)/g;
	return join "\n", @messages;
}

# With warm caches, this query locks a table and its 21 indexes, so 6 of its 22 requests overflow.
my $project_query = case_sql('many_indexes') =~ s/;\n//r;
my $project_query_message = "6 of 22 lock requests  statement: $project_query";
my $run_project_query = sub { $session->query($project_query) };
$run_project_query->();

is(logged_overflows(6, $run_project_query),
	$project_query_message, 'a statement with exactly log_min_overflows overflows is logged');
is(logged_overflows(7, $run_project_query),
	'', 'a statement with fewer than log_min_overflows overflows is not logged');
is(logged_overflows(-1, $run_project_query),
	'', 'with log_min_overflows = -1, a statement that overflows is not logged');
is( logged_overflows(1, sub { $session->parse($project_query)->bind->execute->sync->finish }),
	$project_query_message, 'an extended-protocol statement is logged once');
is( logged_overflows(1, sub { $session->parse($project_query)->bind->parse('SELECT')->bind->execute->sync->finish }),
	$project_query_message, 'a statement that is bound but never executed is logged once');
is( logged_overflows(0, sub { $session->query('SELECT') }),
	'0 of 0 lock requests  statement: SELECT',
	'with log_min_overflows = 0, a statement without overflows is logged');
like(
	logged_overflows(1, sub { $session->query_ignoring_error($fails_in_analysis) }),
	qr/^\d+ of \d+ lock requests  statement: SELECT balance/,
	'a statement that fails after it has overflowed is logged');

done_testing();
