# The sizing model, against restarts of a server whose slots follow the setting.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('sizing', 'max_connections = 100');
set_up_cases($node, @CASES);

sub run_workload
{
	my ($name) = @_;
	my $s = warm_up(session($node), $name);
	$s->query('SELECT pg_fast_reset()');
	run_case($s, $name);
	return $s;
}

sub restart_with
{
	$node->append_conf('postgresql.conf', "max_locks_per_transaction = $_[0]");
	return $node->restart;
}

my $smallest = 'SELECT min(max_locks_per_transaction) FROM pg_fast_lock_sizing WHERE overflowed_transactions = 0';
my %predicted = map { $_ => run_workload($_)->query($smallest) } @CASES;

my $s = run_workload('one_group');
is($s->query('SELECT count(*), min(slots), max(slots) FROM pg_fast_lock_sizing'), '11|16|16384', 'one row for each setting');
is( $s->query('SELECT s.slots = l.slots, s.overflowed_transactions, l.overflowed_transactions FROM pg_fast_lock_sizing s, pg_fast_locks l WHERE is_current'),
	't|1|1', 'the current row is what happened');
cmp_ok($predicted{one_group}, '>', 64, 'twenty locks in one group need more than 64 slots');

if (major_version($node) < 18)
{
	like($s->query('SELECT DISTINCT note FROM pg_fast_lock_sizing'), qr/^as on PostgreSQL 18.*does not add slots$/, 'it says what it predicts');
	restart_with($predicted{one_group});
	is(run_workload('one_group')->query('SELECT overflows FROM pg_fast_locks'), 4, '... and indeed the setting changes nothing here');
}
else
{
	like($s->query("SELECT advice FROM pg_fast_lock_advice WHERE kind = 'slot_group' AND object ~ '^shard'"), qr/crowd one group/, 'the advice tells why');
	like($s->query("SELECT advice FROM pg_fast_lock_advice WHERE kind = 'raise_setting'"), qr/= $predicted{one_group},/, '... and what to set');
	for my $name (@CASES)
	{
		restart_with($predicted{$name});
		is(run_workload($name)->query('SELECT overflows FROM pg_fast_locks'), 0, "$name: none at $predicted{$name}");
		restart_with($predicted{$name} / 2);
		cmp_ok(run_workload($name)->query('SELECT overflows FROM pg_fast_locks'), '>', 0, '... and some at half of that');
	}
}

done_testing();
