# A seeded random workload against concurrent readers. With SOAK set it runs far longer.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use JSON::PP 'decode_json';

my $steps = $ENV{SOAK} ? 100_000 : 3_000;
my $node = start_node('random', @SIXTEEN_SLOTS, 'max_prepared_transactions = 20', 'autovacuum = on', 'autovacuum_naptime = 1',
	'log_min_messages = log', 'pg_fastpaths.max_relations = 2000', 'pg_fastpaths.max_queries = 20');
set_up_cases($node, @CASES);
my $monitor = session($node);
$monitor->query('SELECT pg_fast_reset()');

# The reader fails on the first row that mixes two writes: each client's application is named after its role.
$monitor->query("CREATE ROLE r$_ LOGIN SUPERUSER") for 0 .. 5;
$monitor->query('SELECT pg_advisory_lock(1)');    # the reader runs until this is let go
my $reader = session($node);
$reader->start(<<'SQL');
DO $$ DECLARE torn text; BEGIN LOOP
  SELECT t INTO torn FROM pg_fast_titles() t WHERE usename ~ '^r\d$' AND client IS NOT NULL AND (application_name NOT IN (usename, '') OR strpos(title, ' ' || usename || ' ') = 0)
    AND title !~ '^qemu';  -- one that has yet to publish has the kernel's title, which an emulator hides
  ASSERT torn IS NULL, 'torn title: ' || torn;
  ASSERT NOT EXISTS (SELECT FROM pg_fast_title_history() WHERE activity !~ '^([A-Z ]+|idle.*|startup|active)$' OR duration_ms < 0), 'torn history';
  ASSERT NOT EXISTS (SELECT FROM pg_fast_locks WHERE overflowed_transactions > transactions OR requests > 1e12), 'wrong totals';
  ASSERT NOT EXISTS (SELECT FROM pg_fast_exits WHERE total_ms < 0 OR session_ms < 0), 'torn exit';
  PERFORM FROM pg_fast_locks_by_query; PERFORM FROM pg_fast_locks_by_relation; PERFORM FROM pg_fast_locks_by_database; PERFORM FROM pg_fast_lock_advice;
  IF random() < 0.02 THEN PERFORM pg_fast_reset(); END IF;
  EXIT WHEN pg_try_advisory_lock(1);
  COMMIT;
END LOOP; END $$
SQL

srand($ENV{SEED} // 1);
sub client { return session($node, user => "r$_[0]", application_name => "r$_[0]", update_process_title => pick_random(qw(on off)), lock_timeout => '5ms'); }
my $prepared = 0;
my @statements = (
	(map { my $name = $_; sub { case_sql($name) } } qw(twenty_tables many_indexes unpruned_partitions one_group)) x 2,
	(map { my $sql = $_; sub { $sql } } ('BEGIN', 'COMMIT', 'ROLLBACK', 'SAVEPOINT s', 'ROLLBACK TO s') x 2, 'SELECT 1 / 0', 'DISCARD TEMP'),
	sub { 'UPDATE model' . pick_random(1 .. 10) . ' SET hits = hits + 1 WHERE id = 1' },
	sub { 'LOCK ' . pick_random('event', 'project', map { "branch$_" } 1, 10, 20) . ' IN ' . pick_random('SHARE', 'ACCESS EXCLUSIVE', 'ROW SHARE') . ' MODE ' . pick_random('', 'NOWAIT') },
	sub { my $name = pick_random('', 'pg_temp.') . 'brief' . pick_random(1 .. 3); pick_random("CREATE TABLE $name (i int PRIMARY KEY)", "DROP TABLE $name", "TABLE $name") },
	sub { "PREPARE TRANSACTION 'p" . ++$prepared . "'" },
	sub { "SELECT FROM pg_fast_explain('TABLE reading', " . pick_random(qw(true false)) . ')' },
	sub { 'SET pg_fastpaths.track_' . pick_random(qw(titles locks exits)) . ' = ' . pick_random(qw(on on on off)) },
	sub { force_parallel($node) =~ s/on$/pick_random(qw(on off off))/er });

sub finish_prepared { $monitor->error_of("ROLLBACK PREPARED '$_'") for split /\n/, $monitor->query('SELECT gid FROM pg_prepared_xacts'); return; }

my $collector = collector_pid_of($monitor);
my @clients = map { client($_) } 0 .. 5;
my (@busy, @lost, @memory);
for my $step (1 .. $steps)
{
	my $i = pick_random(0 .. 5);
	my $error = $busy[$i] ? ($clients[$i]->outcome)[1] // '' : '';
	push @lost, $error if $error eq 'connection lost';
	my $dice = rand;
	$clients[$i]->close, $clients[$i] = client($i) if $dice < 0.02;
	my $sql = pick_random(@statements)->();
	$busy[$i] = rand() < 0.5 ? $clients[$i]->start($sql) : $clients[$i]->parse($sql)->bind->execute->sync;
	kill 'INT', $clients[$i]->pid if $dice > 0.95;
	finish_prepared() if $step % 20 == 0;
	decode_json(scalar fastps($node, '--json', pick_random('-e', '--history'))) if $step % 200 == 0;
	push @memory, proc_status_kb($collector, 'RssAnon') + proc_status_kb($node->{_pid}, 'RssAnon') if $step == $steps / 2 || $step == $steps;
}
$busy[$_] && $clients[$_]->outcome, $clients[$_]->close for 0 .. 5;
wait_for_exit($_->pid) for @clients;
finish_prepared();
$monitor->query('SELECT pg_advisory_unlock(1)');

is(($reader->outcome)[1], undef, 'the reader saw no torn row');
is("@lost", '', 'no backend crashed');
run_case($monitor, 'twenty_tables');
ok(wait_until('the counters add up', sub { overflow_sum_mismatch($monitor) eq '' }), 'the counters add up');
cmp_ok($memory[1] - $memory[0], '<', 256, "the collector's and the postmaster's memory is flat")
  unless $ENV{SANITIZE};    # AddressSanitizer holds on to what is freed
is(crashes_in($node), '', 'the log is clean');

done_testing();
