# This file tests who can read the text of a statement after a change of role. If alice logs in and runs a statement
# after SET ROLE bob, the text belongs to alice, and must be hidden from bob.
# Query ids are compared with those that pg_stat_statements shows.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

# keep_constants stores statements as they were sent, so a test can search the views for the constant 'hunter2'.
my $node = start_node(
	'roles', @SIXTEEN_SLOTS,
	'pg_fastpaths.keep_constants = on',
	"shared_preload_libraries = 'pg_stat_statements, pg_fastpaths'");
set_up_cases($node, 'unpruned_partitions');    # creates the partitioned table "event"

# count_events() overflows the fast-path lock slots, so every statement that calls it is stored in
# pg_fast_locks_by_query.
query($node, <<'SQL');
CREATE EXTENSION pg_stat_statements;
CREATE ROLE app LOGIN IN ROLE pg_read_all_data;
CREATE ROLE pooler LOGIN IN ROLE app;
CREATE ROLE monitoring LOGIN IN ROLE pg_read_all_stats;
CREATE FUNCTION count_events() RETURNS bigint PARALLEL SAFE LANGUAGE plpgsql
  AS 'BEGIN RETURN (SELECT count(*) FROM event); END';
CREATE FUNCTION as_app() RETURNS bigint SET role = app LANGUAGE plpgsql AS 'BEGIN RETURN count_events(); END';
CREATE FUNCTION as_owner() RETURNS bigint SECURITY DEFINER LANGUAGE plpgsql AS 'BEGIN RETURN count_events(); END';
ALTER FUNCTION as_owner OWNER TO app;
SQL
my $superuser = session($node);
my $app = session($node, user => 'app');
my $monitor = session($node, user => 'monitoring');

# Returns whether any function of the extension shows the secret 'hunter2' to the session. pg_fast_reset() is not
# called, because it would erase the secret.
sub can_read_secret
{
	my ($session) = @_;
	my @calls = grep { !/reset/ } calls_of_all_functions($session);
	my @revealing_calls = grep { $session->query($_) =~ /hunter2/ } @calls;
	return @revealing_calls > 0;
}

my $set_parallel = force_parallel($node);
my $select_with_secret = "SELECT count_events(), 'hunter2'";

# In each scenario, a superuser sends the secret in a statement that overflows while the current role is app.
my @role_changes = (
	{
		name => 'SET ROLE in a DO block',
		messages => [q{DO $$ BEGIN SET ROLE app; PERFORM count_events(); RESET ROLE; PERFORM 'hunter2'; END $$}],
	},
	{
		name => 'a function with a SET role clause',
		messages => ["SELECT as_app(), 'hunter2'"],
	},
	{
		name => 'a SECURITY DEFINER function',
		messages => ["SELECT as_owner(), 'hunter2'"],
	},
	{
		name => 'set_config in the statement',
		messages => ["SELECT set_config('role', 'app', true), count_events(), 'hunter2'"],
	},
	{
		name => 'SET ROLE',
		messages => [ 'SET ROLE app', $select_with_secret ],
	},
	{
		# The first message has the secret, switches to app, and fails during parse analysis of its third statement,
		# because the table "missing" does not exist. The last two messages then run a statement that overflows as app.
		name => 'SET LOCAL ROLE in a message that fails',
		messages => [
			"SELECT 'hunter2'; SET LOCAL ROLE app; TABLE event UNION TABLE missing; SELECT",
			'SET ROLE app', $select_with_secret
		],
	},
	{
		name => 'SET SESSION AUTHORIZATION',
		messages => [ 'SET SESSION AUTHORIZATION app', $select_with_secret ],
	},
	{
		name => 'SET SESSION AUTHORIZATION for a parallel query without an id',
		messages =>
		  [ 'SET compute_query_id = off', $set_parallel, 'SET SESSION AUTHORIZATION app', $select_with_secret ],
	});

# This query counts the query ids that our view shows to its caller although pg_stat_statements does not.
my $count_leaked_query_ids = <<'SQL';
SELECT count(query_id) FROM pg_fast_locks_by_query
WHERE query_id NOT IN (SELECT queryid FROM pg_stat_statements WHERE queryid IS NOT NULL)
SQL
for my $role_change (@role_changes)
{
	$superuser->query('SELECT pg_fast_reset()');
	my $sender = session($node);
	my $name = $role_change->{name};
	$sender->query_ignoring_error($_) for @{ $role_change->{messages} };
	ok(can_read_secret($monitor), "$name: pg_read_all_stats can read the statement's text");
	ok(!can_read_secret($app), "$name: the role that the statement ran as cannot read the text");
	is( $app->query($count_leaked_query_ids),
		0, "$name: the role that the statement ran as sees no query id that pg_stat_statements hides");
}

# The sender is an ordinary role, which switches to app as a connection pooler would.
$superuser->query('SELECT pg_fast_reset()');
my $pooler = session($node, user => 'pooler');
$pooler->query($_) for 'SET ROLE app', $select_with_secret, 'RESET ROLE';
ok(can_read_secret($pooler), 'an ordinary role can read a statement that it sent after SET ROLE');
ok(!can_read_secret($app), 'the target of SET ROLE cannot read a statement that an ordinary role sent');

# app then sends the same query with another constant. Both calls are counted in one row.
$app->query("SELECT count_events(), 'mine'");
my $from_shared_row = "FROM pg_fast_locks_by_query WHERE query ~ '^SELECT count_events'";
is( $app->query("SELECT query $from_shared_row"),
	"SELECT count_events(), 'mine'",
	'a role that sends the same query as another role sees its own text');
is( $app->query("SELECT overflowed_calls $from_shared_row"),
	2, 'calls that ran as the same role share a row, whichever role logged in');

# A function runs a query that contains the secret, in a parallel worker. The worker receives the text of that query,
# which the function's caller never sent. The query lasts over a second, so that the extension also stores it in its
# history of long statements, pg_fast_episodes().
$superuser->query(<<"SQL");
CREATE FUNCTION with_secret() RETURNS int SECURITY DEFINER $set_parallel LANGUAGE plpgsql
AS 'BEGIN PERFORM count_events(), pg_sleep(1.2), ''hunter2''; RETURN 1; END';
SELECT pg_fast_reset()
SQL

# app calls the function with a FunctionCall message, which has no statement text at all. The three zeros stand for no
# format codes, no arguments, and a result in text format.
my $function_oid = $app->query("SELECT 'with_secret'::regproc::oid");
$app->message('F', pack('Nnnn', $function_oid, 0, 0, 0))->finish;
wait_for_history_to_catch_up($superuser);
is($app->query('SELECT overflows > 0 FROM pg_fast_locks'), 't', 'the parallel query inside the function overflows');
ok(!can_read_secret($app), "the caller of a function cannot read the text of the function's parallel query");

done_testing();
