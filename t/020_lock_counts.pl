# This file tests the lock counters in pg_fast_locks and its related views. It compares them with pg_locks, and with
# the known counts of the workloads in test/cases.
#
# A "request" asks for a weak relation lock, and has one of three outcomes. It gets a fast-path slot, or it overflows
# (finds no free slot), or it has a strong conflict (a strong lock forces it into the shared lock table).
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('counts', @SIXTEEN_SLOTS, 'max_prepared_transactions = 2');
set_up_cases($node, @CASES);
my $monitor = session($node);
is($monitor->query('SELECT slots FROM pg_fast_locks'), 16, 'with max_locks_per_transaction = 16 there are 16 slots');

# This query locks the tables branch1 to branch20 and their 20 indexes, so 24 of its 40 requests overflow.
my $twenty_tables_sql = case_sql('twenty_tables');

# Counting must work on a server whose statistics have never been reset. Cold caches can add overflows.
my $first_session = session($node);
my $first_counts = lock_counts($monitor, $first_session, sub { run_case($first_session, 'twenty_tables') });
cmp_ok($first_counts->{overflows}, '>=', 24, 'a new server counts the overflows of its first query');
$first_session->close;
wait_for_exit($first_session->pid);
is( $monitor->query("SELECT overflows FROM pg_fast_locks_by_query WHERE query ~ '^SELECT balance'"),
	$first_counts->{overflows},
	'a new server keeps the overflows of a query after the backend has exited');
is(overflow_sum_mismatch($monitor), '', 'the overflow sums agree on a new server');

# Each case runs in a transaction that stays open, so that pg_locks still shows the locks. The expected overflows are
# the case's locks minus the 16 slots.
my %overflows_of_case = (
	twenty_tables => 24,
	many_indexes => 6,
	unpruned_partitions => unpruned_case_lock_count($node) - 16,
	long_transaction => 20,
	one_group => 4);
for my $case (sort keys %overflows_of_case)
{
	my $session = warm_up(session($node), $case);
	my @statements = split /;\n/, case_sql($case);
	@statements = grep { !/^(BEGIN|COMMIT)/ } @statements;

	my $counts = lock_counts($monitor, $session, sub { $session->query($_) for 'BEGIN', @statements });
	is($counts->{overflows}, $overflows_of_case{$case}, "$case: the overflows are counted before the transaction ends");
	my $count_locks = "SELECT count(*) FROM pg_locks WHERE locktype = 'relation' AND pid = " . $session->pid;
	is($counts->{requests}, $monitor->query($count_locks), "$case: the request count agrees with pg_locks");
	is( $counts->{fastpath},
		$monitor->query("$count_locks AND fastpath"),
		"$case: the fast-path count agrees with pg_locks");
	is($counts->{strong_conflicts}, 0, "$case: no strong conflict is counted");

	# The transaction that overflowed ends, and a second transaction takes no lock.
	$counts = lock_counts($monitor, $session, sub { $session->query($_) for 'COMMIT', 'SELECT 1' });
	is($counts->{transactions}, 2, "$case: two transactions are counted");
	is($counts->{overflowed_transactions}, 1, "$case: one of the two transactions is counted as overflowed");
	$session->close;
}

my $session = warm_up(session($node), 'twenty_tables');
my $locker = session($node);

# Runs SQL in $session, or runs code, and returns how many of the session's lock requests had each outcome.
sub request_outcomes
{
	my ($sql_or_code) = @_;
	my $code = ref $sql_or_code ? $sql_or_code : sub { $session->query($sql_or_code) };
	my $counts = lock_counts($monitor, $session, $code);
	return { map { $_ => $counts->{$_} } qw(fastpath overflows strong_conflicts) };
}

# Another session holds a strong lock on a table, but not on the table's index.
$session->query('SELECT FROM branch1');
$locker->query('BEGIN; LOCK branch1 IN SHARE MODE');
is_deeply(
	request_outcomes('SELECT FROM branch1'),
	{ fastpath => 1, overflows => 0, strong_conflicts => 1 },
	'a strong lock on a table causes a strong conflict for the table only');
$locker->query('COMMIT');

# A request is counted only for a weak relation lock that the transaction does not hold yet. The first SELECT makes two
# requests, for branch1 and its index, and the second SELECT makes none.
is_deeply(
	request_outcomes('SELECT FROM branch1; SELECT FROM branch1'),
	{ fastpath => 2, overflows => 0, strong_conflicts => 0 },
	'a lock that is already held is not counted again');
