# Each workload gets one row of advice, and following it ends the overflows. Those about pruning are in 084.
use strict;
use warnings;
use lib 't/lib';
use Advice;
use Fastpaths;
use Test::More;

my $node = start_node('advice', @SIXTEEN_SLOTS, 'max_prepared_transactions = 1');
set_up_cases($node, qw(twenty_tables many_indexes unpruned_partitions long_transaction));
my $monitor = use_node_for_advice($node);

is(count_overflows('SELECT FROM branch1, branch2'), 0, 'a workload without overflows');
is($monitor->query('TABLE pg_fast_lock_advice') . advice_rows(), 0, '... gets no advice');

advice_cures_overflows('partition_routing', 'event', 'Group the rows',
	['INSERT INTO event SELECT -1 - random() * 1e9, i FROM generate_series(0, 39) i'],
	[ sub { my $s = shift; $s->query("INSERT INTO event SELECT -1 - random() * 1e9, $_") for 0 .. 39 } ]);

my @short = grep { !/^(BEGIN|COMMIT)/ } split /;\n/, case_sql('long_transaction');
my $row = advice_cures_overflows('long_transaction', 'model10', 'Earlier statements .* Commit sooner', ['long_transaction'], [ sub { $_[0]->query($_) for @short } ]);
is($row->{calls}, 1, '... where a transaction is one call');
advice_cures_overflows('unpruned_partitions', 'event', '\d+ of them later in its transaction',
	[ sub { $_[0]->query($_) for 'BEGIN', 'SELECT FROM event WHERE kind = 9', @short, 'COMMIT' } ],
	[ sub { $_[0]->query($_) for 'BEGIN', 'SELECT FROM event WHERE day = 1', $short[0], 'COMMIT' } ]);

my $then_small = sub { $_[0]->query("BEGIN; $FILL_SLOTS; $_[1]"); $_[0]->query('LOCK project IN ACCESS SHARE MODE; SELECT') };
advice_cures_overflows('stale_slots', 'project', 'PREPARE TRANSACTION',
	[ sub { $then_small->(@_, "PREPARE TRANSACTION 'x'"); $monitor->query("COMMIT PREPARED 'x'") },
		first => "$FILL_SLOTS; TABLE project", warm => 0 ],
	[ sub { $then_small->(@_, 'COMMIT') } ]);

advice_cures_overflows('many_tables', 'branch8', '20 tables and 20 indexes.* 16 slots', ['twenty_tables'], [ sub { $_[0]->query("TABLE branch$_") for 1 .. 20 } ]);

$monitor->query(join '', map { "CREATE TABLE part$_ (id int PRIMARY KEY, a int UNIQUE, b int UNIQUE, c int UNIQUE); INSERT INTO part$_ SELECT i, i, i, i FROM generate_series(1, 1000) i;" } 1 .. 11);
my $view = sub { "CREATE VIEW $_[0] AS SELECT * FROM " . join ' JOIN ', 'part1 p (id, a1)', map { "(SELECT id, a AS a$_ FROM part$_) p$_ USING (id)" } 2 .. $_[1] };
$monitor->query($_) for $view->('overview', 11), $view->('glance', 7), 'ANALYZE';
my @prepared = map { [ 'EXECUTE p (7)', first => "PREPARE p (int) AS SELECT * FROM $_ WHERE id = \$1", warm => 7 ] } qw(overview glance);
advice_cures_overflows('planner_indexes', 'overview', 'view overview locks 11 tables and 44 indexes .*Prepare the statement.* still takes 23 locks.* fewer joins',
	['SELECT * FROM overview WHERE id = 7'], $prepared[1]);
advice_cures_overflows('many_tables', 'overview', '^(?!.*Prepare).*view overview locks 11 tables', @prepared);
advice_cures_overflows('planner_indexes', 'glance', '^(?!.*(Prepare the|still takes)).*It is prepared, but.*force_generic_plan',
	[ @{ $prepared[1] }, plan_cache_mode => 'force_custom_plan' ], [ @{ $prepared[1] }, warm => 1, plan_cache_mode => 'force_generic_plan' ]);
