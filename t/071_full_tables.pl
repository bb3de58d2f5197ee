# This file tests the limits of the shared hash tables behind pg_fast_locks_by_relation and pg_fast_locks_by_query.
# These count overflows, which are lock requests that find no free fast-path slot. Short-lived relations must not fill
# the hash tables, and overflows that find no room must be reported as "unattributed". The last scenario has a statement
# with thousands of overflows, more than a backend can buffer until the statement ends.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('full', @SIXTEEN_SLOTS, 'pg_fastpaths.max_relations = 100', 'pg_fastpaths.max_queries = 4');
set_up_cases($node, qw(twenty_tables many_indexes unpruned_partitions));
my $monitor = session($node);
my $session = warm_up(session($node), 'many_indexes');

# There are three kinds of short-lived table. For each kind, overflow_once creates one such table, takes all 16 slots,
# and then reads the table, which overflows.
my @churn_kinds = (
	{
		tables => 'dropped tables',
		overflow_once => sub {
			$session->query('CREATE TABLE scratch ()');
			$session->query("$FILL_SLOTS; TABLE scratch");
			$session->query('DROP TABLE scratch');
		},
	},
	{
		tables => 'live temporary tables',
		overflow_once => sub {
			my ($number) = @_;
			$session->query("CREATE TEMP TABLE temp$number ()");
			$session->query("$FILL_SLOTS; TABLE temp$number");
		},
	},
	{
		tables => 'tables that were rolled back',
		overflow_once => sub {
			$session->query("BEGIN; CREATE TABLE uncommitted (); $FILL_SLOTS; TABLE uncommitted; ROLLBACK");
		},
	});

# The case many_indexes has 6 overflows on the table "project". Then 300 short-lived tables overflow, which is three
# times max_relations, so over 200 must be evicted. Finally twenty_tables overflows on 24 "branch" tables and indexes.
for my $churn (@churn_kinds)
{
	$monitor->query('SELECT pg_fast_reset()');
	run_case($session, 'many_indexes');
	$churn->{overflow_once}->($_) for 1 .. 300;
	run_case($session, 'twenty_tables');

	my $tables = $churn->{tables};
	is( $monitor->query("SELECT sum(overflows) >= 6 FROM pg_fast_locks_by_relation WHERE root = 'project'"),
		't', "$tables do not evict a relation that overflowed earlier");
	is( $monitor->query("SELECT count(*) FROM pg_fast_locks_by_relation WHERE root ~ '^branch'"),
		24, "$tables leave room for relations that overflow later");
	is( $monitor->query('SELECT sum(overflows) > 200 FROM pg_fast_locks_by_relation WHERE relid IS NULL'),
		't', "the overflows of evicted $tables are kept in the row whose relid is NULL");
	is( $monitor->query("SELECT count(*) FROM pg_fast_locks_by_query WHERE query ~ '^SELECT balance'"),
		1, "queries on $tables leave room for a query that overflows later");
	is($monitor->query('SELECT unattributed_overflows FROM pg_fast_info'), 0, "$tables leave no overflow unattributed");
	is(overflow_sum_mismatch($monitor), '', "the overflow sums agree after overflows on $tables");
}

# This query overflows on more than max_relations permanent relations, which cannot be evicted.
run_case($session, 'unpruned_partitions');
is( $monitor->query('SELECT unattributed_overflows > 0 FROM pg_fast_info'),
	't', 'overflows that find the table of relations full are counted as unattributed');
is($monitor->query(<<'SQL'), 't', 'the advice reports the number of unattributed overflows');
SELECT unattributed_overflows = overflows FROM pg_fast_info, pg_fast_lock_advice WHERE kind = 'unattributed'
SQL
is(overflow_sum_mismatch($monitor), '', 'the overflow sums agree when the table of relations is full');

# A second server has shared tables of the default size, and a table with very many partitions of two indexes each.
# The high max_connections makes the shared lock table large enough for a query that locks them all.
my $partition_count = $ENV{SOAK} ? 10_000 : 1_200;
my $large_node = start_node('large', 'max_locks_per_transaction = 16', 'max_connections = 2500');
$session = session($large_node);
$session->query('CREATE TABLE sales (k int PRIMARY KEY, v int) PARTITION BY LIST (k); CREATE INDEX ON sales (v)');

# The partitions are created in transactions of 100.
my @create_partitions = map { "CREATE TABLE sales$_ PARTITION OF sales FOR VALUES IN ($_)" } 1 .. $partition_count;
while (@create_partitions)
{
	my @batch = splice @create_partitions, 0, 100;
	$session->query(join ';', @batch);
}

# The query runs once to fill the caches, and again in a transaction that stays open for pg_locks.
$monitor = session($large_node);
$session->query('SELECT FROM sales; SELECT pg_fast_reset()');
$session->query('BEGIN; SELECT FROM sales');
my $overflow_count = $monitor->query("SELECT count(*) FROM pg_locks WHERE locktype = 'relation' AND NOT fastpath");
my $large_query = "a query over $partition_count partitions";
my $partition_lock_count = 3 * $partition_count;    # each partition and its two indexes
cmp_ok($overflow_count, '>', $partition_lock_count - 16, "$large_query locks every partition with its indexes");
is( $monitor->query("SELECT count(*), sum(overflows) FROM pg_fast_locks_by_relation WHERE root = 'sales'"),
	"$overflow_count|$overflow_count", "$large_query has one overflow for each relation in the shared lock table");
is( $monitor->query('SELECT plan_overflows FROM pg_fast_locks_by_query'),
	$overflow_count, "$large_query has all its overflows in pg_fast_locks_by_query");
is(overflow_sum_mismatch($monitor), '', "the overflow sums agree after $large_query");
is( $monitor->query('SELECT kind, object, overflows FROM pg_fast_lock_advice LIMIT 1'),
	"unpruned_partitions|sales|$overflow_count",
	"the advice attributes the overflows of $large_query to unpruned partitions");

done_testing();
