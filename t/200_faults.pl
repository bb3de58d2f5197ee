# Faults that monitoring extensions have shipped: the server must behave as it would without us.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

plan skip_all => 'this needs make install-test-modules' unless has_test_modules();

my $node = start_node(
	'faults', 'max_connections = 6', 'superuser_reserved_connections = 0', 'max_wal_senders = 2', 'max_worker_processes = 5',
	'max_prepared_transactions = 2', 'autovacuum_max_workers = 1', 'restart_after_crash = on', 'allow_in_place_tablespaces = on',
	"shared_preload_libraries = 'pg_fastpaths, pg_fastpaths_impostor'", { allows_streaming => 1 });
set_up_cases($node, 'unpruned_partitions');
my $monitor = session($node);

ok(wait_for($monitor, "SELECT datname = 'postgres' AND client IS NULL FROM pg_fast_titles() WHERE backend_type = 'impostor'"),
	'a worker with a blank Port is a worker');

# With the collector stopped, anything that waited for it would wait for ever.
my $collector = collector_pid_of($monitor);
kill 'STOP', $collector;
$monitor->query($_) for 'CREATE DATABASE brief', "CREATE TABLESPACE other LOCATION ''";
is($monitor->error_of($_), 'no error', "$_ does not wait for us") for 'ALTER DATABASE brief SET TABLESPACE other', 'DROP DATABASE brief';

my $writer = session($node);
$writer->query('BEGIN');
run_case($writer, 'unpruned_partitions');
kill 'STOP', $writer->pid;
my @views = split /\n/, $monitor->query("SELECT viewname FROM pg_views WHERE viewname ~ '^pg_fast_'");
is($monitor->error_of(join ';', map { "SELECT FROM $_" } @views, 'pg_fast_titles()', 'pg_fast_title_history()', 'pg_fast_reset()'),
	'no error', 'readers return while a writer and the collector are stopped');
kill 'CONT', $collector, $writer->pid;
$writer->query('COMMIT');

$monitor->query("SET statement_timeout = '1ms'");
like($monitor->error_of("SELECT (SELECT count(*) FROM $_ WHERE i > 0) FROM generate_series(1, 100000) i"), qr/statement timeout/, "a reader of $_ can be cancelled")
  for 'pg_fast_title_history(nullif(i, i))', "pg_fast_explain('TABLE event -- ' || i)";
wait_until('the timeout is off', sub { $monitor->error_of('RESET statement_timeout') eq 'no error' });
is(overflow_sum_mismatch($monitor), '', '... and leaves all in order');

# Every kind of slot, full.
$writer->query("BEGIN; PREPARE TRANSACTION '$_'") for qw(a b);
$writer->query('CREATE TABLE dirty WITH (autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1) AS SELECT generate_series(1, 500000)');
$writer->query('SELECT pg_stat_force_next_flush()');
$node->append_conf('postgresql.conf', "autovacuum = on\nautovacuum_naptime = 1");
$node->reload;
my @others = ((map { session($node) } 1 .. 4), map { session($node, replication => 'true') } 1 .. 2);
for my $s (@others[ 0, 1 ])
{
	$s->query(force_parallel($node));
	$s->start('SELECT pg_sleep(1000)');
}
my $types = 'SELECT string_agg(backend_type || n, \',\' ORDER BY backend_type) FROM (SELECT backend_type, count(*) AS n FROM pg_fast_titles() JOIN pg_fast_pins USING (pid) GROUP BY 1) t';
my $full = 'autovacuum launcher1,autovacuum worker1,client backend6,impostor1,logical replication launcher1,parallel worker2,pg_fastpaths collector1,walsender2';
ok(wait_until('all slots are full', sub { $monitor->query($types) eq $full }), 'with all slots full, every process has one of ours');
ok(wait_until('the lists agree', sub { $monitor->query('SELECT pid FROM pg_fast_titles() ORDER BY 1') eq join "\n", sort { $a <=> $b } postmaster_children($node) }),
	'... and a row');
$monitor->query('SELECT pg_cancel_backend(' . $_->pid . ')'), $_->outcome for @others[ 0, 1 ];
like($others[0]->error_of("SELECT 1 / (random() * 0)::int"), qr/division by zero/, "a worker's error reaches the client");
$node->append_conf('postgresql.conf', 'autovacuum = off');

kill 'KILL', $collector;
wait_for_exit($monitor->pid);
$node->poll_query_until('postgres', 'SELECT true');
$monitor = session($node);
isnt(collector_pid_of($monitor), $collector, 'the server recovers from a killed collector');
like(scalar fastps($node, '--crash'), qr/First to die: .*pg_fastpaths collector.*PID $collector/, '... and the crash is on record');
$monitor->query("COMMIT PREPARED '$_'") for qw(a b);
my $board = $monitor->query('SELECT board FROM pg_fast_info');
$monitor->close;

for my $mode (qw(smart fast immediate))
{
	my $from = -s $node->logfile;
	$node->stop($mode);
	unlike(slurp_file($node->logfile, $from), qr/recalcitrant|abnormal|terminated by signal/, "a $mode stop needs no force");
	is_deeply([ glob "$board*" ], [], '... and leaves nothing behind');
	$node->start;
}

$node->stop;
mkdir $board;
$node->start;
rmdir $board;
like(slurp_file($node->logfile), qr/could not create its board/, 'something else in the board\'s place is a warning too');
SKIP:
{
	skip 'only a forked child has a board without a name', 1 unless children_are_forked();
	is(query($node, 'SELECT board, lock_tap, count(*) > 3 FROM pg_fast_info, pg_fast_titles() GROUP BY 1, 2'), 'NULL|t|t', '... and SQL works');
}

done_testing();
