# Tables that are full, churn that must not fill them, and statements larger than the private buffer.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('full', @SIXTEEN_SLOTS, 'pg_fastpaths.max_relations = 100', 'pg_fastpaths.max_queries = 4');
set_up_cases($node, qw(twenty_tables many_indexes unpruned_partitions));
my $monitor = session($node);
my $s = warm_up(session($node), 'many_indexes');

my %churn = (
	'live temporary tables' => sub { $s->query("CREATE TEMP TABLE t$_ ()"), $s->query("$FILL_SLOTS; TABLE t$_") for 1 .. 300 },
	'dropped tables' => sub { $s->query('CREATE TABLE brief ()'), $s->query("$FILL_SLOTS; TABLE brief"), $s->query('DROP TABLE brief') for 1 .. 300 },
	'tables that were rolled back' => sub { $s->query("BEGIN; CREATE TABLE never (); $FILL_SLOTS; TABLE never; ROLLBACK") for 1 .. 300 });
for my $what (sort keys %churn)
{
	$monitor->query('SELECT pg_fast_reset()');
	run_case($s, 'many_indexes');
	$churn{$what}->();
	run_case($s, 'twenty_tables');
	is( $monitor->query(
			"SELECT sum(overflows) FILTER (WHERE root = 'project') >= 6, count(*) FILTER (WHERE root ~ '^branch'), sum(overflows) FILTER (WHERE relid IS NULL) > 200"
			  . ' FROM pg_fast_locks_by_relation'),
		't|24|t', "$what crowd out neither an old nor a new relation");
	is($monitor->query("SELECT count(*) FROM pg_fast_locks_by_query WHERE query ~ '^SELECT balance'"), 1, '... nor a new query');
	is($monitor->query('SELECT unattributed_overflows FROM pg_fast_info') . overflow_sum_mismatch($monitor), 0, '... and all adds up');
}

run_case($s, 'unpruned_partitions');
is($monitor->query("SELECT unattributed_overflows > 0, unattributed_overflows = overflows FROM pg_fast_info, pg_fast_lock_advice WHERE kind = 'unattributed'"),
	't|t', 'a table that is full of live relations admits it');
is(overflow_sum_mismatch($monitor), '', '... and the sums agree');

my $partitions = $ENV{SOAK} ? 10_000 : 1_200;
my $large = start_node('large', 'max_locks_per_transaction = 16', 'max_connections = 2500');
$s = session($large);
$s->query('CREATE TABLE wide (k int PRIMARY KEY, v int) PARTITION BY LIST (k); CREATE INDEX ON wide (v)');
$s->query(join ';', map { "CREATE TABLE wide$_ PARTITION OF wide FOR VALUES IN ($_)" } $_ * 100 + 1 .. $_ * 100 + 100) for 0 .. $partitions / 100 - 1;
$monitor = session($large);
$s->query('SELECT FROM wide; SELECT pg_fast_reset()');
$s->query('BEGIN; SELECT FROM wide');
my $in_table = $monitor->query("SELECT count(*) FROM pg_locks WHERE locktype = 'relation' AND NOT fastpath");
cmp_ok($in_table, '>', 3 * $partitions - 16, "a query over $partitions partitions");
is($monitor->query("SELECT count(*), sum(overflows) FROM pg_fast_locks_by_relation WHERE root = 'wide'"), "$in_table|$in_table", '... is counted exactly');
is($monitor->query('SELECT plan_overflows FROM pg_fast_locks_by_query') . overflow_sum_mismatch($monitor), $in_table, '... by query too');
is($monitor->query('SELECT kind, object, overflows FROM pg_fast_lock_advice LIMIT 1'), "unpruned_partitions|wide|$in_table", '... and explained');

done_testing();
