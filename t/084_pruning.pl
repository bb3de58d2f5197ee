# Why partitions are not pruned. The workloads look alike, and each has another cause and another cure.
use strict;
use warnings;
use lib 't/lib';
use Advice;
use Fastpaths;
use Test::More;

my $node = start_node('pruning', @SIXTEEN_SLOTS, "timezone = 'UTC'");
set_up_cases($node, qw(unpruned_partitions generic_plan_spike));
my $monitor = use_node_for_advice($node);
my $days = sub { "FROM (current_date - $_[0]) TO (current_date + 1 - $_[0])" };
$monitor->query($_) for
  'CREATE TABLE beat (gone int, at timestamptz, device int, PRIMARY KEY (at, device)) PARTITION BY RANGE (at); ALTER TABLE beat DROP gone',
  partitions('beat', $days, 0 .. 29),
  'INSERT INTO beat SELECT current_date - i % 30, i FROM generate_series(0, 2999) i',
  'CREATE TABLE tray (note text, batch int, slot int) PARTITION BY LIST (batch)',
  partitions('tray', sub { "IN ($_[0]) PARTITION BY HASH (slot)" }, 1 .. 20),
  (map { partitions("tray_$_", sub { "WITH (MODULUS 20, REMAINDER $_[0])" }, 0 .. 19) } 1 .. 20),
  'CREATE TABLE word (w text) PARTITION BY LIST (left(w, 1))', partitions('word', sub { "IN ('$_[0]')" }, 'a' .. 'z'),
  'CREATE TABLE chosen (id int PRIMARY KEY, day int); INSERT INTO chosen VALUES (1, 3)',
  'CREATE VIEW recent AS SELECT device FROM beat WHERE at >= current_date', 'ANALYZE';

my $one_day = ['SELECT count(*) FROM event WHERE account = 7 AND day = 3'];
my $today = $monitor->query('SELECT current_date');
my $one_beat = ["SELECT max(device) FROM beat WHERE at >= '$today'"];
my @generic = (plan_cache_mode => 'force_generic_plan');

advice_cures_overflows('unpruned_partitions', 'event', '40 of the 40 partitions of event.* no condition on the partition key day', $_, $one_day)
  for ['unpruned_partitions'], ['SELECT max(account) FROM event'], ['UPDATE event SET kind = 0 WHERE account = -1'],
  [ sub { $_[0]->bind('p', 7)->execute->sync->finish }, first => 'PREPARE p AS SELECT FROM event WHERE account = $1', @generic ];
advice_cures_overflows('partition_range', 'event', "$_->[1] of the 40 .*narrower", ["SELECT FROM event WHERE $_->[0]"], ['SELECT FROM event WHERE day < 2'])
  for [ 'day < 6', 6 ], [ 'day >= 0', 40 ], [ 'day > 4 AND day < random() * 100 AND day < 11', 6 ],
  [ join(' OR ', map { "day = $_ AND kind = $_" } 1 .. 30), 30 ];
advice_cures_overflows('unusable_condition', 'event', 'none of its conditions prunes by the partition key day', ["SELECT FROM event WHERE $_"], $one_day)
  for 'day = 3 OR account = 7', 'day <> 3', 'day = kind';
advice_cures_overflows('stable_expression', 'beat', 'partition key at with .*now\(\).* in the client', ["SELECT $_"], $one_beat)
  for "max(device) FROM beat WHERE at > now() - interval '2 hours'", 'min(at) FROM beat WHERE at > now()',
  "FROM beat WHERE at BETWEEN current_timestamp AND '2999-01-01'";
my $prepared = sub { [ "EXECUTE p ('$_[1]')", first => "PREPARE p (timestamptz) AS SELECT FROM beat WHERE $_[0]", plan_cache_mode => "force_$_[2]_plan" ] };
advice_cures_overflows('stable_expression', 'beat', 'in the client.*force_custom_plan too', $prepared->($_, $today, 'generic'), $prepared->('at > $1', $today, 'custom'))
  for "at > \$1 - interval '1 day'", "at > now() - interval '1 day' AND at < \$1";
advice_cures_overflows('generic_plan', 'event', 'with a parameter', map { [ 'EXECUTE p (3)', first => 'PREPARE p (int) AS SELECT FROM event WHERE day = $1 + 1', @$_ ] } \@generic, []);
$monitor->query('CREATE TABLE grid (t int, d int) PARTITION BY RANGE (t, d);' . partitions('grid', sub { "FROM (1, $_[0]) TO (1, $_[0] + 1)" }, 1 .. 20));
advice_cures_overflows('partition_range', 'grid', "Narrow it by d, the key's next", ['SELECT FROM grid WHERE t = 1'], ['SELECT FROM grid WHERE t = 1 AND d = 1']);
advice_cures_overflows('stable_expression', 'beat', 'on the view recent', ['TABLE recent'], $one_beat);
advice_cures_overflows('stable_expression', 'event', 'key day', ["SELECT FROM event WHERE day = current_setting('extra_float_digits')::int"], $one_day);
advice_cures_overflows('wrapped_key', 'beat', 'function or a cast around the partition key at', ["SELECT FROM beat WHERE $_ = '$today'"], $one_beat)
  for 'at::date', "date_trunc('day', at)";
