# This file tests the advice about partitions that are locked because the planner could not prune them, on a server
# with 16 fast-path slots. The queries look alike, but they overflow (run out of slots) for different reasons.
#
# Most scenarios call check_advice_and_cure(). It runs the "workload", and expects one row of advice with the given kind
# and object, whose text matches "says". It then runs the "cure", which follows the advice, and expects no overflows.
use strict;
use warnings;
use lib 't/lib';
use Advice;
use Fastpaths;
use Test::More;

# The two workloads from test/cases create the tables "event" and "reading". Each table has 40 partitions, one for each
# value of the column "day".
my $node = start_node('pruning', @SIXTEEN_SLOTS, "timezone = 'UTC'");
set_up_cases($node, qw(unpruned_partitions generic_plan_spike));
my $monitor = use_node_for_advice($node);

# "heartbeat" has a partition for each of the last 30 days. Because of the dropped column, the partition key has a
# different attribute number in the parent than in the partitions.
$monitor->query(<<'SQL');
CREATE TABLE heartbeat (dropped int, at timestamptz, device int, PRIMARY KEY (at, device)) PARTITION BY RANGE (at);
ALTER TABLE heartbeat DROP dropped;
SQL
$monitor->query(create_partitions_sql('heartbeat', 'FROM (current_date - ?) TO (current_date + 1 - ?)', 0 .. 29));
$monitor->query('INSERT INTO heartbeat SELECT current_date - i % 30, i FROM generate_series(0, 2999) i');

# "sample" has two levels: 20 partitions by batch, each of which has 20 partitions by a hash of the tray.
$monitor->query('CREATE TABLE sample (note text, batch int, tray int) PARTITION BY LIST (batch)');
$monitor->query(create_partitions_sql('sample', 'IN (?) PARTITION BY HASH (tray)', 1 .. 20));
for my $batch (1 .. 20)
{
	$monitor->query(create_partitions_sql("sample_$batch", 'WITH (MODULUS 20, REMAINDER ?)', 0 .. 19));
}

# "word" is partitioned by an expression.
$monitor->query('CREATE TABLE word (spelling text) PARTITION BY LIST (left(spelling, 1))');
$monitor->query(create_partitions_sql('word', "IN ('?')", 'a' .. 'z'));

$monitor->query('CREATE TABLE holiday (id int PRIMARY KEY, day int); INSERT INTO holiday VALUES (1, 3)');
$monitor->query('CREATE VIEW recent_heartbeat AS SELECT device FROM heartbeat WHERE at >= current_date');
$monitor->query('ANALYZE');

# Each of these queries is pruned to one partition, and serves as the cure in several scenarios.
my $today = $monitor->query('SELECT current_date');
my $pruned_event_query = { sql => 'SELECT count(*) FROM event WHERE account = 7 AND day = 3' };
my $pruned_heartbeat_query = { sql => "SELECT max(device) FROM heartbeat WHERE at >= '$today'" };
my $pruned_sample_query = { sql => 'SELECT FROM sample WHERE batch = 5 AND tray = 5' };

my $force_generic_plan = { plan_cache_mode => 'force_generic_plan' };
my $force_custom_plan = { plan_cache_mode => 'force_custom_plan' };

# ---- Conditions on the partition key ----

# These statements have no condition on the partition key.
my $bind_and_execute = sub {
	my ($session) = @_;
	$session->bind('p', 7)->execute->sync->finish;    # runs the prepared statement p with $1 = 7
};
my %workloads_without_key = (
	'a query with a condition on another column' => { case => 'unpruned_partitions' },
	'a query for max() without a condition' => { sql => 'SELECT max(account) FROM event' },
	'an UPDATE with a condition on another column' => { sql => 'UPDATE event SET kind = 0 WHERE account = -1' },
	'a generic plan with a parameter for another column' => {
		setup_sql => 'PREPARE p AS SELECT FROM event WHERE account = $1',
		code => $bind_and_execute,
		connect_with => $force_generic_plan
	});
