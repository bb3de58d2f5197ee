# Tests the samples of plans, and the advice about a statement that has become much slower with a new plan.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Incidents;
use JSON::PP 'decode_json';
use Test::More;

my $node = start_node('main', 'max_parallel_workers_per_gather = 0', 'jit = off');
my $monitor = use_node_for_incidents($node);
$monitor->query(<<'SQL');
CREATE ROLE ann LOGIN;
CREATE TABLE orders AS SELECT g AS id, CASE WHEN g <= 100 THEN g ELSE 0 END AS customer FROM generate_series(1, 200000) g;
CREATE INDEX orders_by_id ON orders (id);
CREATE INDEX orders_by_customer ON orders (customer);
CREATE TABLE "Odd name" (id int PRIMARY KEY);
CREATE TABLE events (day int, id int) PARTITION BY LIST (day);
CREATE INDEX ON events (id);
CREATE TABLE login AS SELECT g AS id, CASE WHEN g % 500 = 0 THEN g END AS banned FROM generate_series(1, 200000) g;
CREATE INDEX ON login (banned);
SQL
$monitor->query("CREATE TABLE events_$_ PARTITION OF events FOR VALUES IN ($_)") for 1 .. 3;
$monitor->query('ANALYZE');
my $web = client('web');

# Runs the statements in turn in the session, until the history has this many samples of statements that are like the pattern.
sub run_until_sampled
{
	my ($session, $pattern, $samples, @statements) = @_;
	my $count = "SELECT coalesce(sum(samples), 0) FROM pg_fast_plans('-infinity') WHERE query LIKE '$pattern'";
	my $before = $monitor->query($count);
	my $is_done = sub {
		$session->query($_) for @statements;
		return $monitor->query($count) >= $before + $samples;
	};
	return wait_until("$pattern has been sampled", $is_done);
}

sub plan_findings_since
{
	my ($since, $name) = @_;
	return grep { $_->{kind} eq 'plan_change' } findings_since($since, $name);
}

sub outlines_of
{
	my ($pattern) = @_;
	return $monitor->query("SELECT plan FROM pg_fast_plans() WHERE query LIKE '$pattern' ORDER BY first_seen");
}

# ---- Outlines ----

$web->query('SET enable_seqscan = off; SET enable_bitmapscan = off');
my $join = 'SELECT * FROM orders o JOIN "Odd name" USING (id) WHERE customer = 7';
run_until_sampled($web, 'SELECT * FROM orders o JOIN%', 1, $join);
my @explained_nodes = $web->query("EXPLAIN (COSTS off) $join") =~ /(Index (?:Only )?Scan using .*?) on /g;
is( outlines_of('SELECT * FROM orders o JOIN%'),
	'Nested Loop(' . join(', ', @explained_nodes) . ')',
	'an outline has the nodes and the indexes that EXPLAIN shows, in the same order');

my @by_day = map { "SELECT day FROM events WHERE id = 1 AND day <= $_" } 1 .. 3;
run_until_sampled($web, 'SELECT day FROM events%', 1, $_) for @by_day;
is(outlines_of('SELECT day FROM events%'), 'Index Scan on events by id', 'the number of partitions does not change the plan');
$web->query('RESET ALL');
is(query($node, 'SELECT count(*) FROM pg_fast_plans() WHERE userid <> current_user::regrole', user => 'ann'),
	0, "an ordinary role does not see another role's plans");

# ---- A dropped index ----

my $lookup = 'SELECT customer FROM orders WHERE id = 150000';
my $lookups = 'SELECT customer FROM orders%';
my $since = begin_period();
run_until_sampled($web, $lookups, 3, $lookup);
$monitor->query('DROP INDEX orders_by_id');
$monitor->query('ANALYZE orders');    # as a migration does; this must not hide the dropped index
my $after_change = begin_period();
run_until_sampled($web, $lookups, 5, $lookup);
my ($row) = plan_findings_since($since, 'a dropped index');
is($row->{query}, 'SELECT customer FROM orders WHERE id = $1', 'the finding has the statement');
like(
	$row->{advice},
	qr/old plan was Index Scan using orders_by_id\. The new plan was Seq Scan on orders\./,
	'the finding has both outlines');
