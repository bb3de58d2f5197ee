# Tests that each of our SQL functions can be interrupted at a random point by a cancel, a termination, a timeout or a
# closed socket. The backend must not crash, and must react within a second. The environment variable SEED chooses other
# points, and SOAK makes the test far longer.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use Time::HiRes qw(time usleep);
use Workload;

my $repetitions = $ENV{SOAK} ? 30 : 2;
my $node = start_node('interrupted', @SIXTEEN_SLOTS, 'log_min_messages = log', 'client_connection_check_interval = 10');

# This creates the role "app" and the objects of test/odd_schema.sql. There, "part" is a partitioned table, wide() locks
# all its partitions, "diamond0" is the root of an inheritance tree, and "late" is an ordinary table. attempt() runs a
# statement in a subtransaction, and plans_for_ever() is an endless loop that the planner evaluates.
set_up_odd_schema($node);
query($node, 'GRANT EXECUTE ON FUNCTION pg_fast_reset TO app');
my $monitor = session($node, user => 'app');

# One session waits for a lock throughout the test, so that our functions have a wait to report.
my $holder = session($node, user => 'app');
my $waiter = session($node, user => 'app');
$holder->query('BEGIN; LOCK late');
$waiter->start('TABLE late');

# pg_fast_explain() plans a user's query, and executes it if the second argument is true. So the function is also
# interrupted in each place where that query can spend time.
my @explain_arguments = (
	q{'TABLE diamond0', true},                                                  # in a large inheritance tree
	q{'TABLE late'},                                                            # in a lock wait
	q{'SELECT wide(), plans_for_ever()'},                                       # in the planner
	q{'SELECT wide(), pg_sleep(1000)', true},                                   # in the executor
	q{'SELECT attempt(''SELECT wide(), pg_sleep(1000)'')', true},               # in a subtransaction
	q{'CREATE TEMP TABLE made AS SELECT wide(), pg_sleep(1000)::text', true}    # in a utility statement
);
my @calls = calls_of_all_functions($monitor);
push @calls, map { "SELECT * FROM pg_fast_explain($_)" } @explain_arguments;

my @interruptions = (
	{ name => 'a closed socket', closes_socket => 1 },
	{ name => 'a cancel', signal => 'INT', backend_survives => 1 },
	{ name => 'a termination', signal => 'TERM' },
	{ name => 'a timeout', sets_timeout => 1, backend_survives => 1 });

# One of these runs before the call, so that the interrupted backend has different things to clean up.
my @preparations = (
	'',
	'CREATE TEMP TABLE scratch ()',
	'CREATE TEMP TABLE scratch (); COMMIT; BEGIN; SAVEPOINT s',
	'BEGIN; DECLARE parts CURSOR FOR TABLE part');

# Returns the nanoseconds for which a process has waited for a CPU, or undef if the kernel does not have the process.
sub run_queue_nanoseconds
{
	my ($pid) = @_;
	my $schedstat = eval { slurp_file("/proc/$pid/schedstat") } // '';
	my (undef, $nanoseconds) = split ' ', $schedstat;
	return $nanoseconds;
}

# Waits for a process to exit, and returns how many seconds that took. The time that the process waited for a CPU is
# subtracted, because it depends only on the machine's load.
sub seconds_until_exit
{
	my ($pid) = @_;
	my $start_time = time;
	my $queued_at_start = run_queue_nanoseconds($pid) // 0;
	my $queued_at_end = $queued_at_start;
	wait_until(
		"process $pid has exited",
		sub {
			$queued_at_end = run_queue_nanoseconds($pid) // $queued_at_end;
			my $has_exited = kernel_title($pid) eq '';    # /proc has no title for a process that has exited
			return $has_exited;
		});
	my $elapsed_seconds = time - $start_time;
	my $queued_seconds = ($queued_at_end - $queued_at_start) / 1e9;
	return $elapsed_seconds - $queued_seconds;
}

# Returns a DO block that repeats the call forever. Some of the blocks have an exception handler, which puts the call
# in a subtransaction.
sub endless_loop_of
{
	my ($call) = @_;
	my $loop = "LOOP PERFORM FROM ($call) call; END LOOP;";
	$loop = "BEGIN $loop EXCEPTION WHEN division_by_zero THEN NULL; END;" if rand() < 0.3;
	return "DO \$do\$ BEGIN $loop END \$do\$";
}

# Repeats the call in a new session, and interrupts the session after 1 to 20 ms. Returns a description of what went
# wrong, or an empty string.
sub interrupt_call
{
	my ($call, $interruption) = @_;
	my $session = session($node, user => 'app');
	my $pid = $session->pid;
	my $preparation = pick_random(@preparations);
	$session->query("SELECT FROM part, diamond0; $preparation");

	my $delay_ms = 1 + int rand 20;
	my $sql = endless_loop_of($call);
	$sql = "SET LOCAL statement_timeout = $delay_ms; $sql" if $interruption->{sets_timeout};
	$session->start($sql);

	# The delay begins once the backend has received the DO block.
	wait_for($monitor, "SELECT strpos(query, 'DO \$do') > 0 FROM pg_stat_activity WHERE pid = $pid");
	usleep 1000 * $delay_ms;

	# A backend that survives must still be usable: pg_fast_explain() must list more locks for "part" than the 16 that
	# fit in the fast-path slots. The next queries and a Terminate message (X) are sent in advance, so that the backend
	# exits by itself after every kind of interruption.
	if ($interruption->{backend_survives})
	{
		$session->start('ROLLBACK');
		$session->start("SELECT count(*) > 16 FROM pg_fast_explain('TABLE part') WHERE phase = 'plan'");
		$session->message('X', '');
	}
	kill $interruption->{signal}, $pid if $interruption->{signal};
	$session->hang_up if $interruption->{closes_socket};

	my $seconds = seconds_until_exit($pid);
	return "the backend took $seconds s to exit" if $seconds > 1;
	return '' if $interruption->{closes_socket};

	my (undef, $error) = $session->outcome;
	$error //= 'no error';
	return "the call ended with: $error" if $error !~ /canceling statement|terminating connection due to administrator/;
	return '' unless $interruption->{backend_survives};

	$session->outcome;    # the reply to ROLLBACK
	my ($next_result, $next_error) = $session->outcome;
	return '' if $next_result eq 't';
	return 'the next query gave: ' . ($next_error // $next_result);
}

srand($ENV{SEED} // 1);
for my $call (@calls)
{
	my @failures;
	for my $interruption ((@interruptions) x $repetitions)
	{
		my $failure = interrupt_call($call, $interruption);
		push @failures, "after $interruption->{name}, $failure" if $failure ne '';
	}
	my $ended_cleanly = is(join("\n", @failures), '', "every interruption cleanly ends $call");
	my $did_not_crash = is(crashes_in($node), '', "no process crashes at an interruption of $call");
	die 'the server may have crashed' unless $ended_cleanly && $did_not_crash;
}

# The explained query terminates its own backend, which then has a temporary table to drop as it exits.
my $session = session($node, user => 'app');
$session->query('CREATE TEMP TABLE scratch ()');
my $terminating_query = 'SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(1000)';
like($session->error_of("SELECT pg_fast_explain('$terminating_query', true)"),
	qr/terminating/, 'a query that pg_fast_explain() runs can terminate its own backend');
wait_for_exit($session->pid);

is(overflow_sum_mismatch($monitor), '', 'the counters of fast-path overflows add up after all interruptions');
is(crashes_in($node), '', 'the log shows no crash after all interruptions');

done_testing();