for my $name (sort keys %workloads_without_key)
{
	check_advice_and_cure(
		name => $name,
		workload => $workloads_without_key{$name},
		kind => 'unpruned_partitions',
		object => 'event',
		says => qr/40 of the 40 partitions of event.* no condition on the partition key day/,
		cure => $pruned_event_query);
}

# The planner can prune by these conditions, but too many partitions remain.
my $thirty_alternatives = join ' OR ', map { "day = $_ AND kind = $_" } 1 .. 30;
my @wide_ranges = (
	{ name => 'a range of six days', condition => 'day < 6', partitions => 6 },
	{ name => 'a range of all days', condition => 'day >= 0', partitions => 40 },
	{
		name => 'a range of six days with a further, volatile bound',
		condition => 'day > 4 AND day < random() * 100 AND day < 11',
		partitions => 6
	},
	{ name => 'an OR of 30 days', condition => $thirty_alternatives, partitions => 30 });
for my $range (@wide_ranges)
{
	check_advice_and_cure(
		name => $range->{name},
		workload => { sql => "SELECT FROM event WHERE $range->{condition}" },
		kind => 'partition_range',
		object => 'event',
		says => qr/$range->{partitions} of the 40 .*narrower/,
		cure => { sql => 'SELECT FROM event WHERE day < 2' });
}

# These conditions mention the partition key, but do not narrow the key to a few values.
for my $condition ('day = 3 OR account = 7', 'day <> 3', 'day = kind')
{
	check_advice_and_cure(
		name => "the condition $condition",
		workload => { sql => "SELECT FROM event WHERE $condition" },
		kind => 'unusable_condition',
		object => 'event',
		says => qr/none of its conditions prunes by the partition key day/,
		cure => $pruned_event_query);
}

# The current time is not known until execution, by which time planning has locked every partition.
my %queries_with_current_time = (
	'a comparison with now() minus an interval' =>
	  "SELECT max(device) FROM heartbeat WHERE at > now() - interval '2 hours'",
	'a query for min() of the key after now()' => 'SELECT min(at) FROM heartbeat WHERE at > now()',
	'a range from current_timestamp to a constant' =>
	  "SELECT FROM heartbeat WHERE at BETWEEN current_timestamp AND '2999-01-01'");
for my $name (sort keys %queries_with_current_time)
{
	check_advice_and_cure(
		name => $name,
		workload => { sql => $queries_with_current_time{$name} },
		kind => 'stable_expression',
		object => 'heartbeat',
		says => qr/partition key at with .*now\(\).* in the client/,
		cure => $pruned_heartbeat_query);
}

# Returns a workload that runs a prepared query on "heartbeat", with today's date as the parameter.
sub prepared_heartbeat_query
{
	my ($condition, $settings) = @_;
	return {
		setup_sql => "PREPARE p (timestamptz) AS SELECT FROM heartbeat WHERE $condition",
		sql => "EXECUTE p ('$today')",
		connect_with => $settings
	};
}

# These generic plans have both a stable expression and a parameter. The cure therefore needs two changes: the client
# computes the value, and the plan is a custom plan.
for my $condition ("at > \$1 - interval '1 day'", "at > now() - interval '1 day' AND at < \$1")
{
	check_advice_and_cure(
		name => "a generic plan with the condition $condition",
		workload => prepared_heartbeat_query($condition, $force_generic_plan),
		kind => 'stable_expression',
		object => 'heartbeat',
		says => qr/in the client.*force_custom_plan too/,
		cure => prepared_heartbeat_query('at > $1', $force_custom_plan));
}

# An immutable expression of a parameter needs only a custom plan.
my %next_day_query =
  (setup_sql => 'PREPARE p (int) AS SELECT FROM event WHERE day = $1 + 1', sql => 'EXECUTE p (3)');