like($row->{advice}, qr/"DROP INDEX orders_by_id" \([\d.]+ m?s earlier\)/, 'the finding has the event before the change');

my $explained_ms = decode_json($monitor->query("EXPLAIN (ANALYZE, TIMING off, FORMAT json) $lookup"))->[0]{'Execution Time'};
my ($after_ms) = $row->{advice} =~ /and ([\d.]+) ms after it/;
cmp_ok(abs(log($after_ms / $explained_ms)), '<', log(10), 'the duration is of the size that EXPLAIN ANALYZE measures');
($row) = plan_findings_since($after_change, 'a window after the change');
like($row->{advice}, qr/old plan was Index Scan.*DROP INDEX/, 'a window that begins after the change has the same facts');

my $recording = $node->basedir . '/plans.db';
fastps($node, '--record', $recording, '--once');
my ($recorded) = grep { $_->{kind} eq 'plan_change' }
  @{ decode_json(scalar run_program('pg_fastps', '--from', $recording, '--advice', '--json')) };
like($recorded->{advice}, qr/old plan was Index Scan.*DROP INDEX orders_by_id/, 'a recording has the same facts');
unlike(fastps($node, '--advice', '--no-query-text'), qr/orders/, '--no-query-text hides the outlines too');
like(fastps($node, '--metrics'), qr/^pg_fastpaths_slower_plans_total\S+ 1$/m, 'the metric counts the change');

like($row->{advice}, qr/CREATE INDEX CONCURRENTLY/, 'the advice is to build the index again');
$monitor->query('CREATE INDEX CONCURRENTLY orders_by_id ON orders (id)');
$since = begin_period();
run_until_sampled($web, $lookups, 5, $lookup);
is(scalar plan_findings_since($since, 'a rebuilt index'), 0, 'with the index, the finding ends');

# ---- An index that another role has dropped ----

$monitor->query('CREATE TABLE invoice AS SELECT id FROM orders; GRANT SELECT ON invoice TO ann');
$monitor->query('CREATE INDEX invoice_by_id ON invoice (id); ANALYZE invoice');
my $ann = session($node, user => 'ann');
my $invoice_lookup = 'SELECT id FROM invoice WHERE id = 150000';
run_until_sampled($ann, '%FROM invoice WHERE%', 3, $invoice_lookup);
$monitor->query('DROP INDEX invoice_by_id');
run_until_sampled($ann, '%FROM invoice WHERE%', 5, $invoice_lookup);
my $advice_for_ann = $ann->query("SELECT advice FROM pg_fast_advice() WHERE kind = 'plan_change'");
like($advice_for_ann, qr/other roles are hidden from you/, "an ordinary role is told that another role's DDL may be the cause");
unlike($advice_for_ann, qr/DROP INDEX/, "an ordinary role does not see another role's DDL");
$ann->close;

# ---- New statistics ----

my $pairs = 'SELECT count(*) FROM login a JOIN login b ON a.id = b.id + 500 WHERE a.banned IS NOT NULL AND b.banned IS NOT NULL';
$since = begin_period();
run_until_sampled($web, '%FROM login a%', 3, $pairs);

