# The collector, and the spike queues that it drains.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('collector', @SIXTEEN_SLOTS);
set_up_cases($node, 'unpruned_partitions');
my $monitor = session($node);
my $s = warm_up(session($node), 'unpruned_partitions');

my $collector = collector_pid_of($monitor);
like(kernel_title($collector), qr/pg_fastpaths collector$/, 'pg_fast_info names the collector');

$monitor->query('SELECT pg_fast_reset()');
$s->query('SELECT count(*) FROM event WHERE day = 1');
my $query_id = ($monitor->query('EXPLAIN (VERBOSE) ' . case_sql('unpruned_partitions')) =~ /Query Identifier: (\S+)/)[0];
run_case($s, 'unpruned_partitions');
my $spikes = 'FROM pg_fast_lock_spikes WHERE pid = ' . $s->pid;
wait_for($monitor, "SELECT count(*) > 0 $spikes");
is($monitor->query("SELECT locks, overflows, query_id $spikes"), join('|', unpruned_case_lock_count($node), unpruned_case_lock_count($node) - 16, $query_id), 'a wide statement is a spike, a small one is not');

kill 'STOP', $collector;
run_case($s, 'unpruned_partitions') for 1 .. 50;
is($monitor->query('SELECT dropped_spikes FROM pg_fast_info'), 50 - 32, 'a full queue is counted, and nobody waits');
kill 'CONT', $collector;
ok(wait_for($monitor, "SELECT count(*) = 1 + 32 $spikes"), 'what was queued arrives');

kill 'TERM', $collector;
ok(wait_for($monitor, "SELECT collector_pid <> $collector FROM pg_fast_info"), 'a terminated collector comes back');

done_testing();