check_advice_and_cure(
	name => 'a generic plan with an immutable expression of a parameter',
	workload => { %next_day_query, connect_with => $force_generic_plan },
	kind => 'generic_plan',
	object => 'event',
	says => qr/with a parameter/,
	cure => \%next_day_query);

# The range key has two columns, and all partitions have the same value in the first column.
$monitor->query('CREATE TABLE invoice (tenant int, month int) PARTITION BY RANGE (tenant, month)');
$monitor->query(create_partitions_sql('invoice', 'FROM (1, ?) TO (1, ? + 1)', 1 .. 20));
check_advice_and_cure(
	name => 'a condition on only the first column of a range key',
	workload => { sql => 'SELECT FROM invoice WHERE tenant = 1' },
	kind => 'partition_range',
	object => 'invoice',
	says => qr/Add a condition on month, the key's next/,
	cure => { sql => 'SELECT FROM invoice WHERE tenant = 1 AND month = 1' });

# A stable expression can also be hidden in a view, or have nothing to do with the time. extra_float_digits is merely a
# setting whose value is a small integer.
check_advice_and_cure(
	name => 'a view that compares the key with current_date',
	workload => { sql => 'TABLE recent_heartbeat' },
	kind => 'stable_expression',
	object => 'heartbeat',
	says => qr/on the view recent_heartbeat/,
	cure => $pruned_heartbeat_query);
check_advice_and_cure(
	name => 'a comparison with current_setting()',
	workload => { sql => "SELECT FROM event WHERE day = current_setting('extra_float_digits')::int" },
	kind => 'stable_expression',
	object => 'event',
	says => qr/key day/,
	cure => $pruned_event_query);

# A cast or a function around the partition key hides the key from the planner.
for my $expression ('at::date', "date_trunc('day', at)")
{
	check_advice_and_cure(
		name => "a condition on $expression",
		workload => { sql => "SELECT FROM heartbeat WHERE $expression = '$today'" },
		kind => 'wrapped_key',
		object => 'heartbeat',
		says => qr/function or a cast around the partition key at/,
		cure => $pruned_heartbeat_query);
}

# The partition key is compared with a constant of another type.
for my $type (qw(date timestamp))
{
	check_advice_and_cure(
		name => "a comparison of a timestamptz key with a $type",
		workload => { sql => "SELECT FROM heartbeat WHERE at >= $type '$today'" },
		kind => 'type_mismatch',
		object => 'heartbeat',
		says => qr/another type.* as timestamp with time zone/,
		cure => $pruned_heartbeat_query);
}
check_advice_and_cure(
	name => 'a comparison of an integer key with a numeric',
	workload => { sql => 'SELECT FROM event WHERE day = 3.0' },
	kind => 'type_mismatch',
	object => 'event',
	says => qr/as integer/,
	cure => $pruned_event_query);

# The partition key is an expression, and the query has a condition only on the underlying column.
check_advice_and_cure(
	name => 'a condition on the column of a key expression',
	workload => { sql => "SELECT FROM word WHERE spelling = 'ab'" },
	kind => 'key_expression',
	object => 'word',
	says => qr/an expression of spelling/,
	cure => { sql => "SELECT FROM word WHERE left(spelling, 1) = 'a'" });

# This range key has two expressions, and pruning needs the first. The advice must therefore name the column "taken",
# although "sensor" comes first in the table.
query($node,
	'CREATE TABLE gauge (sensor int, taken int) PARTITION BY RANGE ((taken / 10), (sensor / 10));'
	  . join('', map { "CREATE TABLE gauge_$_ PARTITION OF gauge FOR VALUES FROM ($_, 0) TO ($_, 99);" } 1 .. 20));
check_advice_and_cure(
	name => 'a partition key with two expressions',
	workload => { sql => 'SELECT FROM gauge WHERE taken = 15' },
	kind => 'key_expression',
	object => 'gauge',
	says => qr/an expression of taken/,
	cure => { sql => 'SELECT FROM gauge WHERE taken / 10 = 1' });

