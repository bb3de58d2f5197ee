# Each workload gets its advice, and following the advice makes the overflows fall.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('advice', @SIXTEEN_SLOTS, 'max_prepared_transactions = 1');
set_up_cases($node, @CASES);
my $monitor = session($node);
my $s;

# Counts one run in a warmed-up session. The workload is a case's name, a query or code.
sub overflows_of
{
	my ($workload, $setting) = @_;
	$s->close if $s;
	$s = session($node, %{ $setting // {} });
	my $is_case = grep { $_ eq $workload } @CASES;
	my $run = ref $workload ? $workload : $is_case ? sub { run_case($s, $workload) } : sub { $s->query($workload) };
	$is_case ? warm_up($s, $workload) : $run->();
	$monitor->query('SELECT pg_fast_reset()');
	$run->();
	return $monitor->query('SELECT overflows FROM pg_fast_locks');
}

# Checks that all advice about tables is of one kind, and returns that for this table.
sub advice_is
{
	my ($kind, $table, $text) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($monitor->query("SELECT DISTINCT kind FROM pg_fast_lock_advice WHERE object <> 'max_locks_per_transaction'"), $kind, "the advice is $kind");
	is( $monitor->query(
			'SELECT root FROM pg_fast_locks_by_relation WHERE root_relid >= 16384 EXCEPT SELECT object FROM pg_fast_lock_advice'),
		'', '... and names every table that overflowed');
	my $advice = $monitor->query("SELECT advice FROM pg_fast_lock_advice WHERE object = '$table'");
	like($advice, qr/$text.*LWLock:LockManager/, '... in these words');
	return $advice;
}

is(overflows_of('SELECT FROM branch1, branch2'), 0, 'a workload without overflows');
is($monitor->query('TABLE pg_fast_lock_advice'), '', '... gets no advice');

overflows_of('unpruned_partitions');
advice_is('unpruned_partitions', 'event', 'No partition of event is pruned.* 40 of its 40 .*partition key');
is(overflows_of('SELECT count(*) FROM event WHERE account = 7 AND day = 3'), 0, 'the partition key ends it');
overflows_of(sub { $s->parse('SELECT count(*) FROM event WHERE account = $1', 'p') unless $s->{parsed}++; $s->bind('p', 7)->execute->sync->finish },
	{ plan_cache_mode => 'force_generic_plan' });
advice_is('unpruned_partitions', 'event', 'No partition');

overflows_of('SELECT count(*) FROM event WHERE day < 6');
advice_is('partition_range', 'event', '6 of the 40 partitions');
is(overflows_of('SELECT count(*) FROM event WHERE day < 3'), 0, 'a narrower range ends it');

overflows_of('generic_plan_spike');
advice_is('generic_plan', 'reading', 'generic plan.*plan_cache_mode = force_custom_plan');
overflows_of('generic_plan_spike', { plan_cache_mode => 'force_generic_plan' });
advice_is('generic_plan', 'reading', '40 of the 40');
is(overflows_of('generic_plan_spike', { plan_cache_mode => 'force_custom_plan' }), 0, 'custom plans end it');

overflows_of('INSERT INTO event SELECT -1 - random() * 1e9, i FROM generate_series(0, 39) i');
advice_is('partition_routing', 'event', 'Group the rows');
is(overflows_of(sub { $s->query("INSERT INTO event SELECT -1 - random() * 1e9, $_") for 0 .. 39 }), 0, 'grouping ends it');

overflows_of('long_transaction');
advice_is('long_transaction', 'model10', 'Earlier statements .* Commit sooner');
is(overflows_of(sub { $s->query($_) for grep { !/^(BEGIN|COMMIT)/ } split /;\n/, case_sql('long_transaction') }), 0, 'committing sooner ends it');

my $then_small = sub { $s->query("BEGIN; $FILL_SLOTS; $_[0]"); $s->query('LOCK project IN ACCESS SHARE MODE; SELECT') };
overflows_of(sub { $then_small->("PREPARE TRANSACTION 'x'"); $s->query("COMMIT PREPARED 'x'"); $s->query("SELECT to_regclass('t' || md5(random()::text))") });
advice_is('stale_slots', 'project', 'PREPARE TRANSACTION');
is(overflows_of(sub { $then_small->('COMMIT') }), 0, 'one phase ends it');

overflows_of('twenty_tables');
advice_is('many_tables', 'branch20', 'more tables and indexes than the 16 slots');
like(
	$monitor->query('SELECT overflows, advice FROM pg_fast_lock_advice LIMIT 1'),
	major($node) < 18 ? qr/^24\|.*does not add any.*upgrade to PostgreSQL 18/ : qr/^24\|Set max_locks_per_transaction = \d+/,
	'the setting comes first');
$s->query('SELECT') for 1 .. 200;
like($monitor->query('SELECT advice FROM pg_fast_lock_advice LIMIT 1'), qr/This is rare \(at most 1 of 2\d\d/, 'a rare overflow is worded calmly');

$monitor->query(<<'SQL');
CREATE SCHEMA "Odd; schema";
CREATE TABLE "Odd; schema"."tëst""" (i int, big text);
DO $$ BEGIN FOR n IN 1..20 LOOP EXECUTE format('CREATE TABLE heir%s () INHERITS ("Odd; schema"."tëst""")', n); END LOOP; END $$;
ALTER TABLE heir20 ALTER big SET STORAGE EXTERNAL;
INSERT INTO heir20 VALUES (1, repeat('x', 10000));
SQL
my $odd = '"Odd; schema"."tëst"""';
overflows_of("SELECT md5(big) FROM $odd");
is($monitor->query("SELECT DISTINCT root FROM pg_fast_locks_by_relation WHERE relation ~ '^pg_toast'"), $odd, 'the root of a TOAST index, through inheritance');
is($monitor->query('SELECT kind, object FROM pg_fast_lock_advice WHERE advice ~ \'pruned\''), "unpruned_partitions|$odd", 'a name is quoted');

overflows_of('many_indexes');
advice_is('planner_indexes', 'project', 'locks all 21 indexes.*Prepare the statement');
is(overflows_of(sub { $s->query('PREPARE p AS ' . case_sql('many_indexes')) unless $s->{parsed}++; $s->query('EXECUTE p') }), 0, 'preparing ends it');
my $write = 'INSERT INTO project SELECT -1 - random() * 1e9';
overflows_of($write);
advice_is('written_indexes', 'project', 'all its 21 indexes');
$monitor->query('DROP INDEX ' . join ', ', map { "project_c${_}_idx" } 1 .. 10);
is(overflows_of($_), 0, 'dropping indexes ends both') for 'many_indexes', $write;

done_testing();
