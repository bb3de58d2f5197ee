# Overflows by database, query and relation, and in the log.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('attribution', @SIXTEEN_SLOTS, "shared_preload_libraries = 'pg_stat_statements, pg_fastpaths'");
set_up_cases($node, @CASES);
query($node, <<'SQL');
CREATE EXTENSION pg_stat_statements;
CREATE TABLE watched (i int);
CREATE TABLE gate (i int);
CREATE FUNCTION read_all() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM FROM event; RETURN NULL; END';
CREATE CONSTRAINT TRIGGER late AFTER INSERT ON watched INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION read_all();
CREATE FUNCTION in_worker() RETURNS bigint PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN PERFORM FROM event; RETURN 1; END';
SQL
my $monitor = session($node);
my $s = session($node);
my $twenty = case_sql('twenty_tables') =~ s/;\n//r;
my $placeholders = 0;
my $stored_twenty = $twenty =~ s/\n/ /gr =~ s/= 7/'= $' . ++$placeholders/ger;

# Runs the code once to warm up and once to count, and returns these columns of the rows by query.
sub by_query
{
	my ($columns, $code) = @_;
	my $run = ref $code ? $code : sub { $s->error_of($code) };
	$run->();
	$monitor->query('SELECT pg_fast_reset()');
	$run->();
	is(overflow_sum_mismatch($monitor), '', 'the sums agree');
	return $monitor->query(
		"SELECT $columns FROM (SELECT q.*, EXISTS (SELECT FROM pg_stat_statements WHERE (dbid, userid, queryid) = (datid, q.userid, query_id)) AS joins"
		  . ' FROM pg_fast_locks_by_query q) q ORDER BY overflows');
}

my $counts = 'joins, overflowed_calls, plan_overflows, exec_overflows, peak_locks';
is(by_query("$counts, query, last_overflow <= now()", $twenty), "t|1|24|0|40|$stored_twenty|t", 'analysis and planning');
is( $monitor->query('SELECT relation, root, overflows FROM pg_fast_locks_by_relation ORDER BY 1'),
	do {
		$s->query("BEGIN; $twenty");
		my $rows = $monitor->query("SELECT relation::regclass::text, rtrim(relation::regclass::text, '_pkey'), 1 FROM pg_locks"
			  . " WHERE locktype = 'relation' AND NOT fastpath ORDER BY 1");
		$s->query('COMMIT');
		$rows;
	},
	'the relations are those that pg_locks shows');
is(by_query('query', "SELECT 1; $twenty; SELECT 2"), $stored_twenty, 'one statement of several');
is(by_query($counts, sub { $s->parse($twenty)->bind->execute->sync->finish }), 't|1|24|0|40', 'Parse, Bind and Execute are one call');

$s->parse($twenty, 'wire')->sync->finish;
is(by_query($counts, sub { $s->bind('wire')->execute for 1 .. 2; $s->sync->finish }), 't|1|0|24|40', 'a cached plan');
is(by_query($counts, sub { $s->bind('wire')->execute->sync->finish for 1 .. 200 }), 't|200|0|4800|40', '... often enough to be striped');
is($monitor->query('SELECT query FROM pg_fast_locks_by_query'), $stored_twenty, '... keeps its text');
$s->query("PREPARE by_name AS $twenty");
is(by_query("$counts, query", 'EXECUTE by_name'), 't|1|0|24|40|EXECUTE by_name', 'EXECUTE has the id of the prepared statement');
is(by_query('joins, overflowed_calls, plan_overflows', 'LOCK event IN ACCESS SHARE MODE; SELECT 1'), 't|1|0', 'a utility statement');

my $insert = 'INSERT INTO watched VALUES (1)';
is(by_query('joins, overflowed_calls, query', $insert), 't|1|INSERT INTO watched VALUES ($1)', 'a trigger at commit');
is(by_query('joins, overflowed_calls, query', sub { $s->parse($insert)->bind->execute->sync->finish }), 't|1|INSERT INTO watched VALUES ($1)', '... also at Sync');
is(by_query('query', "BEGIN; $insert; COMMIT"), 'COMMIT', '... or at COMMIT');

$monitor->query(<<'SQL');
CREATE FUNCTION plans_badly() RETURNS int LANGUAGE plpgsql AS
  'BEGIN PERFORM 1 / 0; EXCEPTION WHEN division_by_zero THEN LOCK event IN ACCESS SHARE MODE; RETURN 1; END';
CREATE FUNCTION while_planning() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN plans_badly(); END';
SQL
is(by_query('plan_overflows, exec_overflows > 0', 'SELECT plans_badly()'), '0|t', 'an error that is caught ends the planning inside it');
is(by_query('plan_overflows > 0, exec_overflows', 'SELECT while_planning()'), 't|0', '... and not that around it');
is(by_query('query_id IS NOT NULL, plan_overflows', 'SELECT 1 / (day - 20) FROM event'), 't|' . (unpruned_case_lock_count($node) - 16), 'a statement that fails');
my $misspelled = "$twenty UNION TABLE missing";
is(by_query('query_id, plan_overflows >= 4, exec_overflows, query', $misspelled), "NULL|t|0|$stored_twenty UNION TABLE missing", '... before it has an id');

$monitor->query('CREATE ROLE app IN ROLE pg_read_all_data');
is(by_query('userid::regrole, joins', "SET LOCAL ROLE app; $twenty"), 'app|t', 'the role is the one that ran it');
is(by_query("userid = current_user::regrole, joins", "DO 'BEGIN SET LOCAL ROLE app; PERFORM FROM event; RESET ROLE; END'"), 't|t', '... whatever it became inside');

