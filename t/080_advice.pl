# This file tests the advice about overflows (lock requests that find no free fast-path slot), on a server with 16
# slots. The advice about partition pruning is tested in 084_pruning.pl.
#
# Most scenarios call check_advice_and_cure(). It runs the "workload", and expects one row of advice with the given kind
# and object, whose text matches "says". It then runs the "cure", which follows the advice, and expects no overflows.
use strict;
use warnings;
use lib 't/lib';
use Advice;
use Fastpaths;
use Test::More;

my $node = start_node('advice', @SIXTEEN_SLOTS, 'max_prepared_transactions = 1');
set_up_cases($node, qw(twenty_tables many_indexes unpruned_partitions long_transaction));
my $monitor = use_node_for_advice($node);

# Returns a workload that sends each statement as a query of its own.
sub separate_queries
{
	my (@statements) = @_;
	my $send_statements = sub {
		my ($session) = @_;
		$session->query($_) for @statements;
	};
	return { code => $send_statements };
}

# A query on two tables fits the slots, so there is nothing to advise.
is(run_and_count_overflows({ sql => 'SELECT FROM branch1, branch2 LIMIT 1' }),
	0, 'a query on two tables has no overflows');
is($monitor->query('TABLE pg_fast_lock_advice'), '', 'pg_fast_lock_advice is empty without overflows');
is(scalar advice_rows(), 0, 'pg_fast_advice() is empty without overflows');

# One INSERT writes to all 40 partitions of "event". The cure is an INSERT for each partition. Here and below, a random
# negative id avoids duplicate keys when a statement is repeated.
check_advice_and_cure(
	name => 'an INSERT into 40 partitions',
	workload => { sql => 'INSERT INTO event SELECT -1 - random() * 1e9, i FROM generate_series(0, 39) i' },
	kind => 'partition_routing',
	object => 'event',
	says => qr/Group the rows/,
	cure => separate_queries(map { "INSERT INTO event SELECT -1 - random() * 1e9, $_" } 0 .. 39));

# Each statement of the long transaction would fit the slots alone. The cure is to leave out BEGIN and COMMIT.
# The advice names model10, which is one of the tables that the transaction locks after the slots are full.
my @small_statements = grep { !/^(BEGIN|COMMIT)/ } split /;\n/, case_sql('long_transaction');
my $long_transaction_row = check_advice_and_cure(
	name => 'a long transaction',
	workload => { case => 'long_transaction' },
	kind => 'long_transaction',
	object => 'model10',
	says => qr/Earlier statements .* Commit sooner/,
	cure => separate_queries(@small_statements));
is($long_transaction_row->{calls}, 1, 'a long transaction counts as one call');

# When the first statement fills the slots by itself, the overflows of later statements are attributed to the first.
check_advice_and_cure(
	name => 'a transaction that begins with an unpruned query',
	workload => separate_queries('BEGIN', 'SELECT FROM event WHERE kind = 9', @small_statements, 'COMMIT'),
	kind => 'unpruned_partitions',
	object => 'event',
	says => qr/including \d+ overflows in later statements/,
	cure => separate_queries('BEGIN', 'SELECT FROM event WHERE day = 1', $small_statements[0], 'COMMIT'));

# After PREPARE TRANSACTION the server still counts the transaction's slots as used, so even a single lock overflows.
# setup_sql fills the caches in place of a warm-up run. LOCK needs a transaction block, which the second statement of
# the message, an empty SELECT, provides implicitly.
my $lock_one_table = 'LOCK project IN ACCESS SHARE MODE; SELECT';
my $prepare_then_lock = sub {
	my ($session) = @_;
	$session->query("BEGIN; $FILL_SLOTS; PREPARE TRANSACTION 'x'");
	$session->query($lock_one_table);
	$monitor->query("COMMIT PREPARED 'x'");
};
check_advice_and_cure(
	name => 'a single lock after PREPARE TRANSACTION',
	workload => { code => $prepare_then_lock, setup_sql => "$FILL_SLOTS; TABLE project", warm_up_runs => 0 },
	kind => 'stale_slots',
	object => 'project',
	says => qr/PREPARE TRANSACTION/,
	cure => separate_queries("BEGIN; $FILL_SLOTS; COMMIT", $lock_one_table));

