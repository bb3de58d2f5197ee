# A statement's text is for the role that logged in and sent it, whichever role it ran as.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('roles', @SIXTEEN_SLOTS, 'pg_fastpaths.keep_constants = on',
	"shared_preload_libraries = 'pg_stat_statements, pg_fastpaths'");
set_up_cases($node, 'unpruned_partitions');
query($node, <<'SQL');
CREATE EXTENSION pg_stat_statements;
CREATE ROLE app LOGIN IN ROLE pg_read_all_data;
CREATE ROLE pooler LOGIN IN ROLE app;
CREATE ROLE watcher LOGIN IN ROLE pg_read_all_stats;
CREATE FUNCTION wide() RETURNS bigint PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM event); END';
CREATE FUNCTION as_app() RETURNS bigint SET role = app LANGUAGE plpgsql AS 'BEGIN RETURN wide(); END';
CREATE FUNCTION as_owner() RETURNS bigint SECURITY DEFINER LANGUAGE plpgsql AS 'BEGIN RETURN wide(); END';
ALTER FUNCTION as_owner OWNER TO app;
SQL
my ($admin, $app, $watcher) = (session($node), map { session($node, user => $_) } qw(app watcher));

# Whether any of our views shows this reader the secret.
sub finds_secret
{
	my ($reader) = @_;
	return (grep { $reader->query($_) =~ /hunter2/ } grep { !/reset/ } calls_of_all_functions($reader)) ? 1 : 0;
}

my $parallel = force_parallel($node);
my $select = "SELECT wide(), 'hunter2'";
my @ways = (
	[ "DO \$\$ BEGIN SET ROLE app; PERFORM wide(); RESET ROLE; PERFORM 'hunter2'; END \$\$" ],
	["SELECT as_app(), 'hunter2'"],
	["SELECT as_owner(), 'hunter2'"],
	["SELECT set_config('role', 'app', true), wide(), 'hunter2'"],
	[ 'SET ROLE app', $select ],
	["SELECT 'hunter2'; SET LOCAL ROLE app; TABLE event UNION TABLE missing; SELECT", 'SET ROLE app', $select],
	[ 'SET SESSION AUTHORIZATION app', $select ],
	[ 'SET compute_query_id = off', $parallel, 'SET SESSION AUTHORIZATION app', $select ]);
for my $statements (@ways)
{
	$admin->query('SELECT pg_fast_reset()');
	my $sender = session($node);
	$sender->error_of($_) for @$statements;
	is(finds_secret($watcher) . finds_secret($app), '10', "pg_read_all_stats reads the text, and app does not: @$statements");
	is( $app->query('SELECT count(query_id) FROM pg_fast_locks_by_query WHERE query_id NOT IN (SELECT queryid FROM pg_stat_statements WHERE queryid IS NOT NULL)'),
		0, '... nor an id that pg_stat_statements hides');
}

$admin->query('SELECT pg_fast_reset()');
my $pooler = session($node, user => 'pooler');
$pooler->query($_) for 'SET ROLE app', $select, 'RESET ROLE';
is(finds_secret($pooler) . finds_secret($app), '10', 'an ordinary role reads what it sent under another');

$app->query("SELECT wide(), 'mine'");
is($app->query("SELECT query, overflowed_calls FROM pg_fast_locks_by_query WHERE query ~ '^SELECT wide'"),
	"SELECT wide(), 'mine'|2", 'a role that sends the same query gets its own text');

# A worker is told the query inside the function, which its caller never sent.
$admin->query(<<"SQL");
CREATE FUNCTION private() RETURNS int SECURITY DEFINER $parallel LANGUAGE plpgsql
AS 'BEGIN PERFORM wide(), pg_sleep(1.2), ''hunter2''; RETURN 1; END';
SELECT pg_fast_reset()
SQL
$app->message('F', pack('Nnnn', $app->query("SELECT 'private'::regproc::oid"), 0, 0, 0))->finish;
wait_for_history_of_now($admin);
is($app->query('SELECT overflows > 0 FROM pg_fast_locks') . finds_secret($app), 't0', "a function's own text is not its caller's");

done_testing();