# ---- Joins ----

# Each join method keeps its conditions in a different part of the plan, so the joins are tested with every method.
my %settings_for_join_method = (
	'nested loop' => { enable_hashjoin => 'off', enable_mergejoin => 'off' },
	'hash join' => { enable_nestloop => 'off', enable_mergejoin => 'off' },
	'merge join' => { enable_nestloop => 'off', enable_hashjoin => 'off' });
my @join_methods = sort keys %settings_for_join_method;

# The value for the partition key comes from another table.
my %workloads_with_joined_key = (
	'a comparison with a scalar subquery' => { sql => 'SELECT FROM event WHERE day = (SELECT day FROM holiday)' },
	'an IN with a subquery' => { sql => 'SELECT FROM event WHERE day IN (SELECT day FROM holiday)' },
	'a left join to the partitioned table' => { sql => 'SELECT FROM holiday LEFT JOIN event USING (day)' });
for my $method (@join_methods)
{
	$workloads_with_joined_key{"an inner join as a $method"} = {
		sql => 'SELECT FROM event JOIN holiday USING (day) WHERE holiday.id = 1',
		connect_with => $settings_for_join_method{$method}
	};
}
for my $name (sort keys %workloads_with_joined_key)
{
	check_advice_and_cure(
		name => $name,
		workload => $workloads_with_joined_key{$name},
		kind => 'joined_key',
		object => 'event',
		says => qr/partition key day comes from a join/,
		cure => $pruned_event_query);
}

# These joins return the rows of "event" that have no match, so the join condition does not restrict the partition key.
my %joins_that_read_all_events = (
	'a left join from the partitioned table' => 'SELECT * FROM event LEFT JOIN holiday USING (day)',
	'an anti-join' => 'SELECT * FROM event WHERE NOT EXISTS (SELECT FROM holiday WHERE day = event.day)');
for my $method (@join_methods)
{
	for my $join (sort keys %joins_that_read_all_events)
	{
		check_advice_and_cure(
			name => "$join as a $method",
			workload =>
			  { sql => $joins_that_read_all_events{$join}, connect_with => $settings_for_join_method{$method} },
			kind => 'unpruned_partitions',
			object => 'event',
			says => qr/no condition on the partition key day/,
			cure => $pruned_event_query);
	}
}

# ---- Other shapes of tables and plans ----