my $unnamed = sub { $_[0]->parse('SELECT * FROM glance WHERE id = $1')->bind('', 7)->execute->sync->finish };
$row = advice_cures_overflows('planner_indexes', 'glance', 'Prepare the statement', [$unnamed], $prepared[1]);
is("$row->{calls} $row->{query}", '1 SELECT * FROM glance WHERE id = $1', '... over the extended protocol too');

$monitor->query(<<'SQL');
CREATE SCHEMA "Odd; schema";
CREATE TABLE "Odd; schema"."tëst""" (i int, big text);
DO $$ BEGIN FOR n IN 1..20 LOOP EXECUTE format('CREATE TABLE heir%s () INHERITS ("Odd; schema"."tëst""")', n); END LOOP; END $$;
ALTER TABLE heir20 ALTER big SET STORAGE EXTERNAL;
INSERT INTO heir20 VALUES (1, repeat('x', 10000));
SQL
my $odd = '"Odd; schema"."tëst"""';
count_overflows("SELECT md5(big) FROM $odd");
is($monitor->query("SELECT DISTINCT root FROM pg_fast_locks_by_relation WHERE relation ~ '^pg_toast'"), $odd, 'the root of a TOAST index, through inheritance');
is($monitor->query('SELECT kind, object FROM pg_fast_lock_advice LIMIT 1'), "inheritance|$odd", 'a name is quoted');

my $all = 'SELECT kind, object, overflows, advice FROM ';
is($monitor->query("$all pg_fast_lock_advice"), $monitor->query("$all pg_fast_advice()"), 'the view has the same rows');

$monitor->query(<<'SQL');
CREATE ROLE ann LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO ann;
CREATE TABLE "order" (id int);
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO project SELECT -1 - random() * 1e9; RETURN NULL; END';
CREATE TRIGGER "Audit" AFTER INSERT ON "order" FOR EACH ROW EXECUTE FUNCTION audit();
CREATE TRIGGER elsewhere AFTER INSERT ON branch1 FOR EACH ROW EXECUTE FUNCTION audit();
SQL
count_overflows('many_indexes');
my $ann = session($node, user => 'ann');
is(join('|', map { $_ // 'NULL' } @{ (statement_rows(undef, $ann))[0] }{qw(kind query_id query waited_ms)}),
	'planner_indexes|NULL|<insufficient privilege>|NULL', "another role's statement is hidden");
unlike((statement_rows(undef, $ann))[0]{advice}, qr/seen/, '... and so are its waits, in the words too');
count_overflows('many_indexes', user => 'ann');
like((statement_rows(undef, $ann))[0]{query}, qr/^SELECT .* project/, "... and one's own is not");

advice_cures_overflows('planner_indexes', 'project', 'all 21 indexes of project.*Prepare the statement', ['many_indexes'],
	[ 'EXECUTE p', first => 'PREPARE p AS ' . case_sql('many_indexes') ]);
count_overflows('INSERT INTO "order" VALUES (1)');
like(join("\n", map { $_->{advice} } statement_rows()), qr/\A[^\n]*function audit, which the trigger "Audit" on "order" runs, writes to project[^\n]*\z/, 'a trigger is named');
advice_cures_overflows('planner_indexes', 'project', 'all 21 indexes of project.*Prepare the statement', [$_], [ 'EXECUTE p', first => "PREPARE p AS $_" ])
  for 'DELETE FROM project WHERE id = 0', 'WITH gone AS (DELETE FROM project WHERE id = 0) SELECT';
my $write = 'INSERT INTO project SELECT -1 - random() * 1e9';
advice_cures_overflows('written_indexes', 'project', 'all its 21 indexes', [$write], [ $write, first => 'DROP INDEX ' . join ', ', map { "project_c${_}_idx" } 1 .. 10 ]);

done_testing();