# One query reads 20 tables, and the advice names one of them. The cure is a query for each table.
check_advice_and_cure(
	name => 'a query on 20 tables',
	workload => { case => 'twenty_tables' },
	kind => 'many_tables',
	object => 'branch8',
	says => qr/20 tables and 20 indexes.* 16 slots/,
	cure => separate_queries(map { "TABLE branch$_" } 1 .. 20));

# Two views join tables that have four indexes each. Planning locks all the indexes, but a reused plan locks only one
# index of each table. A reused plan therefore fits the slots for the narrow view, but not for the wide view.
for my $i (1 .. 11)
{
	$monitor->query(<<"SQL");
CREATE TABLE part$i (id int PRIMARY KEY, a int UNIQUE, b int UNIQUE, c int UNIQUE);
INSERT INTO part$i SELECT i, i, i, i FROM generate_series(1, 1000) i;
SQL
}

sub create_join_view
{
	my ($view, $table_count) = @_;
	my @joins = map { "JOIN (SELECT id, a AS a$_ FROM part$_) p$_ USING (id)" } 2 .. $table_count;
	$monitor->query("CREATE VIEW $view AS SELECT * FROM part1 p (id, a1) @joins");
	return;
}
create_join_view('wide_view', 11);
create_join_view('narrow_view', 7);
$monitor->query('ANALYZE');

# Returns a workload that runs a prepared query on a view. The server considers a reusable generic plan at the sixth
# run, so the warm-up goes past that run.
sub prepared_query_on
{
	my ($view, %overrides) = @_;
	return {
		setup_sql => "PREPARE p (int) AS SELECT * FROM $view WHERE id = \$1",
		sql => 'EXECUTE p (7)',
		warm_up_runs => 7,
		%overrides
	};
}

# With a reused plan, the wide view still takes 23 locks: the view itself, 11 tables and 11 indexes.
my $locks_of_wide_view = qr/view wide_view locks 11 tables and 44 indexes /;
check_advice_and_cure(
	name => 'an unprepared query on the wide view',
	workload => { sql => 'SELECT * FROM wide_view WHERE id = 7' },
	kind => 'planner_indexes',
	object => 'wide_view',
	says => qr/$locks_of_wide_view.*Prepare the statement.* still takes 23 locks.* fewer joins/,
	cure => prepared_query_on('narrow_view'));
check_advice_and_cure(
	name => 'a prepared query on the wide view',
	workload => prepared_query_on('wide_view'),
	kind => 'many_tables',
	object => 'wide_view',
	says => qr/view wide_view locks 11 tables/,
	does_not_say => qr/Prepare/,
	cure => prepared_query_on('narrow_view'));
check_advice_and_cure(
	name => 'a prepared query that is planned at each run',
	workload => prepared_query_on('narrow_view', connect_with => { plan_cache_mode => 'force_custom_plan' }),
	kind => 'planner_indexes',
	object => 'narrow_view',
	says => qr/It is prepared, but.*force_generic_plan/,
	does_not_say => qr/Prepare the|still takes/,
	cure =>
	  prepared_query_on('narrow_view', warm_up_runs => 1, connect_with => { plan_cache_mode => 'force_generic_plan' }));

# An unnamed statement of the extended protocol is planned at each run, so the advice must not call it prepared.
# Its query id differs from that of the prepared statement above, whose text the history may already have.
my $parameterized_query = 'SELECT * FROM narrow_view WHERE $1 = id';
my $run_unnamed_statement = sub {
	my ($session) = @_;
	$session->parse($parameterized_query)->bind('', 7)->execute->sync->finish;
};
my $unnamed_statement_row = check_advice_and_cure(
	name => 'an unnamed statement',
	workload => { code => $run_unnamed_statement },
	kind => 'planner_indexes',
	object => 'narrow_view',
	says => qr/Prepare the statement/,
	cure => prepared_query_on('narrow_view'));
is($unnamed_statement_row->{calls}, 1, 'the messages of an unnamed statement count as one call');
is($unnamed_statement_row->{query}, $parameterized_query, 'the advice has the text of an unnamed statement');

# A table whose name needs quoting has 20 inheritance children. The last child has a value in its TOAST table.
my $parent = '"Odd; schema"."tëst"""';
$monitor->query('CREATE SCHEMA "Odd; schema"');
$monitor->query("CREATE TABLE $parent (i int, big text)");
$monitor->query("CREATE TABLE child$_ () INHERITS ($parent)") for 1 .. 20;
$monitor->query('ALTER TABLE child20 ALTER big SET STORAGE EXTERNAL');
$monitor->query("INSERT INTO child20 VALUES (1, repeat('x', 10000))");
run_and_count_overflows({ sql => "SELECT md5(big) FROM $parent" });
is($monitor->query("SELECT DISTINCT root FROM pg_fast_locks_by_relation WHERE relation ~ '^pg_toast'"),
	$parent, "pg_fast_locks_by_relation traces a child's TOAST index to the inheritance parent");