# With two levels of partitions, the advice must name the key of the level that was not pruned.
check_advice_and_cure(
	name => 'a condition on only the upper of two partition keys',
	workload => { sql => 'SELECT FROM sample WHERE batch = 5' },
	kind => 'unpruned_partitions',
	object => 'sample',
	says => qr/20 of the 400 .* no condition on tray \(the partition key of sample_5/,
	cure => $pruned_sample_query);
check_advice_and_cure(
	name => 'a condition on only the lower of two partition keys',
	workload => { sql => 'SELECT FROM sample WHERE tray = 5' },
	kind => 'unpruned_partitions',
	object => 'sample',
	says => qr/no condition on the partition key batch/,
	cure => $pruned_sample_query);
check_advice_and_cure(
	name => 'a function around the lower of two partition keys',
	workload => { sql => 'SELECT FROM sample WHERE batch = 5 AND abs(tray) = 5' },
	kind => 'wrapped_key',
	object => 'sample',
	says => qr/around tray/,
	cure => $pruned_sample_query);

# Hash partitions can be pruned only by equality on every column of the key.
check_advice_and_cure(
	name => 'a range condition on a hash key',
	workload => { sql => 'SELECT FROM sample_5 WHERE tray < 5' },
	kind => 'unusable_condition',
	object => 'sample',
	says => qr/20 of the 20 partitions of sample_5.*hash/,
	cure => $pruned_sample_query);

$monitor->query('CREATE TABLE pair (a int, b int) PARTITION BY HASH (a, b)');
$monitor->query(create_partitions_sql('pair', 'WITH (MODULUS 20, REMAINDER ?)', 0 .. 19));
check_advice_and_cure(
	name => 'a generic plan with a parameter for only one column of a hash key',
	workload => {
		setup_sql => 'PREPARE p (int) AS SELECT FROM pair WHERE a = $1',
		sql => 'EXECUTE p (1)',
		connect_with => $force_generic_plan
	},
	kind => 'unpruned_partitions',
	object => 'pair',
	says => qr/no condition on the partition key b/,
	cure => { sql => 'SELECT FROM pair WHERE a = 1 AND b = 1' });

# Parallel workers lock the partitions again. Their overflows belong to the leader's statement.
my $prefer_parallel_plan = {
	parallel_setup_cost => 0,
	parallel_tuple_cost => 0,
	min_parallel_table_scan_size => 0,
	parallel_leader_participation => 0
};
my $parallel_row = check_advice_and_cure(
	name => 'a parallel query',
	workload => { sql => 'SELECT sum(kind) FROM event', connect_with => $prefer_parallel_plan },
	kind => 'unpruned_partitions',
	object => 'event',
	says => qr/parallel workers/,
	cure => { %$pruned_event_query, connect_with => $prefer_parallel_plan });
is($parallel_row->{calls}, 1, 'a parallel query counts as one call');

# One statement reads two partitioned tables, and each table is unpruned for a different reason.
run_and_count_overflows({ sql => 'SELECT FROM event, heartbeat WHERE at > now() LIMIT 0' });
is_deeply(
	select_columns([ advice_except_more_slots() ], qw(kind object)),
	[ { kind => 'unpruned_partitions', object => 'event' }, { kind => 'stable_expression', object => 'heartbeat' } ],
	'a statement with two causes gets a row of advice for each cause');

# The inheritance children already have CHECK constraints and the query is already prepared, so the advice must suggest
# neither. Each child has nine indexes, so one child fits the slots but two do not.
$monitor->query('CREATE TABLE journal (period int, a int)');
for my $period (1 .. 2)
{
	$monitor->query("CREATE TABLE journal_$period (CHECK (period = $period)) INHERITS (journal)");
	$monitor->query("CREATE INDEX ON journal_$period (a)") for 1 .. 9;
}
check_advice_and_cure(
	name => 'a prepared query on an inheritance parent',
	workload =>
	  { setup_sql => 'PREPARE p (int) AS SELECT max(a) FROM journal WHERE period = $1', sql => 'EXECUTE p (1)' },
	kind => 'inheritance',
	object => 'journal',
	says => qr/2 of the 2 children.*It is prepared.*Query the child/,
	does_not_say => qr/[Pp]repare the|Add /,
	cure => { sql => 'TABLE journal_1' });

# These queries are pruned to one partition, which has 18 indexes. The advice must not suggest a generic plan, because a
# generic plan would lock every partition.
$monitor->query('CREATE TABLE stock (day int, a int) PARTITION BY LIST (day)');
$monitor->query(create_partitions_sql('stock', 'IN (?)', 1 .. 30));
$monitor->query('CREATE INDEX ON stock (a);' x 18);
my %workloads_on_stock = (
	'an unprepared query' => { sql => 'SELECT FROM stock WHERE day = 3' },
	'a prepared query' =>
	  { setup_sql => 'PREPARE p (int) AS SELECT FROM stock WHERE day = $1', sql => 'EXECUTE p (3)' });
for my $description (sort keys %workloads_on_stock)
{
	check_advice_and_cure(
		name => "$description on one partition with 18 indexes",
		workload => $workloads_on_stock{$description},
		kind => 'planner_indexes',
		object => 'stock',
		says => qr/value of the partition key in its text/,
		does_not_say => qr/force_generic_plan/,
		cure => { setup_sql => 'PREPARE p AS SELECT FROM stock WHERE day = 3', sql => 'EXECUTE p' });
}

# ---- Generic plans, functions and foreign keys ----

# If a scenario has no "cure", the SQL in the advice's "fix" column is executed, and the workload runs again. To test
# the quoting in that SQL, the role and the first function have awkward names.
my $awkward_role = 'a"; DROP';
my $awkward_role_quoted = '"a""; DROP"';
$monitor->query("CREATE ROLE $awkward_role_quoted LOGIN SUPERUSER");
$monitor->query(<<'SQL');
CREATE SCHEMA "s.(";
CREATE FUNCTION "s.("."count ""it"""(d int) RETURNS bigint LANGUAGE plpgsql
  AS 'BEGIN RETURN (SELECT count(*) FROM reading WHERE day = d); END';
CREATE FUNCTION count_all() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM reading';
SQL

# At the sixth run of a prepared statement the server builds a generic plan. Building the plan locks every partition,
# even if the server then chooses a custom plan.
my %settings_for_generic_plan = ('built but not chosen' => {}, 'executed' => $force_generic_plan);
for my $plan_use (sort keys %settings_for_generic_plan)
{
	run_and_count_overflows({ case => 'generic_plan_spike', connect_with => $settings_for_generic_plan{$plan_use} });
	my @kinds = map { $_->{kind} } advice_except_more_slots();
	is_deeply(\@kinds, ['generic_plan'], "a generic plan that is $plan_use gets one row, of kind generic_plan");
}

# The fix sets plan_cache_mode for the role or, if the query is in a function, for the function.
check_advice_and_cure(
	name => 'the sixth run of a prepared statement',
	workload => { case => 'generic_plan_spike', connect_with => { user => $awkward_role } },
	kind => 'generic_plan',
	object => 'reading',
	says => qr/40 of the 40.* key day with a parameter.*force_custom_plan for the role/);
$monitor->query("ALTER ROLE $awkward_role_quoted RESET ALL");
check_advice_and_cure(
	name => 'the sixth run of a query in PL/pgSQL',
	workload => { sql => 'SELECT "s.("."count ""it"""(3)', warm_up_runs => 5 },
	kind => 'generic_plan',
	object => 'reading',
	says => qr/in the function "count ""it""" .*for the function/);

# Before 18, a function in SQL always uses a generic plan, whatever plan_cache_mode says.
$monitor->query(<<'SQL');
CREATE FUNCTION count_day(d int) RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM reading WHERE day = d'
SQL
my %sql_function_test = (
	name => 'a function in SQL with a parameter for the key',
	workload => { sql => 'SELECT count_day(3)', warm_up_runs => 5 },
	kind => 'generic_plan',
	object => 'reading');
if (major_version($node) < 18)
{
	my $rewrite_in_plpgsql = <<'SQL';
CREATE OR REPLACE FUNCTION count_day(d int) RETURNS bigint LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan
  AS 'BEGIN RETURN (SELECT count(*) FROM reading WHERE day = d); END'
SQL
	my $row = check_advice_and_cure(
		%sql_function_test,
		says => qr{Rewrite it in PL/pgSQL},
		cure => { setup_sql => $rewrite_in_plpgsql, sql => 'SELECT count_day(3)' });
	is($row->{fix}, undef, 'before PostgreSQL 18, the "fix" column is NULL for a function in SQL');
}
else
{
	my $row = check_advice_and_cure(%sql_function_test, says => qr/for the function/);
	isnt($row->{fix}, undef, 'from PostgreSQL 18 on, the "fix" column is set for a function in SQL');
}

# A query in a function has no condition at all, and the advice must name the function.
check_advice_and_cure(
	name => 'an unpruned query in a function',
	workload => { sql => 'SELECT count_all()' },
	kind => 'unpruned_partitions',
	object => 'reading',
	says => qr/in the function count_all/,
	cure => $pruned_event_query);

# Two tables reference "heartbeat", and the advice must name the foreign key that was checked. The column reply.at is a
# timestamp, while the partition key is a timestamptz.
$monitor->query(<<'SQL');
CREATE TABLE reply (at timestamp, device int, CONSTRAINT "Reply_fkey" FOREIGN KEY (at, device) REFERENCES heartbeat);
CREATE TABLE alert (at timestamptz, device int, FOREIGN KEY (at, device) REFERENCES heartbeat);
SQL
my $insert_reply = "INSERT INTO reply VALUES ('$today', 0)";
my $other_type_row = check_advice_and_cure(
	name => 'a foreign key whose type differs from the partition key',
	workload => { sql => $insert_reply },
	kind => 'foreign_key',
	object => '"Reply_fkey"',
	says => qr/from reply to heartbeat, locks 30 of the 30 .*same type, timestamp with time zone.*force_custom_plan/,
	cure => {
		setup_sql => 'ALTER TABLE reply ALTER at TYPE timestamptz',
		sql => $insert_reply,
		connect_with => $force_custom_plan
	});

# The usual fix, force_custom_plan, would add overflows unless the type is changed too, so it must not be offered.
is($other_type_row->{fix}, undef, 'the "fix" column is NULL if a foreign key and its partition key differ in type');

# The previous cure made the types equal. The remaining cause is the generic plan of the foreign key's check.
check_advice_and_cure(
	name => 'the sixth check of a foreign key',
	workload => { sql => $insert_reply, warm_up_runs => 5, connect_with => { user => $awkward_role } },
	kind => 'foreign_key',
	object => '"Reply_fkey"',
	says => qr/generic plan/,
	does_not_say => qr/same type/);

# Here the partitioned table is the referencing table. Deleting an account searches every partition, until the partition
# key becomes part of the foreign key.
$monitor->query(<<'SQL');
CREATE TABLE account (id int PRIMARY KEY, day int, UNIQUE (id, day));
INSERT INTO account SELECT generate_series(0, 2000), 1;
SQL
$monitor->query('ALTER TABLE event ADD CONSTRAINT owner FOREIGN KEY (account) REFERENCES account');
my $delete_account = 'DELETE FROM account WHERE id = (SELECT max(id) FROM account)';
my $add_day_to_foreign_key = <<'SQL';
TRUNCATE event;
ALTER TABLE event DROP CONSTRAINT owner, ADD FOREIGN KEY (account, day) REFERENCES account (id, day);
SQL
check_advice_and_cure(
	name => 'a foreign key that lacks the partition key',
	workload => { sql => $delete_account },
	kind => 'foreign_key',
	object => 'owner',
	says => qr/from event to account.* do not determine the partition key day/,
	cure => { setup_sql => $add_day_to_foreign_key, sql => $delete_account });

# A cascading DELETE fires a trigger that has an unpruned query. The cause is the trigger's query, not the foreign key.
$monitor->query(<<'SQL');
CREATE TABLE shop (id int PRIMARY KEY);
INSERT INTO shop SELECT generate_series(1, 9);
CREATE TABLE employee (shop int REFERENCES shop ON DELETE CASCADE);
INSERT INTO employee TABLE shop;
CREATE FUNCTION count_events() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM count(*) FROM event; RETURN OLD; END';
CREATE TRIGGER count_events BEFORE DELETE ON employee FOR EACH ROW EXECUTE FUNCTION count_events();
SQL
check_advice_and_cure(
	name => 'a trigger that a cascading DELETE fires',
	workload => { sql => 'DELETE FROM shop WHERE id = (SELECT max(id) FROM shop)' },
	kind => 'unpruned_partitions',
	object => 'event',
	says => qr/function count_events, called by the trigger count_events on employee/,
	cure => $pruned_event_query);

done_testing();
