# This file tests pg_fast_lock_sizing, which predicts how many transactions would overflow at each value of
# max_locks_per_transaction. A transaction overflows if one of its lock requests finds no free fast-path slot. The
# predictions are checked by restarting the server with those values. A "case" is a workload in test/cases.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('sizing', 'max_connections = 100');
set_up_cases($node, @CASES);

# Runs a case in a warmed-up session, so that the statistics cover only that one run. Returns the session.
sub run_case_after_reset
{
	my ($case) = @_;
	my $session = warm_up(session($node), $case);
	$session->query('SELECT pg_fast_reset()');
	run_case($session, $case);
	return $session;
}

# Restarts the server with a value of max_locks_per_transaction, and returns the overflows of one run of a case.
sub overflows_with_setting
{
	my ($case, $max_locks) = @_;
	$node->append_conf('postgresql.conf', "max_locks_per_transaction = $max_locks");
	$node->restart;
	return run_case_after_reset($case)->query('SELECT overflows FROM pg_fast_locks');
}

# Ask the view for the smallest setting at which each case would not overflow.
my %predicted_setting;
for my $case (@CASES)
{
	$predicted_setting{$case} = run_case_after_reset($case)
	  ->query('SELECT min(max_locks_per_transaction) FROM pg_fast_lock_sizing WHERE overflowed_transactions = 0');
}

# From PostgreSQL 18 on, the slots come in groups of 16, and a relation's OID selects its group. The case one_group
# locks 20 tables, shard1 to shard20, that all fall into the same group when there are 64 slots.
my $session = run_case_after_reset('one_group');
is($session->query('SELECT count(*), min(slots), max(slots) FROM pg_fast_lock_sizing'),
	'11|16|16384', 'the view has a row for each power of two from 16 to 16384 slots');
is( $session->query('SELECT slots FROM pg_fast_lock_sizing WHERE is_current'),
	$session->query('SELECT slots FROM pg_fast_locks'),
	"the current row has the server's number of slots");
is($session->query('SELECT overflowed_transactions FROM pg_fast_lock_sizing WHERE is_current'),
	1, 'the current row predicts one overflowed transaction');
is($session->query('SELECT overflowed_transactions FROM pg_fast_locks'), 1, 'one transaction really overflowed');
cmp_ok($predicted_setting{one_group}, '>', 64, '20 locks in one group need more than 64 slots');

if (major_version($node) < 18)
{
	# Before 18 there are always 16 slots, so the view can only say what 18 would do.
	like(
		$session->query('SELECT DISTINCT note FROM pg_fast_lock_sizing'),
		qr/^as on PostgreSQL 18.*does not add slots$/,
		'before 18, a note says that the predictions are for PostgreSQL 18');
	is(overflows_with_setting('one_group', $predicted_setting{one_group}),
		4, 'before 18, four of 20 locks still overflow at the predicted setting');
}
else
{
	like(
		$session->query("SELECT advice FROM pg_fast_lock_advice WHERE kind = 'slot_group' AND object ~ '^shard'"),
		qr/crowd one group/,
		'the advice says that the tables share one group of slots');
	like(
		$session->query("SELECT advice FROM pg_fast_lock_advice WHERE kind = 'raise_setting'"),
		qr/= $predicted_setting{one_group},/,
		'the advice recommends the predicted setting');

	# The predicted setting must be large enough, and the next smaller setting must be too small.
	for my $case (@CASES)
	{
		my $setting = $predicted_setting{$case};
		is(overflows_with_setting($case, $setting), 0, "$case does not overflow at the predicted setting of $setting");
		cmp_ok(overflows_with_setting($case, $setting / 2), '>', 0, "$case overflows at half the predicted setting");
	}
}

done_testing();