$s->query('SET track_activities = off; SET plan_cache_mode = force_generic_plan');
$s->parse('DELETE FROM event WHERE kind = $1', 'write')->sync->finish;
is(by_query('joins, overflowed_calls, plan_overflows', sub { $s->bind('write', -1)->execute->sync->finish }),
	't|1|0', 'a cached write whose id the server does not report');

$s->query('RESET ALL; SET compute_query_id = off');
is(by_query('query_id, left(query, 12)', sub { run_case($s, $_) for qw(twenty_tables many_indexes) }),
	"NULL|SELECT id FR\nNULL|SELECT balan", 'without query ids, the text tells queries apart');

# Describe takes locks and begins no statement, nor does a syntax error, whose text lands where the last one lay.
$s->parse($twenty, 'described')->sync->finish;
my $after_describe = sub {
	$s->query("SELECT '${\ ('x' x 500)}'; SELECT 'further on'");
	$s->message('D', "Sdescribed\0")->error_of('oops');
};
is(by_query('query', $after_describe), 'NULL', 'a message with a syntax error has no text, neither its own nor a part at the place of the last statement');

$s->query(force_parallel($node));
is(by_query('overflowed_calls, query, overflows > 100', 'SELECT in_worker();'), '1|SELECT in_worker()|t', 'without query ids, a worker overflows for its leader');
is(by_query('overflowed_calls, query, overflows > 100', 'SELECT 1; SELECT in_worker(); SELECT 2'), '1|SELECT in_worker()|t',
	'without query ids, a worker and its leader agree on one statement of several');
$s->query('RESET compute_query_id');
is(by_query('joins, overflowed_calls, query, overflows > 100', 'SELECT in_worker()'), 't|1|SELECT in_worker()|t', 'a worker overflows for its leader');
is(by_query('joins, overflowed_calls', case_sql('unpruned_partitions')), 't|1', 'leader and worker together are one call');

$s->query('CREATE PROCEDURE undone() LANGUAGE plpgsql AS $$ BEGIN PERFORM in_worker(); ROLLBACK; END $$');
is(by_query('overflowed_calls, query', 'CALL undone()'), '1|CALL undone()', '... also if a procedure rolls back after it');

# The workers of a cancelled query are stopped, and report, after their leader has.
$monitor->query('SELECT pg_fast_reset()');
$s->start('SELECT in_worker(), pg_sleep(1000)');
wait_for($monitor, "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND backend_type = 'parallel worker'");
kill 'INT', $s->pid;
$s->outcome;
$s->query('RESET ALL');
is($monitor->query('SELECT count(*), sum(overflowed_calls) FROM pg_fast_locks_by_query') . overflow_sum_mismatch($monitor),
	'1|1', 'a parallel query that fails is one call, and the next statement is none');

# A statement that is under way, across a reset and until its backend is terminated.
my $locker = session($node);
for my $how (qw(reset terminate))
{
	my $victim = session($node);
	$locker->query('BEGIN; LOCK gate');
	$victim->start("$twenty UNION TABLE gate");
	wait_for_lock($monitor, $victim->pid);
	$monitor->query($how eq 'reset' ? 'SELECT pg_fast_reset()' : 'SELECT pg_terminate_backend(' . $victim->pid . ')');
	wait_for_exit($victim->pid) if $how eq 'terminate';
	$locker->query('COMMIT');
	$victim->outcome;
	is(overflow_sum_mismatch($monitor), '', "the sums agree after a $how in mid-statement");
}

$locker->query('BEGIN; LOCK event, project, branch20; DROP INDEX event_kind_idx');
run_case($s, 'long_transaction');
$monitor->query("SET lock_timeout = '1ms'");
is($monitor->error_of("TABLE $_"), 'no error', "$_ does not wait for a table") for qw(pg_fast_locks_by_relation pg_fast_lock_advice);
$monitor->query('RESET lock_timeout');
$locker->query('ROLLBACK');

query($node, 'CREATE DATABASE "two words"');
query($node, case_sql('one_group', $_), database => 'two words') for qw(setup txn);
is( $monitor->query(
		"SELECT count(relid) > 0, count(relation), count(root), sum(r.overflows) = max(d.overflows) FROM pg_fast_locks_by_relation r JOIN pg_fast_locks_by_database d USING (datid) WHERE datname = 'two words'"),
	't|0|0|t', "another database's relations have no names");
is($monitor->query("SELECT object FROM pg_fast_lock_advice WHERE kind = 'other_database'"), '"two words"', '... and the advice points there');

# The log.
sub logged
{
	my ($threshold, $code) = @_;
	$s->query("SET pg_fastpaths.log_min_overflows = $threshold");
	my $from = -s $node->logfile;
	$code->();
	my $log = slurp_file($node->logfile, $from);
	$s->query('RESET ALL');
	return join "\n", $log =~ /LOG:  fast-path overflows: (.*)/g;
}
my $lookup = case_sql('many_indexes') =~ s/;\n//r;
my $line = "6 of 22 lock requests  statement: $lookup";
$s->query($lookup);
is(logged(6, sub { $s->query($lookup) }), $line, 'a statement at the threshold is logged');
is(logged($_, sub { $s->query($lookup) }), '', "... but not at $_") for 7, -1;
is(logged(1, sub { $s->parse($lookup)->bind->execute->sync->finish }), $line, '... once over the extended protocol');
is(logged(1, sub { $s->parse($lookup)->bind->parse('SELECT')->bind->execute->sync->finish }), $line, '... and when it is abandoned');
is(logged(0, sub { $s->query('SELECT') }), '0 of 0 lock requests  statement: SELECT', 'zero logs all');
like(logged(1, sub { $s->error_of($misspelled) }), qr/^\d+ of \d+ lock requests  statement: SELECT balance/, 'a failed one is logged');

done_testing();