# So small a sample often has none of the banned logins.
my $analyst = client('analyst', default_statistics_target => 1);
my $is_misled = sub {
	$analyst->query('ANALYZE login');
	return $analyst->query("EXPLAIN $pairs") =~ /Nested Loop/;
};
wait_until('the statistics mislead the planner', $is_misled);
run_until_sampled($web, '%FROM login a%', 5, $pairs);
($row) = plan_findings_since($since, 'new statistics');
like($row->{advice}, qr/new plan was Aggregate\(Nested Loop.*"ANALYZE login".*SET STATISTICS/, 'a flip after ANALYZE is explained');
$analyst->query('ALTER TABLE login ALTER banned SET STATISTICS 1000; ANALYZE login');
unlike($web->query("EXPLAIN $pairs"), qr/Nested Loop/, 'a higher statistics target brings the old plan back');

# ---- The switch to a generic plan ----

# The generic plan is made for the typical customer, and reads the table in the order of its ids.
$monitor->query('CREATE TABLE sale AS SELECT id, CASE WHEN id > 199990 THEN id ELSE id % 2 END AS shop FROM orders');
$monitor->query('CREATE INDEX ON sale (id); CREATE INDEX ON sale (shop); ANALYZE sale');
$web->query('PREPARE first_sale AS SELECT id FROM sale WHERE shop = $1 ORDER BY id LIMIT 1');
$since = begin_period();
$web->query('EXECUTE first_sale(199999)') for 1 .. 5;
run_until_sampled($web, '%first_sale%', 6, 'EXECUTE first_sale(199999)');
($row) = plan_findings_since($since, 'a generic plan');
like($row->{advice}, qr/generic plan.*plan_cache_mode = force_custom_plan/, 'the switch to a generic plan is recognized');
$web->query('SET plan_cache_mode = force_custom_plan');
$since = begin_period();
run_until_sampled($web, '%first_sale%', 5, 'EXECUTE first_sale(199999)');
is(scalar plan_findings_since($since, 'custom plans'), 0, 'with custom plans, the finding ends');

# ---- Calls that never end ----

$monitor->query('CREATE FUNCTION is_slow_on_first(id int) RETURNS bool COST 0.001 LANGUAGE plpgsql AS '
	  . "'BEGIN IF id = 1 THEN PERFORM pg_sleep(600); END IF; RETURN true; END'");
my $stuck = 'SELECT id FROM orders WHERE is_slow_on_first(id) AND id = 5';
$since = begin_period();
run_until_sampled($web, '%is_slow_on_first(id)%', 2, $stuck);
my @stuck = map { client('web', enable_indexscan => 'off', enable_bitmapscan => 'off')->start($stuck) } 1 .. 3;
eventually_like(
	sub { join ' ', map { $_->{advice} } present_findings($since) },
	qr/3 calls after it had not ended/,
	'a plan is reported although none of its calls has ended');
end_sessions(@stuck);

# ---- Look-alikes ----

$since = begin_period();
run_until_sampled($web, 'SELECT pg_sleep($1) FROM "Odd%', 3, 'SELECT pg_sleep(0) FROM "Odd name" RIGHT JOIN (SELECT) s ON false');
run_until_sampled($web, 'SELECT pg_sleep($1) FROM "Odd%', 5, 'SELECT pg_sleep(0.05) FROM "Odd name" RIGHT JOIN (SELECT) s ON false');
is(scalar plan_findings_since($since, 'the same plan'), 0, 'a statement that slows down with the same plan is no flip');

$since = begin_period();
my @by_customer = map { "SELECT sum(id) FROM orders WHERE customer = $_" } 7, 0;
for (1 .. 3)
{
	run_until_sampled($web, 'SELECT sum(id) FROM orders%', 3, $_) for @by_customer;
}
is($monitor->query("SELECT count(*) FROM pg_fast_plans() WHERE query LIKE 'SELECT sum(id)%'"), 2, 'a statement has two plans');
is(scalar plan_findings_since($since, 'two plans'), 0, 'a statement that always had several plans is no flip');

$since = begin_period();
$web->query('SET pg_fastpaths.track_plans = off; SELECT min(id) FROM login');
end_period();
is(outlines_of('SELECT min(id)%'), '', 'with pg_fastpaths.track_plans off, no plan is sampled');

done_testing();