is($monitor->query('SELECT kind, object FROM pg_fast_lock_advice LIMIT 1'),
	"inheritance|$parent", 'the advice about inheritance quotes the name of the parent');
is( $monitor->query('SELECT kind, object, overflows, advice FROM pg_fast_lock_advice'),
	$monitor->query('SELECT kind, object, overflows, advice FROM pg_fast_advice()'),
	'pg_fast_lock_advice has the same rows as pg_fast_advice()');

# An ordinary role reads the advice, first about a superuser's statement and then about the role's own statement.
$monitor->query('CREATE ROLE ann LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO ann');
run_and_count_overflows({ case => 'many_indexes' });
my $ann = session($node, user => 'ann');
my ($superusers_row) = advice_except_more_slots(session => $ann);
is($superusers_row->{kind}, 'planner_indexes', "an ordinary role sees the kind of advice for another role's statement");
is($superusers_row->{query_id}, undef, "another role's query id is hidden");
is($superusers_row->{query}, '<insufficient privilege>', "another role's query text is hidden");
is($superusers_row->{waited_ms}, undef, "another role's wait time is hidden");

# Every sentence about waits has the word "seen", as in "no wait seen on LWLock:LockManager".
unlike($superusers_row->{advice}, qr/seen/, "the text of the advice does not mention another role's waits");

run_and_count_overflows({ case => 'many_indexes', connect_with => { user => 'ann' } });
my ($own_row) = advice_except_more_slots(session => $ann);
like($own_row->{query}, qr/^SELECT .* project/, 'an ordinary role sees its own query text');

# Planning a SELECT or a DELETE locks all 21 indexes of the table "project". A reused plan does not.
my %statements_on_project = (
	'a SELECT' => case_sql('many_indexes'),
	'a DELETE' => 'DELETE FROM project WHERE id = 0',
	'a DELETE inside WITH' => 'WITH gone AS (DELETE FROM project WHERE id = 0) SELECT');
for my $description (sort keys %statements_on_project)
{
	my $sql = $statements_on_project{$description};
	check_advice_and_cure(
		name => "$description on a table with 21 indexes",
		workload => { sql => $sql },
		kind => 'planner_indexes',
		object => 'project',
		says => qr/all 21 indexes of project.*Prepare the statement/,
		cure => { setup_sql => "PREPARE p AS $sql", sql => 'EXECUTE p' });
}

# A trigger function writes to "project". Two triggers share the function, and the advice must name the one that fired.
$monitor->query(<<'SQL');
CREATE TABLE "order" (id int);
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql
  AS 'BEGIN INSERT INTO project SELECT -1 - random() * 1e9; RETURN NULL; END';
CREATE TRIGGER "Audit" AFTER INSERT ON "order" FOR EACH ROW EXECUTE FUNCTION audit();
CREATE TRIGGER audit_branch AFTER INSERT ON branch1 FOR EACH ROW EXECUTE FUNCTION audit();
SQL
run_and_count_overflows({ sql => 'INSERT INTO "order" VALUES (1)' });
my @trigger_rows = advice_except_more_slots();
is(scalar @trigger_rows, 1, 'a statement that overflows in a trigger gets one row of advice');
like(
	$trigger_rows[0]{advice},
	qr/\A[^\n]*function audit, called by the trigger "Audit" on "order", writes to project[^\n]*\z/,
	'the advice names the trigger that fired');

# An INSERT locks every index whether or not it is prepared, so the only cure is to drop indexes.
my $insert = 'INSERT INTO project SELECT -1 - random() * 1e9';
my $ten_indexes = join ', ', map { "project_c${_}_idx" } 1 .. 10;
check_advice_and_cure(
	name => 'an INSERT into a table with 21 indexes',
	workload => { sql => $insert },
	kind => 'written_indexes',
	object => 'project',
	says => qr/all its 21 indexes/,
	cure => { setup_sql => "DROP INDEX $ten_indexes", sql => $insert });

done_testing();
