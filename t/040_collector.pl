# This file tests the collector, which is the extension's background worker, and the spikes that it gathers.
# A spike is a statement that took unusually many locks. Each backend has a queue of 32 spikes, which the collector
# moves to pg_fast_lock_spikes. The expected lock counts are those of the workload unpruned_partitions in test/cases.
# Each lock beyond the 16 fast-path slots is an "overflow".
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $queue_size = 32;

my $node = start_node('collector', @SIXTEEN_SLOTS);
set_up_cases($node, 'unpruned_partitions');
my $monitor = session($node);
my $session = warm_up(session($node), 'unpruned_partitions');

my $collector_pid = collector_pid_of($monitor);
like(kernel_title($collector_pid), qr/pg_fastpaths collector$/, 'pg_fast_info has the pid of the collector');

# The session runs a query that reads one partition, and then a query that reads all partitions.
$monitor->query('SELECT pg_fast_reset()');
$session->query('SELECT count(*) FROM event WHERE day = 1');
my $plan = $monitor->query('EXPLAIN (VERBOSE) ' . case_sql('unpruned_partitions'));
my ($query_id) = $plan =~ /Query Identifier: (\S+)/;
run_case($session, 'unpruned_partitions');

my $from_spikes = 'FROM pg_fast_lock_spikes WHERE pid = ' . $session->pid;
wait_for($monitor, "SELECT count(*) > 0 $from_spikes");
my $lock_count = unpruned_case_lock_count($node);
my $overflow_count = $lock_count - 16;
is( $monitor->query("SELECT locks, overflows $from_spikes AND query_id = $query_id"),
	"$lock_count|$overflow_count", 'a statement that takes many locks is recorded as a spike');
is($monitor->query("SELECT count(*) $from_spikes"), 1, 'a statement that takes few locks is not recorded as a spike');

# While the collector is suspended, the session makes 50 spikes, which is more than its queue holds. The session must
# not wait for the collector.
kill 'STOP', $collector_pid;
run_case($session, 'unpruned_partitions') for 1 .. 50;
is( $monitor->query('SELECT dropped_spikes FROM pg_fast_info'),
	50 - $queue_size,
	'spikes that do not fit in the queue are counted as dropped');
kill 'CONT', $collector_pid;
eventually_is(
	sub { $monitor->query("SELECT count(*) $from_spikes") },
	1 + $queue_size,    # the first spike was recorded before the collector was suspended
	'the queued spikes appear when the collector continues');

# From PostgreSQL 17 on, the server raises an error when it is asked for the name of an unregistered wait event.
# The collector looks up such names for pg_fastps, and must not fail.
SKIP:
{
	skip 'the test modules are not installed', 2 unless has_test_modules();
	$monitor->query("CREATE FUNCTION wait_under_unregistered_event() RETURNS void AS 'pg_fastpaths_jam' LANGUAGE c");
	my $sleeper = session($node)->start('SELECT wait_under_unregistered_event()');
	eventually_is(sub { fastps_json_for_pid($node, $sleeper->pid)->{wait_event} },
		'Extension', 'an unregistered custom wait event is shown as Extension');
	end_sessions($sleeper);
	is(collector_pid_of($monitor), $collector_pid, 'the collector survives an unregistered custom wait event');
}

# The postmaster restarts a collector that has exited.
kill 'TERM', $collector_pid;
eventually_is(sub { $monitor->query("SELECT collector_pid <> $collector_pid FROM pg_fast_info") },
	't', 'a terminated collector is restarted');

done_testing();
