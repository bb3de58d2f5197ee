# This file tests what one role can see of another role in the extension's views, against the rules that
# pg_stat_activity and pg_stat_statements follow. It also tests who may change settings or read the board, which is the
# extension's shared memory segment.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('privileges');
set_up_cases($node, 'unpruned_partitions');
query($node, <<'SQL');
CREATE ROLE alice LOGIN;
CREATE ROLE bob LOGIN;
CREATE ROLE manager LOGIN IN ROLE alice;
CREATE ROLE monitoring LOGIN IN ROLE pg_read_all_stats;
GRANT SELECT ON event TO alice;
SQL
my $alice = session($node, user => 'alice', application_name => 'alice-app');
my $bob = session($node, user => 'bob', application_name => 'bob-app');
my $member_of_alice = session($node, user => 'manager', application_name => 'manager-app');
my $monitor = session($node, user => 'monitoring', application_name => 'monitoring-app');

# One backend of alice exits, and another runs a query that overflows its fast-path lock slots, so that every view has a
# row of hers.
my $exited = session($node, user => 'alice');
$exited->close;
wait_for_exit($exited->pid);
run_case($alice, 'unpruned_partitions');
my $where_alice = 'WHERE pid = ' . $alice->pid;
wait_for($monitor, "SELECT count(*) > 0 FROM pg_fast_lock_spikes $where_alice");

# A value is "private" if an unrelated role must not see it. Each query counts the private values about alice that its
# caller can see in one view.
my %count_private_values_in = (
	'pg_fast_titles()' => 'SELECT num_nonnulls(backend_type, client, title, activity, since, wait_event, blocked_by)'
	  . " FROM pg_fast_titles() $where_alice",
	'pg_fast_title_history()' => 'SELECT count(*) FROM pg_fast_title_history(' . $alice->pid . ')',
	pg_fast_locks_by_backend =>
	  "SELECT num_nonnulls(requests, overflows, transactions) FROM pg_fast_locks_by_backend $where_alice",
	pg_fast_locks_by_query => "SELECT count(query_id) + count(last_overflow) + count(*) FILTER (WHERE query ~ 'event')"
	  . " FROM pg_fast_locks_by_query WHERE userid = 'alice'::regrole",
	pg_fast_pins => "SELECT count(pin_spills) FROM pg_fast_pins $where_alice",
	pg_fast_lock_spikes =>
	  "SELECT sum(num_nonnulls(at, query_id, locks, overflows)) FROM pg_fast_lock_spikes $where_alice",
	pg_fast_exits => 'SELECT num_nonnulls(exited_at, session_ms, total_ms, mapped_bytes)'
	  . ' FROM pg_fast_exits WHERE pid = ' . $exited->pid);

# From PostgreSQL 19 on, pin_spills is NULL for every role.
delete $count_private_values_in{pg_fast_pins} if major_version($node) >= 19;

for my $view (sort keys %count_private_values_in)
{
	my $sql = $count_private_values_in{$view};
	is($bob->query($sql), 0, "$view hides a role's private values from another role");
	cmp_ok($alice->query($sql), '>', 0, "$view shows a role its own private values");
	cmp_ok($monitor->query($sql), '>', 0, "$view shows a role's private values to pg_read_all_stats");

	# pg_stat_activity shows a role's sessions to the role's members, but pg_stat_statements hides the role's queries.
	if ($view eq 'pg_fast_locks_by_query')
	{
		is($member_of_alice->query($sql), 0, "$view hides a role's private values from the role's members");
	}
	else
	{
		cmp_ok($member_of_alice->query($sql), '>', 0, "$view shows a role's private values to the role's members");
	}
}

# Some values are public.
my $from_queries_of_alice = "FROM pg_fast_locks_by_query WHERE userid = 'alice'::regrole";
is( $bob->query("SELECT query $from_queries_of_alice"),
	'<insufficient privilege>',
	"the text of another role's query is replaced by a placeholder");
is($bob->query("SELECT overflows > 0 $from_queries_of_alice"), 't', "the counts of another role's query are visible");
is( $bob->query("SELECT datname, usename, application_name FROM pg_fast_titles() $where_alice"),
	$bob->query("SELECT datname, usename, application_name FROM pg_stat_activity $where_alice"),
	"pg_fast_titles() shows the names of another role's session, as pg_stat_activity does");

# The only process title that bob may see is the title of his own backend.
is( $bob->query('SELECT count(title) FROM pg_fast_titles()'),
	1, 'the titles of auxiliary processes are hidden from an ordinary role');

# bob has no privilege on the table "event".
for my $execute (qw(false true))
{
	like(
		$bob->error_of("SELECT pg_fast_explain('TABLE event', $execute)"),
		qr/permission denied for table event/,
		"pg_fast_explain with execute = $execute needs the privileges of the statement");
}

# Somebody types a password in place of the user name, and the login is refused.
my $refused = session($node, user => 'hunter2', no_wait => 1);
$refused->outcome;    # waits for the refusal
my $count_refused_exits = "SELECT count(*) FROM pg_fast_exits WHERE usename = 'hunter2'";
wait_for($monitor, "SELECT ($count_refused_exits) = 1");
is($bob->query($count_refused_exits), 0, 'the user name of a refused login is hidden from an ordinary role');

# Only a superuser may reset the statistics or turn tracking off.
like($monitor->error_of('SELECT pg_fast_reset()'), qr/permission denied/, 'pg_read_all_stats may not reset statistics');
for my $setting (qw(track_titles track_locks track_exits))
{
	like(
		$bob->error_of("SET pg_fastpaths.$setting = off"),
		qr/permission denied/,
		"an ordinary role may not change $setting");
}

# Returns the permission bits of the file that holds a server's board.
sub board_permissions
{
	my ($server) = @_;
	my $board_file = query($server, 'SELECT board FROM pg_fast_info');
	my (undef, undef, $mode) = stat $board_file;
	return $mode & 0777;
}

# The board allows group access only if the data directory does.
is(board_permissions($node), 0600, "by default, only the server's operating-system user can read the board");
my $group_access_node = start_node('group', { extra => ['--allow-group-access'] });
is(board_permissions($group_access_node), 0640, "with --allow-group-access, the server's group can read the board");

done_testing();
