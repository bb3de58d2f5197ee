# This file tests the overflow count against pg_stat_lock.fastpath_exceeded, which the server itself counts from
# PostgreSQL 19 on. An overflow is a lock request that finds no free fast-path slot.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use Workload;

plan skip_all => 'this needs PostgreSQL 19 or later' if pg_config('version') =~ /PostgreSQL 1[5-8]/;

# Returns the overflows so far, as the extension and as the server count them, in a hash with those two keys.
#
# A process reports its count to the server when it exits, so this function waits until the monitor is the only client.
# The monitor itself has no overflows once its caches are warm.
sub read_overflow_counts
{
	my ($node, $monitor) = @_;
	my $only_monitor_is_left = sub {
		my @clients = grep { kernel_title($_) =~ /\[local\]|parallel worker/ } postmaster_children($node);
		return @clients == 1;
	};
	wait_until('the other backends and their workers have exited', $only_monitor_is_left);

	$monitor->query('SELECT pg_stat_force_next_flush()');
	my $row = $monitor->query('SELECT overflows, (SELECT sum(fastpath_exceeded) FROM pg_stat_lock) FROM pg_fast_locks');
	my ($extension_count, $server_count) = split /\|/, $row;
	return { extension => $extension_count, server => $server_count };
}

# Runs random steps from Workload.pm in the session. Their errors are ignored.
sub run_random_workload
{
	my ($node, $session) = @_;
	my $transaction_status = 'I';    # idle
	$session->on_message(
		sub {
			my ($type, $body) = @_;
			$transaction_status = $body if $type eq 'Z';    # ReadyForQuery
		});

	my $step_count = $ENV{SOAK} ? 20_000 : 1500;
	for (1 .. $step_count)
	{
		my @messages = random_step($node, $transaction_status);

		# A message is a method of Session with its arguments, and the method "start" sends a simple Query. Skip a step
		# that mixes such a query with other messages, because the server may answer it twice with ReadyForQuery.
		my $has_simple_query = grep { $_->[0] eq 'start' } @messages;
		next if $has_simple_query && @messages > 1;

		for my $message (@messages)
		{
			my ($method, @arguments) = @$message;
			$session->$method(@arguments);
		}
		$session->outcome;    # waits for ReadyForQuery
	}
	return;
}

for my $slots (16, 64)
{
	# max_locks_per_transaction is the number of slots. The high max_connections keeps the shared lock table large.
	my $node = start_node("slots$slots", "max_locks_per_transaction = $slots", 'max_connections = 300',
		'max_prepared_transactions = 1');
	set_up_cases($node, @CASES);
	set_up_odd_schema($node);    # creates the role "app" and the tables for the random workload
	my $monitor = session($node);
	read_overflow_counts($node, $monitor);    # fills the monitor's caches

	my $compared_overflows = 0;

	# Runs the code in a new session, and checks that the extension and the server count the same number of overflows.
	my $compare_with_server = sub {
		my ($scenario, $code, %session_options) = @_;
		my $before = read_overflow_counts($node, $monitor);
		my $session = session($node, %session_options);
		$code->($session);
		$session->close;
		my $after = read_overflow_counts($node, $monitor);

		my $overflows = $after->{extension} - $before->{extension};
		my $server_overflows = $after->{server} - $before->{server};
		$compared_overflows += $overflows;
		is($overflows, $server_overflows,
			"with $slots slots, the $overflows overflows of $scenario match pg_stat_lock");
	};

	# Each workload in test/cases runs with cold caches, and then with warm caches.
	for my $case (@CASES)
	{
		$compare_with_server->(
			$case,
			sub {
				my ($session) = @_;
				warm_up($session, $case);
				run_case($session, $case);
			});
	}

	# After PREPARE TRANSACTION, the server still counts the backend's slots as taken.
	my $read_all_partitions = case_sql('unpruned_partitions');
	$compare_with_server->(
		'a two-phase commit',
		sub {
			my ($session) = @_;
			$session->query("BEGIN; $read_all_partitions PREPARE TRANSACTION 'x'");
			$session->query('TABLE branch1');
			$session->query("COMMIT PREPARED 'x'");
			$session->query($read_all_partitions);
		});

	# A parallel worker has overflows of its own.
	$compare_with_server->(
		'a parallel query',
		sub {
			my ($session) = @_;
			$session->query(force_parallel($node) . "; $read_all_partitions");
		});

	# An ordinary role runs random statements. $ENV{SEED} selects another sequence.
	srand($ENV{SEED} // 1);
	$compare_with_server->(
		'a random workload',
		sub {
			my ($session) = @_;
			run_random_workload($node, $session);
		},
		user => 'app');

	cmp_ok($compared_overflows, '>', 5000, "with $slots slots, the comparisons cover more than 5000 overflows");
	$node->stop;
}

done_testing();
