# Lock counts, against pg_locks and the known counts of test/cases.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('counts', @SIXTEEN_SLOTS, 'max_prepared_transactions = 2');
set_up_cases($node, @CASES);
my $monitor = session($node);
is($monitor->query('SELECT slots FROM pg_fast_locks'), 16, 'with this setting every version has 16 slots');

# Before any reset.
my $first = session($node);
my $expected = lock_counts($monitor, $first, sub { run_case($first, 'twenty_tables') })->{overflows};
cmp_ok($expected, '>=', 24, "a new server counts its first query's overflows");
$first->close;
wait_for_exit($first->pid);
is($monitor->query("SELECT overflows FROM pg_fast_locks_by_query WHERE query ~ '^SELECT balance'") . overflow_sum_mismatch($monitor),
	$expected, '... and keeps them when the backend has gone');

my %known = (twenty_tables => 24, many_indexes => 6, unpruned_partitions => unpruned_case_lock_count($node) - 16, long_transaction => 20, one_group => 4);
for my $name (sort keys %known)
{
	my $s = warm_up(session($node), $name);
	my $counts = lock_counts($monitor, $s, sub { $s->query('BEGIN'); $s->query($_) for grep { !/^(BEGIN|COMMIT)/ } split /;\n/, case_sql($name) });
	is($counts->{overflows}, $known{$name}, "$name: overflows, seen before the transaction ends");
	is( "$counts->{requests}|$counts->{fastpath}|$counts->{strong_conflicts}",
		$monitor->query("SELECT count(*), count(*) FILTER (WHERE fastpath), 0 FROM pg_locks WHERE locktype = 'relation' AND pid = " . $s->pid),
		'... and the rest agrees with pg_locks');
	$counts = lock_counts($monitor, $s, sub { $s->query('COMMIT'); $s->query('SELECT 1') });
	is("$counts->{transactions}|$counts->{overflowed_transactions}", '2|1', '... one transaction of two overflowed');
	$s->close;
}

my $s = warm_up(session($node), 'twenty_tables');
my $locker = session($node);

sub outcome_of
{
	my ($code) = @_;
	return join '|', @{ lock_counts($monitor, $s, ref $code ? $code : sub { $s->query($code) }) }{qw(fastpath overflows strong_conflicts)};
}

$s->query('SELECT FROM branch1');
$locker->query('BEGIN; LOCK branch1 IN SHARE MODE');
is(outcome_of('SELECT FROM branch1'), '1|0|1', 'a strong lock closes the fast path for the table, not for its index');
$locker->query('COMMIT');

is(outcome_of('SELECT FROM branch1; SELECT FROM branch1'), '2|0|0', 'a lock that is held already is no request');
$s->query('SELECT pg_advisory_xact_lock(1)');
is(outcome_of('SELECT pg_advisory_xact_lock(1)'), '0|0|0', 'other locks are not counted');
is(outcome_of(sub { $s->parse(case_sql('twenty_tables'))->bind->execute->sync->finish }), '16|24|0', 'the extended protocol');

$s->query('BEGIN; SAVEPOINT a');
is(outcome_of(join '; ROLLBACK TO a; ', (case_sql('twenty_tables')) x 2), '32|48|0', 'rolling back to a savepoint frees the slots');
$s->query('ROLLBACK');

$s->query('SET pg_fastpaths.track_locks = off');
is(outcome_of(case_sql('twenty_tables')), '0|0|0', 'switched off, nothing is counted');
$s->query('BEGIN; SELECT FROM branch1; SET pg_fastpaths.track_locks = on');
is(outcome_of(case_sql('twenty_tables')), '14|24|0', 'switched on in mid-transaction, the slots in use are known');
$s->query('COMMIT');

$monitor->query(<<'SQL');
CREATE FUNCTION quiet() RETURNS int LANGUAGE plpgsql SET pg_fastpaths.track_locks = off AS 'BEGIN RETURN 1; END';
CREATE ROLE app LOGIN;
SQL
for my $then ('SELECT quiet()', 'SET LOCAL pg_fastpaths.track_locks = off')
{
	my $counts = lock_counts($monitor, $s, sub { $s->query(case_sql('twenty_tables') . $then) });
	is("$counts->{transactions}|$counts->{overflowed_transactions}", '1|1', "a transaction that overflowed is counted after $then");
}

$monitor->query($_) for 'CREATE DATABASE closed', 'REVOKE CONNECT ON DATABASE closed FROM PUBLIC';
my $gap = 'SELECT requests - (SELECT sum(requests) FROM pg_fast_locks_by_database) FROM pg_fast_locks';
$monitor->query($_) for $gap, 'SELECT pg_fast_reset()';
my $refused = session($node, user => 'app', database => 'closed', no_wait => 1);
like(($refused->outcome)[1], qr/permission denied for database/, 'a login is refused');
is($monitor->query("SELECT requests > 0 FROM pg_fast_locks_by_database WHERE datname = 'closed'") . '|' . $monitor->query($gap), 't|0', '... and its locks have their database');

# Totals outlive their backends, and a reset leaves live backends counting from zero.
$monitor->query('SELECT pg_fast_reset()');
is($monitor->query('SELECT overflows, overflowed_transactions FROM pg_fast_locks'), '0|0', 'a reset zeroes the totals');
run_case($s, 'twenty_tables') for 1 .. 3;
is($monitor->query('SELECT overflows FROM pg_fast_locks_by_backend WHERE pid = ' . $s->pid), 72, '... and the backends');
$s->close;
wait_for_exit($s->pid);
is($monitor->query('SELECT overflows, overflowed_transactions, requests = fastpath + overflows + strong_conflicts FROM pg_fast_locks'),
	'72|3|t', 'totals keep the counts of a backend that has gone');

done_testing();