advice_cures_overflows('type_mismatch', 'beat', 'another type.* as timestamp with time zone', ["SELECT FROM beat WHERE at >= $_ '$today'"], $one_beat) for qw(date timestamp);
advice_cures_overflows('type_mismatch', 'event', 'as integer', ['SELECT FROM event WHERE day = 3.0'], $one_day);
advice_cures_overflows('joined_key', 'event', 'partition key day comes from a join', $_, $one_day)
  for ['SELECT FROM event WHERE day = (SELECT day FROM chosen)'], ['SELECT FROM event WHERE day IN (SELECT day FROM chosen)'],
  map { [ 'SELECT FROM event JOIN chosen USING (day) WHERE chosen.id = 1', map { ("enable_$_" => 'off') } @$_ ] }
  [qw(hashjoin mergejoin)], [qw(nestloop mergejoin)], [qw(nestloop hashjoin)];
for my $only ([qw(hashjoin mergejoin)], [qw(nestloop mergejoin)], [qw(nestloop hashjoin)])
{
	advice_cures_overflows('unpruned_partitions', 'event', 'no condition on the partition key day', [ "SELECT * FROM $_", map { ("enable_$_" => 'off') } @$only ], $one_day)
	  for 'event LEFT JOIN chosen USING (day)', 'event WHERE NOT EXISTS (SELECT FROM chosen WHERE day = event.day)';
}
advice_cures_overflows('joined_key', 'event', 'comes from a join', ['SELECT FROM chosen LEFT JOIN event USING (day)'], $one_day);
advice_cures_overflows('key_expression', 'word', 'an expression of w', ["SELECT FROM word WHERE w = 'ab'"], ["SELECT FROM word WHERE left(w, 1) = 'a'"]);

my $one_slot = ['SELECT FROM tray WHERE batch = 5 AND slot = 5'];
advice_cures_overflows('unpruned_partitions', 'tray', '20 of the 400 .* no condition on slot, the partition key of tray_5', ['SELECT FROM tray WHERE batch = 5'], $one_slot);
advice_cures_overflows('unpruned_partitions', 'tray', 'no condition on the partition key batch', ['SELECT FROM tray WHERE slot = 5'], $one_slot);
advice_cures_overflows('wrapped_key', 'tray', 'around slot', ['SELECT FROM tray WHERE batch = 5 AND abs(slot) = 5'], $one_slot);
advice_cures_overflows('unusable_condition', 'tray', '20 of the 20 partitions of tray_5.*hash', ['SELECT FROM tray_5 WHERE slot < 5'], $one_slot);

$monitor->query('CREATE TABLE pair (a int, b int) PARTITION BY HASH (a, b);' . partitions('pair', sub { "WITH (MODULUS 20, REMAINDER $_[0])" }, 0 .. 19));
advice_cures_overflows('unpruned_partitions', 'pair', 'no condition on the partition key b',
	[ 'EXECUTE p (1)', first => 'PREPARE p (int) AS SELECT FROM pair WHERE a = $1', @generic ], ['SELECT FROM pair WHERE a = 1 AND b = 1']);

my @parallel = map { ($_ => 0) } qw(parallel_setup_cost parallel_tuple_cost min_parallel_table_scan_size parallel_leader_participation);
my $row = advice_cures_overflows('unpruned_partitions', 'event', 'parallel workers', [ 'SELECT sum(kind) FROM event', @parallel ], [ @$one_day, @parallel ]);
is($row->{calls}, 1, '... whose leader made one call');

count_overflows('SELECT FROM event, beat WHERE at > now() LIMIT 0');
is(join(' ', map { "$_->{kind} $_->{object}" } statement_rows()), 'unpruned_partitions event stable_expression beat', 'two causes in one statement are two rows');

$monitor->query(join '', 'CREATE TABLE journal (period int, a int);',
	map { "CREATE TABLE journal_$_ (CHECK (period = $_)) INHERITS (journal);" . "CREATE INDEX ON journal_$_ (a);" x 9 } 1 .. 2);
advice_cures_overflows('inheritance', 'journal', '^(?!.*([Pp]repare the|Add )).*2 of the 2 children.*It is prepared.*Query the child',
	[ 'EXECUTE p (1)', first => 'PREPARE p (int) AS SELECT max(a) FROM journal WHERE period = $1' ], ['TABLE journal_1']);

$monitor->query('CREATE TABLE shelf (day int, a int) PARTITION BY LIST (day);'
	  . partitions('shelf', sub { "IN ($_[0])" }, 1 .. 30) . 'CREATE INDEX ON shelf (a);' x 18);