$session->query('SELECT pg_advisory_xact_lock(1)');    # fills the caches
is_deeply(
	request_outcomes('SELECT pg_advisory_xact_lock(1)'),
	{ fastpath => 0, overflows => 0, strong_conflicts => 0 },
	'an advisory lock is not counted');

# The query is sent as Parse, Bind and Execute.
is_deeply(
	request_outcomes(sub { $session->parse($twenty_tables_sql)->bind->execute->sync->finish }),
	{ fastpath => 16, overflows => 24, strong_conflicts => 0 },
	'requests are counted over the extended protocol');

# The query runs twice, and its locks are released in between.
$session->query('BEGIN; SAVEPOINT a');
is_deeply(
	request_outcomes("$twenty_tables_sql; ROLLBACK TO a; $twenty_tables_sql"),
	{ fastpath => 32, overflows => 48, strong_conflicts => 0 },
	'rolling back to a savepoint frees the slots');
$session->query('ROLLBACK');

# Counting is turned off, and is turned on again in a transaction that has already taken two slots.
$session->query('SET pg_fastpaths.track_locks = off');
is_deeply(
	request_outcomes($twenty_tables_sql),
	{ fastpath => 0, overflows => 0, strong_conflicts => 0 },
	'with track_locks off, nothing is counted');
$session->query('BEGIN; SELECT FROM branch1; SET pg_fastpaths.track_locks = on');
is_deeply(
	request_outcomes($twenty_tables_sql),
	{ fastpath => 14, overflows => 24, strong_conflicts => 0 },
	'slots that were taken before track_locks was turned on are known to be in use');
$session->query('COMMIT');

# A transaction overflows, and then turns counting off for one function call or until the transaction ends.
$monitor->query(<<'SQL');
CREATE FUNCTION untracked() RETURNS int LANGUAGE plpgsql SET pg_fastpaths.track_locks = off AS 'BEGIN RETURN 1; END';
CREATE ROLE app LOGIN;
SQL
for my $last_statement ('SELECT untracked()', 'SET LOCAL pg_fastpaths.track_locks = off')
{
	my $counts = lock_counts($monitor, $session, sub { $session->query($twenty_tables_sql . $last_statement) });
	is($counts->{transactions}, 1, "a transaction that ends with $last_statement is counted");
	is($counts->{overflowed_transactions}, 1, "a transaction that ends with $last_statement is counted as overflowed");
}

# A login that lacks the CONNECT privilege locks some catalogs of the database before it is refused.
$monitor->query('CREATE DATABASE restricted');
$monitor->query('REVOKE CONNECT ON DATABASE restricted FROM PUBLIC');
my $count_requests_without_database =
  'SELECT requests - (SELECT sum(requests) FROM pg_fast_locks_by_database) FROM pg_fast_locks';
$monitor->query($count_requests_without_database);    # fills the caches
$monitor->query('SELECT pg_fast_reset()');
my $refused = session($node, user => 'app', database => 'restricted', no_wait => 1);
my (undef, $login_error) = $refused->outcome;
like($login_error, qr/permission denied for database/, 'a login without the CONNECT privilege is refused');
is( $monitor->query("SELECT requests > 0 FROM pg_fast_locks_by_database WHERE datname = 'restricted'"),
	't', 'the requests of a refused login are counted for its database');
is($monitor->query($count_requests_without_database), 0, 'a refused login leaves no request without a database');

# After a reset, a live backend counts from zero. Its counts stay in the totals when it exits.
$monitor->query('SELECT pg_fast_reset()');
is($monitor->query('SELECT overflows, overflowed_transactions FROM pg_fast_locks'), '0|0', 'a reset zeroes the totals');
run_case($session, 'twenty_tables') for 1 .. 3;
is( $monitor->query('SELECT overflows FROM pg_fast_locks_by_backend WHERE pid = ' . $session->pid),
	3 * 24, 'a live backend counts from zero after a reset');
$session->close;
wait_for_exit($session->pid);
is( $monitor->query('SELECT overflows, overflowed_transactions FROM pg_fast_locks'),
	'72|3', 'the totals keep the counts of a backend that has exited');    # three runs with 24 overflows each
is( $monitor->query('SELECT requests = fastpath + overflows + strong_conflicts FROM pg_fast_locks'),
	't', 'the total of requests is the sum of the three outcomes');

done_testing();