advice_cures_overflows('planner_indexes', 'shelf', '^(?!.*force_generic_plan).*value of the partition key in its text', $_,
	[ 'EXECUTE p', first => 'PREPARE p AS SELECT FROM shelf WHERE day = 3' ])
  for ['SELECT FROM shelf WHERE day = 3'], [ 'EXECUTE p (3)', first => 'PREPARE p (int) AS SELECT FROM shelf WHERE day = $1' ];

# Fixes, for a role and a function with names that need quoting.
my $role = 'a"; DROP';
$monitor->query(<<'SQL');
CREATE ROLE "a""; DROP" LOGIN SUPERUSER;
CREATE SCHEMA "s.(";
CREATE FUNCTION "s.("."count ""it"""(d int) RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM reading WHERE day = d); END';
CREATE FUNCTION everything() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM reading';
CREATE TABLE echo (at timestamp, device int, CONSTRAINT "Heard" FOREIGN KEY (at, device) REFERENCES beat);
CREATE TABLE other_echo (at timestamptz, device int, FOREIGN KEY (at, device) REFERENCES beat);
SQL
my $reset_role = sub { $monitor->query('ALTER ROLE "a""; DROP" RESET ALL') };
for my $options ([], \@generic)
{
	count_overflows('generic_plan_spike', @$options);
	is(join(' ', map { $_->{kind} } statement_rows()), 'generic_plan', "a generic plan that is @{[ @$options ? 'used' : 'only tried' ]}");
}
advice_cures_overflows('generic_plan', 'reading', '40 of the 40.* key day with a parameter.*force_custom_plan for the role', [ 'generic_plan_spike', user => $role ]);
$reset_role->();
advice_cures_overflows('generic_plan', 'reading', 'in the function "count ""it""" .*for the function', [ 'SELECT "s.("."count ""it"""(3)', warm => 5 ]);
my $of_day = 'CREATE OR REPLACE FUNCTION of_day(d int) RETURNS bigint LANGUAGE';
$monitor->query("$of_day sql AS 'SELECT count(*) FROM reading WHERE day = d'");
my $rewritten = "$of_day plpgsql SET plan_cache_mode = force_custom_plan AS 'BEGIN RETURN (SELECT count(*) FROM reading WHERE day = d); END'";
$row = advice_cures_overflows('generic_plan', 'reading', major_version($node) < 18 ? 'Rewrite it in PL/pgSQL' : 'for the function',
	[ 'SELECT of_day(3)', warm => 5 ], major_version($node) < 18 ? [ 'SELECT of_day(3)', first => $rewritten ] : ());
is(defined $row->{fix}, major_version($node) >= 18, '... and the setting is a fix only where a function in SQL heeds it');
advice_cures_overflows('unpruned_partitions', 'reading', 'in the function everything', ['SELECT everything()'], $one_day);

my $echo = "INSERT INTO echo VALUES ('$today', 0)";
$row = advice_cures_overflows('foreign_key', '"Heard"', 'from echo to beat, locks 30 of the 30 .*same type, timestamp with time zone.*force_custom_plan',
	[$echo], [ $echo, first => 'ALTER TABLE echo ALTER at TYPE timestamptz', plan_cache_mode => 'force_custom_plan' ]);
is($row->{fix}, undef, '... and it has no fix, since that alone would hurt');
advice_cures_overflows('foreign_key', '"Heard"', '^(?!.*same type).*generic plan', [ $echo, warm => 5, user => $role ]);

$monitor->query('CREATE TABLE account (id int PRIMARY KEY, day int, UNIQUE (id, day)); INSERT INTO account SELECT generate_series(0, 2000), 1');
$monitor->query('ALTER TABLE event ADD CONSTRAINT owner FOREIGN KEY (account) REFERENCES account');
my $delete = 'DELETE FROM account WHERE id = (SELECT max(id) FROM account)';
advice_cures_overflows('foreign_key', 'owner', 'from event to account.* do not decide the partition key day', [$delete],
	[ $delete, first => 'TRUNCATE event; ALTER TABLE event DROP CONSTRAINT owner, ADD FOREIGN KEY (account, day) REFERENCES account (id, day)' ]);

$monitor->query(<<'SQL');
CREATE TABLE shop (id int PRIMARY KEY); INSERT INTO shop SELECT generate_series(1, 9);
CREATE TABLE till (shop int REFERENCES shop ON DELETE CASCADE); INSERT INTO till TABLE shop;
CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM count(*) FROM event; RETURN OLD; END';
CREATE TRIGGER tally BEFORE DELETE ON till FOR EACH ROW EXECUTE FUNCTION tally();
SQL
advice_cures_overflows('unpruned_partitions', 'event', 'function tally, which the trigger tally on till runs', ['DELETE FROM shop WHERE id = (SELECT max(id) FROM shop)'], $one_day);

done_testing();
